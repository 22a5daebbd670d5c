/* How the cluster is doing, whether or not the masters answer. Its servers are asked about their
 * tablets, so a write shows at once. */
#pragma once

#include "cluster/client/client.h"

/* All zero is empty. */
struct tfs_survey {
    struct tfs_census census;
    struct tfs_tables tables;
    /* No master answered, so it is of the servers and tables that were last known. */
    bool masterless;
    bool masters_changing; /* one is being added or removed */
    struct tfs_arena arena;
};

/* It waits for no election but the masters', and for that only a few seconds. The caller destroys
 * the survey, after a failure too. */
int tfs_client_survey(struct tfs_client *client, struct tfs_survey *survey,
                      struct tfs_error *error);
/* The same, but with the tablets only as the masters last heard of them. */
int tfs_client_survey_servers(struct tfs_client *client, struct tfs_survey *survey,
                              struct tfs_error *error);
void tfs_survey_destroy(struct tfs_survey *survey);

/* Appends a server's address. That of a directory that has only been mounted is "local". */
void tfs_client_put_address(struct tfs_client *client, uint64_t server_id, struct tfs_buffer *out);
/* Appends those of a tablet's replicas, with spaces between. */
void tfs_client_put_addresses(struct tfs_client *client, const struct tfs_placement *placement,
                              struct tfs_buffer *out);

/* Changing the catalog, and keeping its mirror fresh. Private to this folder. */
#pragma once

#include "cluster/client/client_state.h"

/* Makes a failure that is no refusal ETIMEDOUT, whatever its cause, and puts `outcome` before its
 * message. Any other code tells the user that nothing was done. */
int tfs_not_refused(const char *outcome, struct tfs_error *error);

/* Returns `code`. If that is ETIMEDOUT, the message is given the news that it was a refusal. */
int tfs_nothing_written(int code, struct tfs_error *error);

/* Gives the command a token, unless it has one, and returns once the mirror shows its effect.
 * `table_id` may be NULL. */
int tfs_client_change(struct tfs_client *client, struct tfs_master_command command,
                      uint64_t *table_id, struct tfs_error *error);

/* The chore of a remote client, its context. It notices when the masters fall silent, and when they
 * return. */
void tfs_client_poll(void *context);

/* Returns once the servers that held `before`, or hold the table now, have followed the catalog. */
int tfs_client_await_servers(struct tfs_client *client, const struct tfs_table *before,
                             struct tfs_error *error);
/* EINVAL if the cluster has too few servers. */
int tfs_client_check_replicas(struct tfs_client *client, size_t replicas, struct tfs_error *error);

/* tfs_client_change_schema, for ADD PRIMARY KEY. */
int tfs_client_add_key(struct tfs_client *client, const struct tfs_table *table,
                       const struct tfs_schema *schema, bool check_only, struct tfs_error *error);
/* Drops the successors that a crash left, when no other client can be filling one. */
void tfs_client_drop_successors(struct tfs_client *client);

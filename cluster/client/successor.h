/* A hidden table that is filled, and then takes another's place by one change of the catalog. For
 * one thread at a time. Private to this folder. */
#pragma once

#include "cluster/client/shares.h"

/* Set `client`, and zero the rest. Set `id` once the catalog has made it. It must not be moved. */
struct tfs_successor {
    struct tfs_client *client;
    uint64_t id;                   /* a rival may drop it at any time */
    const struct tfs_table *table; /* once it has its schema */
    uint64_t token;                /* of every try to succeed */
    struct tfs_shares lease;       /* no batch: it only tells the servers that we live */
};

/* Gives it a schema and tablets, and keeps the servers from dropping those. */
int tfs_successor_define(struct tfs_successor *successor, const struct tfs_schema *schema,
                         struct tfs_error *error);

/* Gives it the place of the table that is `wanted`. After ETIMEDOUT it may be called again, and a
 * refusal then says that no call took effect. */
int tfs_successor_succeed(struct tfs_successor *successor, const struct tfs_table *wanted,
                          struct tfs_error *error);

/* With `drop`, it is dropped, unless it has gone or has taken its table's place. */
void tfs_successor_end(struct tfs_successor *successor, bool drop);

/* The id of the table's successor in the catalog last seen, or 0. */
uint64_t tfs_successor_of(struct tfs_client *client, uint64_t table_id);

/* Checksummed values by id, in LMDB. For one thread at a time, of one process. */
#pragma once

#include "base/env.h"
#include "base/error.h"
#include "base/slice.h"

struct tfs_store;

/* A missing store is EIO, unless the mode is TFS_OPEN_CREATE. That keeps one that exists. */
int tfs_store_open(struct tfs_env *env, const char *directory, enum tfs_open_mode mode,
                   struct tfs_store **out, struct tfs_error *error);
void tfs_store_destroy(struct tfs_store *store);

struct tfs_store_item {
    uint64_t id;
    struct tfs_slice value; /* in a write, an empty one removes the id */
};

/* Visits every item, by ascending id. A value lasts for the call only. */
int tfs_store_read(struct tfs_store *store,
                   int (*visit)(void *context, struct tfs_store_item, struct tfs_error *),
                   void *context, struct tfs_error *error);

/* Makes all the changes durably, or none. */
int tfs_store_write(struct tfs_store *store, const struct tfs_store_item *items, size_t count,
                    struct tfs_error *error);
/* Durably makes these the only items, in a new file. It reads nothing of the old one. */
int tfs_store_replace(struct tfs_store *store, const struct tfs_store_item *items, size_t count,
                      struct tfs_error *error);

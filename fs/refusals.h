/* The lines of `errors` and `.errors`. Safe from any thread. */
#pragma once

#include "base/buffer.h"
#include "base/env.h"
#include "fs/process/caller.h"
#include "meta/table.h"

enum {
    TFS_MAX_REFUSALS = 1000 /* in the whole mount; the oldest goes first */
};

struct tfs_refusals;

int tfs_refusals_create(struct tfs_env *env, struct tfs_refusals **out, struct tfs_error *error);
void tfs_refusals_destroy(struct tfs_refusals *refusals);

/* Adds "TIME TABLE: MESSAGE", escaped, and prints it on the caller's terminal. `table` and `caller`
 * may be NULL. */
void tfs_refusals_add(struct tfs_refusals *refusals, const struct tfs_table *table,
                      const struct tfs_caller *caller, const char *message);

/* Appends one table's lines, or with an id of 0 all lines, oldest first, unless `out` is NULL.
 * Returns their size. */
uint64_t tfs_refusals_print(struct tfs_refusals *refusals, uint64_t table_id,
                            struct tfs_buffer *out);

/* Appends text with its control characters, and bytes that are not UTF-8, as \xNN. */
void tfs_put_escaped(struct tfs_buffer *out, const char *text);

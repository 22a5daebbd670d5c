/* Takes a batch over from a table with no key to what ADD PRIMARY KEY has made of it. Private to
 * this folder. */
#pragma once

#include "cluster/client/client.h"
#include "column/batch.h"

/* A reference to the table as the mirror has it, if it has been given a key since; or else NULL. */
const struct tfs_table *tfs_client_keyed(struct tfs_client *client, const struct tfs_table *table);

/* Replaces a prepared piece of the earlier table with one of `keyed`, and so checks it against the
 * key. ECANCELED if its lines no longer mean the same. Destroy `*piece` even if this fails. */
int tfs_piece_carry(const struct tfs_schema *keyed, struct tfs_batch **piece,
                    struct tfs_error *error);

static inline int tfs_refuse_carrying(const char *cause, struct tfs_error *error)
{
    return tfs_fail(error, ECANCELED,
                    "ADD PRIMARY KEY rewrote the table after this file was opened, and %s; nothing "
                    "of the batch was written: open the file and write it again",
                    cause);
}

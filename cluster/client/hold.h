/* Keeps every writer, on any mount, out of a table while the catalog drops it, alters it or gives
 * it a new schema. The hold is a batch that is prepared on each tablet, and committed only by an
 * ALTER, so it outlasts leaders. If its holder dies, each leader has the catalog bar the change,
 * and lets writers in. Private to this folder. */
#pragma once

#include "cluster/client/client.h"

struct tfs_table_hold;

/* `stat` gets the rows, which cannot change from then on, and a version above every commit. EIO for
 * a damaged tablet, which may have rows. A table with no schema needs no hold, and gets NULL. */
int tfs_table_hold(struct tfs_client *client, const struct tfs_table *table,
                   struct tfs_table_hold **out, struct tfs_table_stat *stat,
                   struct tfs_error *error);

struct tfs_hold_terms {
    struct tfs_slice schema; /* encoded, for an ALTER that keeps the tablets; or empty */
    /* Unless NULL, it may read the table at `version`, after which nothing commits. A failure ends
     * the hold. It is called again if the hold was lost. */
    int (*inspect)(void *context, uint64_t version, struct tfs_error *error);
    void *context;
};

/* The same, on terms. ECANCELED if the table changed in spite of them. */
int tfs_table_hold_on(struct tfs_client *client, const struct tfs_table *table,
                      struct tfs_hold_terms terms, struct tfs_table_hold **out,
                      struct tfs_table_stat *stat, struct tfs_error *error);

/* The `made_by` of its schema, by which a leader that has lost the holder learns the outcome. */
uint64_t tfs_table_hold_token(const struct tfs_table_hold *hold);
/* Commits an ALTER that the catalog has made, on the tablets that `table` still has. Ending the
 * hold must follow. */
void tfs_table_hold_commit(struct tfs_table_hold *hold, const struct tfs_table *table,
                           uint64_t version);

/* `refused` says that the catalog has not made the change, and never will. Otherwise the tablets
 * stay held until they are removed, or the catalog says that it has kept them. Accepts NULL. */
void tfs_table_hold_end(struct tfs_table_hold *hold, bool refused);

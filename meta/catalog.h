/* Every table and server at one revision. Once it is shared it never changes, so it needs no lock:
 * a change is made to a copy, which shares the tables. */
#pragma once

#include "meta/index.h"
#include "meta/record.h"

enum {
    TFS_FIRST_CATALOG_ID = 2, /* ids below this stand for the catalog itself */
    TFS_RECEIPT_COUNT = 256,
    TFS_ERA_COUNT = 128
};

/* Says that a request took effect, so that its repeat does not. */
struct tfs_receipt {
    uint64_t token;
    uint64_t table_id;
};

/* A run of changes that one master's process proposed. A catalog that has been restored from a
 * backup reuses revisions, but never in the same era. */
struct tfs_era {
    uint64_t nonce;
    uint64_t first_revision;
};

struct tfs_catalog {
    uint64_t revision;         /* rises with each change */
    uint64_t dropped_revision; /* at which a table was last dropped */
    uint64_t next_id;          /* the lowest that has not been given out */
    struct tfs_table_index tables;
    struct tfs_cluster cluster;
    size_t receipt_count;
    struct tfs_receipt receipts[TFS_RECEIPT_COUNT]; /* oldest first */
    size_t era_count;
    struct tfs_era eras[TFS_ERA_COUNT]; /* the same */
    tfs_references references;
};

/* One that the caller may change until it shares it. With NULL it is empty, at revision 0. */
int tfs_catalog_copy(const struct tfs_catalog *catalog, struct tfs_catalog **out,
                     struct tfs_error *error);
const struct tfs_catalog *tfs_catalog_retain(const struct tfs_catalog *catalog);
/* Accepts NULL. */
void tfs_catalog_release(const struct tfs_catalog *catalog);

/* A point in a catalog's history. All zero is its beginning. */
struct tfs_catalog_point {
    uint64_t revision;
    uint64_t era;
};

struct tfs_catalog_point tfs_catalog_point(const struct tfs_catalog *catalog);
/* False if the catalog has yet to reach the point, or is known to have gone another way. */
bool tfs_catalog_follows(const struct tfs_catalog *catalog, struct tfs_catalog_point point);

int tfs_catalog_list(const struct tfs_catalog *catalog, struct tfs_tables *out,
                     struct tfs_error *error);
/* NULL if no table has that tablet. For the heir of a split that it has yet to hear of, it gives
 * the parent's. It looks through them all. */
const struct tfs_placement *tfs_catalog_placement(const struct tfs_catalog *catalog,
                                                  uint64_t tablet_id);

/* As tfs_table_index_compare. `before` may be NULL. */
int tfs_catalog_compare(const struct tfs_catalog *before, const struct tfs_catalog *after,
                        tfs_table_change_visitor *visit, void *context, struct tfs_error *error);

/* All but the tables:
 *
 *     revision  dropped_revision  next_id  cluster  count  (token:u64  table_id)...
 *     count  (nonce:u64  first_revision)...
 */
void tfs_catalog_encode_root(struct tfs_buffer *out, const struct tfs_catalog *catalog);
int tfs_catalog_decode_root(struct tfs_cursor *cursor, struct tfs_catalog *catalog,
                            struct tfs_error *error);

/* What has changed after the revision `since`. With 0, that is the whole catalog.
 *
 *     root  has_ids:u8  [count  table_id...]  count  table...
 *
 * The ids, of every table that has not changed, are there if one has been dropped. */
void tfs_catalog_export(struct tfs_buffer *out, const struct tfs_catalog *catalog, uint64_t since);
/* `base` is the catalog at `since`, or NULL for 0. */
int tfs_catalog_import(struct tfs_cursor *cursor, const struct tfs_catalog *base,
                       const struct tfs_catalog **out, struct tfs_error *error);

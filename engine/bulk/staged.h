/* A bulk batch on its way into a tablet: sorted groups of its lines, each encoded as a rowset.
 *
 * A group of whole rows with distinct keys, all inserts or all upserts, is a plain rowset, which
 * the tablet adopts as it is unless one of its keys exists. Any other group is a rowset of the key
 * columns, each line's operation and its cells. */
#pragma once

#include "engine/bulk/sorter.h"
#include "engine/rowset/writer.h"
#include "engine/store/layout.h"

/* Unique in the cluster, and ordered by when the batch began. */
struct tfs_batch_id {
    uint64_t time_us;
    uint64_t client;
};

static inline bool tfs_batch_id_equal(struct tfs_batch_id a, struct tfs_batch_id b)
{
    return a.time_us == b.time_us && a.client == b.client;
}

/* In place of an operation: each line has its own. */
#define TFS_MIXED ((enum tfs_operation)0)

/* `operation` is set to that of a plain rowset, or to TFS_MIXED. EEXIST for a key that is inserted
 * twice, unless `ignore` leaves that to the tablet. Destroy the image even if this fails. */
int tfs_group_encode(const struct tfs_schema *schema, const struct tfs_sorted_group *group,
                     bool ignore, struct tfs_rowset_image *image, enum tfs_operation *operation,
                     struct tfs_error *error);

/* The last two columns of a TFS_MIXED rowset. */
enum {
    TFS_LINE_OPERATION,
    TFS_LINE_CELLS,
    TFS_LINE_COLUMNS
};
void tfs_line_columns(struct tfs_column columns[TFS_LINE_COLUMNS]);

struct tfs_staged_group {
    struct tfs_rowset *rowset;
    uint64_t number; /* of two lines with one key, the earlier is in the lower group */
    enum tfs_operation operation;
};

struct tfs_staged {
    struct tfs_batch_id id;
    TFS_LIST(struct tfs_staged_group) groups;
    struct tfs_layout *keys; /* once sealed: finds the batch's keys */
    tfs_references references;
};

int tfs_staged_create(struct tfs_batch_id id, struct tfs_staged **out, struct tfs_error *error);
struct tfs_staged *tfs_staged_retain(struct tfs_staged *staged);
/* Accepts NULL. */
void tfs_staged_release(struct tfs_staged *staged);

/* Takes the reference to the group's rowset, even on failure. */
int tfs_staged_add(struct tfs_staged *staged, struct tfs_staged_group group,
                   struct tfs_error *error);
/* Ends the batch, which is immutable from then on. */
int tfs_staged_seal(struct tfs_staged *staged, struct tfs_runtime *runtime,
                    const struct tfs_schema *schema, struct tfs_error *error);

/* True if a sealed batch has one of these keys, and also if it cannot be read. In a wide table they
 * are rows, and it has all those between the ends of a group. */
bool tfs_staged_has_any(const struct tfs_staged *staged, const struct tfs_slice *keys,
                        size_t count);

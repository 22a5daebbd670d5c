/* How the model's rows lie in a table of one kind. */
#pragma once

#include "cluster/client/snapshot.h"
#include "sim/cluster/history.h"

enum {
    MAX_PREDICATES = 3
};

struct shape {
    const char *definition; /* what follows CREATE TABLE */
    const char *key_name, *ranges;
    /* Adds one line of the batch to a piece whose values are all absent, as one row or two. */
    void (*put_line)(struct tfs_batch *piece, const struct batch *batch, size_t line);
    void (*take_row)(const struct tfs_batch *batch, size_t at, const struct tfs_schema *schema,
                     struct rows *rows);
    /* Appends to each of the two buffers one bound of the keys of a row. */
    void (*bound_row)(const struct tfs_schema *schema, size_t key, struct tfs_buffer *bounds);
    /* Makes at most MAX_PREDICATES, with their values in `arena`, and says how many. */
    size_t (*put_where)(const struct tfs_schema *schema, struct where where,
                        struct tfs_arena *arena, struct tfs_predicate *predicates);
    /* ALTERs add and drop extras, which are columns or families named cN. */
    void (*print_alter)(struct tfs_buffer *out, struct alter alter);
    /* The N of one of them, or 0 past the last. */
    uint32_t (*extra)(const struct tfs_schema *schema, size_t index);
};

extern const struct shape typed_shape, wide_shape;

/* What reads every column. It points into itself. */
struct whole_spec {
    struct tfs_scan_spec spec;
    uint32_t ids[TFS_MAX_COLUMNS];
};

void shape_spec(const struct tfs_schema *schema, uint64_t version, struct whole_spec *whole);
/* These add rows: those of a source that has all the schema's columns, or all of a snapshot's. */
int shape_collect(const struct shape *shape, struct tfs_source *source,
                  const struct tfs_schema *schema, struct rows *rows, struct tfs_error *error);
int shape_scan(const struct shape *shape, struct tfs_snapshot *snapshot, struct rows *rows,
               struct tfs_error *error);
/* The same of a typed table, a rowset at a time, as rows.parquet is made. */
int shape_scan_rowsets(struct tfs_snapshot *snapshot, struct rows *rows, struct tfs_error *error);

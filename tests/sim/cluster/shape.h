/* How the model's rows lie in a table of one kind. */
#pragma once

#include "column/scan.h"
#include "sim/cluster/history.h"

struct shape {
    const char *definition; /* what follows CREATE TABLE */
    const char *key_name, *ranges;
    /* Adds one line of the batch to a piece whose values are all absent, as one row or two. */
    void (*put_line)(struct tfs_batch *piece, const struct batch *batch, size_t line);
    void (*take_row)(const struct tfs_batch *batch, size_t at, const struct tfs_schema *schema,
                     struct rows *rows);
    /* Appends to each of the two buffers one bound of the keys of a row. */
    void (*bound_row)(const struct tfs_schema *schema, size_t key, struct tfs_buffer *bounds);
    /* ALTERs add and drop extras, which are columns or families named cN. */
    void (*print_alter)(struct tfs_buffer *out, struct alter alter);
    /* The N of one of them, or 0 past the last. */
    uint32_t (*extra)(const struct tfs_schema *schema, size_t index);
};

extern const struct shape typed_shape, wide_shape;

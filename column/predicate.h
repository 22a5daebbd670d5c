/* Conditions on columns. Values are ordered as by tfs_value_compare, so -0 equals 0, and NaN equals
 * itself and is above every other number. A NULL, or an absent value, meets only TFS_IS_NULL. */
#pragma once

#include "column/batch.h"

/* These numbers are stored. */
enum tfs_comparison {
    TFS_EQUAL = 1,
    TFS_UNEQUAL,
    TFS_LESS,
    TFS_AT_MOST,
    TFS_GREATER,
    TFS_AT_LEAST,
    TFS_PREFIX, /* of text or binary, bytewise, as is the next */
    TFS_CONTAINS,
    TFS_IN,
    TFS_IS_NULL,
    TFS_NOT_NULL,
};

struct tfs_predicate {
    uint32_t column_id;
    struct tfs_type type; /* that the column had when the values were parsed */
    enum tfs_comparison comparison;
    size_t value_count; /* 1; for TFS_IN any number, ascending; none for the tests of NULL */
    const union tfs_value *values;
};

/* Predicates that must all hold. All zero lets every row through. */
struct tfs_filter {
    const struct tfs_predicate *items;
    size_t count;
};

bool tfs_predicate_matches(const struct tfs_predicate *predicate, struct tfs_datum datum);

/* Keeps, in order, those of `rows` whose value in `vector` matches, and says how many. */
size_t tfs_predicate_narrow(const struct tfs_predicate *predicate, const struct tfs_vector *vector,
                            uint32_t *rows, size_t count);

/* Lists the batch's matching rows in `rows`, which has room for them all, and says how many. A
 * column that the batch lacks counts as NULL. */
size_t tfs_filter_select(struct tfs_filter filter, const struct tfs_batch *batch, uint32_t *rows);
/* The same for one row. */
bool tfs_filter_matches(struct tfs_filter filter, const struct tfs_batch *batch, size_t row);

/* EINVAL unless each predicate's column is in the schema, with the predicate's type. A filter from
 * elsewhere must pass this before it meets the schema's rows. */
int tfs_filter_check(struct tfs_filter filter, const struct tfs_schema *schema,
                     struct tfs_error *error);

/* Points the filter at a copy of itself in `arena`. False when out of memory. */
bool tfs_filter_keep(struct tfs_arena *arena, struct tfs_filter *filter);

void tfs_filter_encode(struct tfs_buffer *out, struct tfs_filter filter);
/* The result lies wholly in `arena`. */
int tfs_filter_decode(struct tfs_cursor *cursor, struct tfs_arena *arena, struct tfs_filter *out,
                      struct tfs_error *error);

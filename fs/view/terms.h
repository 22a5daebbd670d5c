/* The arguments of where/, select/ and row/, as they apply to a schema. */
#pragma once

#include "column/predicate.h"
#include "fs/view/view.h"

/* All zero is every row and column. */
struct tfs_view_terms {
    struct tfs_filter filter;   /* of where/ */
    const uint32_t *column_ids; /* of select/, or the one of row/KEY/COLUMN */
    size_t column_count;
    struct tfs_slice key;         /* of row/, encoded */
    struct tfs_filter key_filter; /* the same key: a TFS_EQUAL for each column, in key order */
};

/* The terms lie in `arena`. EINVAL, naming the step and the cause, if one does not fit `schema`,
 * which is NULL if the table has none yet. */
int tfs_view_terms(const struct tfs_view *view, const struct tfs_schema *schema,
                   struct tfs_arena *arena, struct tfs_view_terms *out, struct tfs_error *error);

/* The arguments of where/, select/ and row/, as they apply to a schema. */
#pragma once

#include "column/family_choice.h"
#include "fs/view/view.h"

/* All zero is every row and column. */
struct tfs_view_terms {
    struct tfs_filter filter;   /* of where/ */
    const uint32_t *column_ids; /* of select/, or the one of row/KEY/COLUMN */
    size_t column_count;
    struct tfs_slice key;         /* of row/, encoded */
    struct tfs_filter key_filter; /* the same key: a TFS_EQUAL for each column, in key order */
    /* Of a wide table, whose `key` is what the keys of the row or of the cell begin with. A name
     * with a colon in select/ is here, and not among `column_ids`. */
    const struct tfs_slice *cell_columns;
    size_t cell_column_count;
    struct tfs_filter shown; /* `filter`, and those columns or the one of row/KEY/COLUMN */
};

/* The terms lie in `arena`. EINVAL, naming the step and the cause, if one does not fit `schema`,
 * which is NULL if the table has none yet. */
int tfs_view_terms(const struct tfs_view *view, const struct tfs_schema *schema,
                   struct tfs_arena *arena, struct tfs_view_terms *out, struct tfs_error *error);

/* `shown` is that of the view's terms. */
static inline bool tfs_view_shows_family(const struct tfs_view *view, struct tfs_filter shown,
                                         const struct tfs_family *family)
{
    return (view->family_id == 0 || view->family_id == family->id) &&
           tfs_filter_reaches_family(shown, family);
}

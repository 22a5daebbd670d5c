/* The path grammar of views. A step is two directories, NAME/ARGUMENT, and steps chain. Their order
 * means nothing: a view picks its version, then its rows, then the first of those, then columns. */
#pragma once

#include "format/syntax.h"
#include "fs/view/with.h"

enum {
    TFS_VIEW_TEXT_BYTES = 1024
};

/* A bit for each kind of step. */
enum {
    TFS_STEP_AT = 1 << 0,
    TFS_STEP_SINCE = 1 << 1,
    TFS_STEP_WITH = 1 << 2,
    TFS_STEP_WHERE = 1 << 3,
    TFS_STEP_SELECT = 1 << 4,
    TFS_STEP_LIMIT = 1 << 5,
    TFS_STEP_ROW = 1 << 6,    /* it ends the chain */
    TFS_STEP_COLUMN = 1 << 7, /* the last name of row/KEY/COLUMN */
    TFS_STEP_VERSIONS = 1 << 8,
};

/* What a path asks for, as plain data. All zero is the table as it is now, as CSV. */
struct tfs_view {
    unsigned steps;
    enum tfs_syntax syntax; /* of the file at the end of the path */
    uint64_t at_version;    /* if not 0 */
    bool at_age;            /* the view is `age_us` before each open */
    int64_t age_us;
    uint64_t since;     /* if not 0 */
    uint64_t limit;     /* with TFS_STEP_LIMIT */
    uint32_t versions;  /* with TFS_STEP_VERSIONS; 0 for all */
    uint32_t family_id; /* under families/NAME/, which is listed, and so is no step; or 0 */
    struct tfs_with with;
    /* The arguments that name columns are kept as they were written, because the schema may change
     * while a path is known. fs/view/terms.h gives their meaning. Each is its step's bit, as one
     * byte, then its text and a NUL. */
    size_t text_bytes;
    char text[TFS_VIEW_TEXT_BYTES];
};

struct tfs_view_step;

/* NULL if no step has this name. */
const struct tfs_view_step *tfs_view_find_step(const char *name);
/* Its TFS_STEP_ bit. */
unsigned tfs_view_step_bit(const struct tfs_view_step *step);

/* EINVAL, saying what is wrong. `schema` is NULL if the table has none yet. */
int tfs_view_take_step(struct tfs_view *view, const struct tfs_view_step *step,
                       const char *argument, const struct tfs_schema *schema,
                       struct tfs_error *error);

/* The same for the COLUMN of row/KEY/COLUMN. */
int tfs_view_take_column(struct tfs_view *view, const char *name, const struct tfs_schema *schema,
                         struct tfs_error *error);

/* The version to read at this moment, or TFS_LATEST. */
uint64_t tfs_view_version(const struct tfs_view *view, int64_t wall_us);

static inline bool tfs_view_is_read_only(const struct tfs_view *view)
{
    return (view->steps & (TFS_STEP_AT | TFS_STEP_SINCE | TFS_STEP_SELECT | TFS_STEP_LIMIT)) != 0;
}

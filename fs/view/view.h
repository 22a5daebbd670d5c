/* The path grammar of views. A step is two directories, NAME/ARGUMENT, and steps chain. */
#pragma once

#include "base/error.h"
#include "base/util.h"

/* What the steps of a path ask for. All zero is the table as it is now. */
struct tfs_view {
    unsigned steps;      /* a bit for each kind of step taken */
    uint64_t at_version; /* if not 0 */
    bool at_age;         /* the view is `age_us` before each open */
    int64_t age_us;
    uint64_t since; /* if not 0 */
};

struct tfs_view_step;

/* NULL if no step has this name, or if the view has taken it already. */
const struct tfs_view_step *tfs_view_find_step(const struct tfs_view *view, const char *name);

/* EINVAL, saying what the step takes. */
int tfs_view_take_step(struct tfs_view *view, const struct tfs_view_step *step,
                       const char *argument, struct tfs_error *error);

/* The version to read at this moment, or TFS_LATEST. */
uint64_t tfs_view_version(const struct tfs_view *view, int64_t wall_us);

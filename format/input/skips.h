/* The bad lines of one piece that were passed over, and not refused. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum {
    TFS_MAX_LISTED_SKIPS = 100
};

struct tfs_skip {
    uint64_t line;
    const char *message;
};

/* All zero is none. Its owner destroys the arena. */
struct tfs_skips {
    uint64_t count;
    size_t listed; /* the earliest, in order; the rest are only counted */
    struct tfs_skip items[TFS_MAX_LISTED_SKIPS];
    struct tfs_arena arena;
};

/* Takes the recorded refusal of a line, without its hints, and returns 0. With no `skips`, or for a
 * failure that is not the line's fault, it returns the failure. */
int tfs_skips_take(struct tfs_skips *skips, uint64_t line, struct tfs_error *error);

/* Lines of a first batch that have a row's shape and are none: totals at the end, units or the true
 * header below the first line, and another file's header. Taken as rows, they would make their
 * columns text. */
#pragma once

#include "format/input/survey.h"
#include "fs/write/top_lines.h"

/* All zero has set nothing aside. */
struct tfs_strays {
    bool holds_second;
    struct tfs_guess second[TFS_MAX_KEYS];
};

/* Call it before each of the top records is surveyed. It takes a second line of words back out. */
void tfs_strays_set_aside(struct tfs_strays *strays, const struct tfs_top_lines *top,
                          struct tfs_type_survey *survey);

/* Once the survey is whole, gives it the lines that are rows after all. A stray is refused, or
 * under with/skip-bad becomes `stray_line`. */
int tfs_strays_settle(struct tfs_strays *strays, const struct tfs_top_lines *top,
                      const struct tfs_with *with, struct tfs_type_survey *survey,
                      uint64_t *stray_line, struct tfs_error *error);

/* Records that look like something other than a row. */
#pragma once

#include "format/csv/scanner.h"
#include "format/input/layout.h"

enum tfs_likeness {
    TFS_NO_HEADER,
    TFS_SAME_HEADER, /* it names the layout's fields, in their order */
    TFS_OTHER_HEADER
};

/* A header names a different column in each field that is not blank, and in most of them. */
enum tfs_likeness tfs_csv_like_header(const struct tfs_csv_layout *layout,
                                      const struct tfs_csv_scanner *scanner,
                                      const struct tfs_csv_span *span);

/* The same, but quick, and false for any row that was printed by tabletfs, which quotes or escapes
 * the first field of a row that has the columns' names in any order and ASCII letter case. */
bool tfs_csv_like_bare_header(const struct tfs_csv_layout *layout,
                              const struct tfs_csv_scanner *scanner,
                              const struct tfs_csv_span *span);

bool tfs_csv_like_totals(const struct tfs_csv_scanner *scanner, const struct tfs_csv_span *span);

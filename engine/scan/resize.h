/* The size as CSV of a page in which rows have changed. It is the stored size, less what those rows
 * took and plus what they take now, so the other rows are not decoded. */
#pragma once

#include "engine/scan/sources.h"

/* `segment` comes with the page's stored `rows` and `csv_bytes`, and no stored row of it may look
 * like a header. It is left not `measured` if the page has too many changes to hold in memory. */
int tfs_resize_page(const struct tfs_read *read, const struct tfs_rowset *rowset, size_t page,
                    struct tfs_segment *segment, struct tfs_error *error);

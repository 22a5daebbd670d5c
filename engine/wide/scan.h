/* Reads the cells of a wide table, as column/wide.h describes. engine/scan gives every version that
 * is stored; this leaves out the dead ones. */
#pragma once

#include "column/wide.h"
#include "engine/scan/scan.h"

/* Sees whatever has been applied. */
#define TFS_WIDE_NEWEST (TFS_LATEST - 1)

/* As tfs_scan_open. */
int tfs_wide_scan_open(struct tfs_layout *layout, const struct tfs_scan_spec *spec,
                       struct tfs_source **out, struct tfs_error *error);

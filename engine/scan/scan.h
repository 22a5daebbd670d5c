/* Reads a sealed layout as of a version. The layout must have been taken after that version was
 * committed, and its history must reach back to it. */
#pragma once

#include "engine/store/layout.h"

/* The source holds the layout, and copies the spec. A range of one key goes by the bloom files, and
 * decodes one row. */
int tfs_scan_open(struct tfs_layout *layout, const struct tfs_scan_spec *spec,
                  struct tfs_source **out, struct tfs_error *error);

/* The same for one rowset, or for the MemRowSets with TFS_MEMROWSET_ID. ENOENT if there is none. */
int tfs_scan_open_rowset(struct tfs_layout *layout, uint64_t rowset_id,
                         const struct tfs_scan_spec *spec, struct tfs_source **out,
                         struct tfs_error *error);

/* It decodes no base data. */
int tfs_scan_count(struct tfs_layout *layout, uint64_t version, uint64_t *rows,
                   struct tfs_error *error);

int tfs_scan_count_families(struct tfs_layout *layout, uint64_t version,
                            struct tfs_family_set families, uint64_t *rows,
                            struct tfs_error *error);

/* Segments, in `arena`, that tile the spec's range, or the part that its filter allows. Their
 * `tablet_id` is left at 0. To keep one call short, pages with changed rows are measured only in a
 * range of a few pages, such as a segment that an earlier plan did not measure. */
int tfs_scan_plan(const struct tfs_layout *layout, const struct tfs_scan_spec *spec,
                  struct tfs_arena *arena, struct tfs_segment **segments, size_t *count,
                  struct tfs_error *error);

/* Where each range of keys lies in a text file, so that any part can be formatted on its own. */
#pragma once

#include "base/list.h"
#include "fs/read/text_query.h"

/* The size that segments aim for. Few are larger, and a row is never cut. */
#define TFS_TEXT_SEGMENT_BYTES TFS_MIB

struct tfs_text_segment {
    uint64_t tablet_id;
    struct tfs_key_range range;
    uint64_t offset; /* from the end of the header */
    uint64_t bytes;  /* never 0 */
    char *text;      /* NULL unless it was kept from the scan that measured it */
};

/* All zero is an empty map. */
struct tfs_text_map {
    TFS_LIST(struct tfs_text_segment) segments; /* in file order */
    uint64_t bytes;
    struct tfs_arena keys;
    struct tfs_budget *budget; /* that the kept texts count in */
};

/* Fills an empty map, which must be destroyed even on failure. It scans only the rows whose width
 * is not stored, and nothing if the runtime's cache remembers the same query. Few of the
 * rows that a filter scans come out, so their text is kept, while memory allows. */
int tfs_text_map_build(const struct tfs_text_query *query, struct tfs_text_map *map,
                       struct tfs_error *error);
void tfs_text_map_destroy(struct tfs_text_map *map);

/* These three append to `map`. A segment of no bytes is left out. A copy has none of the kept
 * texts, and a move takes them. */
int tfs_text_map_add(struct tfs_text_map *map, uint64_t tablet_id, struct tfs_key_range range,
                     uint64_t bytes, struct tfs_error *error);
int tfs_text_map_copy(struct tfs_text_map *map, const struct tfs_text_map *next,
                      struct tfs_error *error);
int tfs_text_map_move(struct tfs_text_map *map, struct tfs_text_map *next, struct tfs_error *error);

/* The index of the segment that holds `offset`, which is below the map's `bytes`. */
size_t tfs_text_map_find(const struct tfs_text_map *map, uint64_t offset);

/* How a tablet is stored, as plain data. */
#pragma once

#include "column/scan.h"
#include "engine/block/blocks.h"

/* Stands for the MemRowSet where a rowset id is wanted. */
enum {
    TFS_MEMROWSET_ID = 0
};

/* These numbers are stored. */
enum tfs_part_kind {
    TFS_PART_BASE,
    TFS_PART_BLOOM,
    TFS_PART_INDEX,
    TFS_PART_UNDO,
    TFS_PART_REDO
};

/* "base", "bloom", "adhoc_index", "undo" or "redo". */
const char *tfs_part_name(enum tfs_part_kind kind);

struct tfs_part_description {
    enum tfs_part_kind kind;
    uint32_t column_id; /* of base data */
    /* True for base data whose stored chunk is exactly that column of the rowset's rows at the
     * version described: every row is visible, no change touches the column, and the type is that
     * version's. */
    bool clean;
    /* Of base data: that column of the rowset's rows has not changed for at least this long before
     * the version described, as far as the rowset's present files tell. */
    uint64_t unchanged_us;
    struct tfs_block_place place; /* its `id` is the N of undo/N.cfile and redo/N.cfile */
};

/* Past this many changed rows in a DeltaMem, every column of the rowset counts as changed. */
enum {
    TFS_MAX_EXAMINED_ROWS = 1024
};

struct tfs_rowset_description {
    uint64_t id;
    uint64_t rows; /* in base data, deleted ones included */
    uint64_t born_version;
    uint64_t retired_version; /* of the replace that ended it, or TFS_LATEST */
    bool visible;             /* the version described lies between those two */
    uint64_t redo_changes;    /* in its redo files */
    uint64_t deltamem_rows;   /* with unflushed changes; at most TFS_MAX_EXAMINED_ROWS */
    struct tfs_slice min_key, max_key;
    size_t part_count;
    const struct tfs_part_description *parts;
};

struct tfs_tablet_description {
    uint64_t id;
    uint64_t version;
    uint64_t history_floor; /* the oldest version that can be read */
    uint64_t flushed_index;
    uint64_t memory_bytes;
    uint64_t memory_unchanged_us; /* the same, of the rows that are now in the MemRowSet */
    struct tfs_key_range range;
    size_t rowset_count;
    const struct tfs_rowset_description *rowsets; /* by ascending id */
};

/* How much there is to print. Each figure errs high, if at all. */
struct tfs_text_size {
    uint64_t rows;
    uint64_t csv_bytes;    /* of the fields in base data, and a line end for each row */
    uint64_t packed_bytes; /* of rows in memory and of changes, which have no stored widths */
    uint64_t stored_bytes;
    bool may_wait; /* a reader might have to, for a leader or for a batch */
};

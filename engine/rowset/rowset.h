/* A DiskRowSet: the blocks of its parts, and what is known of them without reading any. Once it is
 * in a layout it is immutable, and shared by counting references; a change makes a copy. */
#pragma once

#include "base/list.h"
#include "engine/tablet/description.h"

#define TFS_ROWSET_ROWS ((size_t)262144)
/* A flush or merge begins another rowset past this much base data. */
#define TFS_ROWSET_BYTES (32 * TFS_MIB)

enum {
    TFS_PART_KINDS = TFS_PART_REDO + 1
};

/* What an undo or redo file holds. */
struct tfs_delta_summary {
    uint64_t min_version, max_version;
    uint64_t changes;
    uint64_t updates; /* the other changes insert or delete their row */
    uint64_t cell_bytes;
    uint64_t column_mask; /* of tfs_column_bit */
};

struct tfs_part {
    struct tfs_block *block;
    uint32_t column_id;              /* of base data */
    struct tfs_delta_summary deltas; /* of an undo or redo file */
};

/* It holds a reference to each block. */
typedef TFS_LIST(struct tfs_part) tfs_parts;

/* Takes the reference to the part's block, even on failure. */
int tfs_parts_take(tfs_parts *parts, struct tfs_part part, struct tfs_error *error);
/* Appends copies of `count` parts from `start`. */
int tfs_parts_copy(tfs_parts *to, const tfs_parts *from, size_t start, size_t count,
                   struct tfs_error *error);
uint64_t tfs_parts_bytes(const tfs_parts *parts);
/* Leaves an empty list. */
void tfs_parts_destroy(tfs_parts *parts);

struct tfs_rowset {
    uint64_t id;
    uint32_t rows;
    uint32_t foreign_rows; /* how many of those a split has left outside its store's range */
    uint32_t schema_version;
    /* Its rows exist from `born` up to but not including `retired`, unless a delta says otherwise.
     */
    uint64_t born, retired;
    struct tfs_slice min_key, max_key;
    /* Base data ascends by column id. Delta files are in the order in which a read applies them:
     * undo newest first, and redo oldest first. */
    tfs_parts parts[TFS_PART_KINDS];
    atomic_uint_least64_t line_bytes; /* 0 until engine/scan/text_size.c has worked it out */
    /* The one member that changes, and is not stored: how many changes scans have had to apply
     * since the base was written. It guides compaction. */
    atomic_uint_least64_t applied_changes;
    tfs_references references;
    struct tfs_arena arena;
};

/* One with no parts, that is not retired. The keys are copied. */
int tfs_rowset_create(uint64_t id, uint32_t rows, struct tfs_slice min_key,
                      struct tfs_slice max_key, struct tfs_rowset **out, struct tfs_error *error);
int tfs_rowset_copy(const struct tfs_rowset *rowset, struct tfs_rowset **out,
                    struct tfs_error *error);
struct tfs_rowset *tfs_rowset_retain(struct tfs_rowset *rowset);
/* Accepts NULL. */
void tfs_rowset_release(struct tfs_rowset *rowset);

void tfs_rowset_count_applied(const struct tfs_rowset *rowset, uint64_t changes);

static inline bool tfs_rowset_visible(const struct tfs_rowset *rowset, uint64_t version)
{
    return rowset->born <= version && version < rowset->retired;
}

/* NULL if the column was added after the rowset was written. */
struct tfs_part *tfs_rowset_base(const struct tfs_rowset *rowset, uint32_t column_id);
/* Of all its parts. */
uint64_t tfs_rowset_bytes(const struct tfs_rowset *rowset);
/* The share of that which is not foreign. */
uint64_t tfs_rowset_own_bytes(const struct tfs_rowset *rowset);

/* It holds a reference to each rowset. */
typedef TFS_LIST(struct tfs_rowset *) tfs_rowsets;

/* Takes the reference, even on failure. */
int tfs_rowsets_take(tfs_rowsets *rowsets, struct tfs_rowset *rowset, struct tfs_error *error);
/* Leaves an empty list. */
void tfs_rowsets_destroy(tfs_rowsets *rowsets);

/* Where one tablet's rowsets are written. Safe from any thread. */
struct tfs_site {
    struct tfs_runtime *runtime;
    struct tfs_blocks *blocks;
    uint64_t table_id, tablet_id;
    atomic_uint_least64_t next_rowset_id;
};

static inline uint64_t tfs_site_new_id(struct tfs_site *site)
{
    return atomic_fetch_add(&site->next_rowset_id, 1);
}

/* Writes `file` as the block of `part`, and appends the part to `parts`. */
int tfs_site_store(struct tfs_site *site, uint64_t rowset_id, enum tfs_part_kind kind,
                   struct tfs_part part, struct tfs_slice file, tfs_parts *parts,
                   struct tfs_error *error);

/* Undo and redo files: CFiles of (row, version, kind, cells), by ascending row.
 *
 * A redo change says what the row became at its version, and a row's come oldest first. An undo
 * change says what the row was before its version, and a row's come newest first. */
#pragma once

#include "engine/cfile/cfile.h"
#include "engine/memory/cells.h"
#include "engine/rowset/rowset.h"

/* A writer begins another file past this much, as measured by tfs_delta_weight. */
#define TFS_DELTA_FILE_BYTES (8 * TFS_MIB)

static inline uint64_t tfs_delta_weight(const struct tfs_delta_summary *summary)
{
    return summary->cell_bytes + summary->changes * 8;
}

/* A bulk batch's redo files are written before it has a version. Their changes have this one, and
 * the summary says what it stands for. */
enum {
    TFS_VERSION_OF_FILE = 0
};

struct tfs_change {
    uint32_t row;
    enum tfs_change_kind kind;
    uint64_t version;
    struct tfs_slice cells;
};

/* True if reading the columns in `mask` as of `version` must apply some of this file. */
bool tfs_delta_matters(const struct tfs_part *part, enum tfs_part_kind kind, uint64_t version,
                       uint64_t mask);

/* Set the first four members and zero the rest. */
struct tfs_delta_writer {
    struct tfs_site *site;
    uint64_t rowset_id;
    enum tfs_part_kind kind;
    enum tfs_compression compression;
    tfs_parts files; /* written so far, in order */
    /* Private. */
    struct tfs_cfile_writer *cfile;
    struct tfs_batch *page;
    struct tfs_delta_summary summary;
};

int tfs_delta_write(struct tfs_delta_writer *writer, const struct tfs_change *change,
                    struct tfs_error *error);
/* Writes the last file, if it has any change, and appends all of them to `parts`. */
int tfs_delta_writer_finish(struct tfs_delta_writer *writer, tfs_parts *parts,
                            struct tfs_error *error);
/* If anything was written, finishes it, and appends to `amended` a copy of the rowset that has
 * those files after its own. */
int tfs_delta_writer_amend(struct tfs_delta_writer *writer, const struct tfs_rowset *rowset,
                           tfs_rowsets *amended, struct tfs_error *error);
void tfs_delta_writer_close(struct tfs_delta_writer *writer);

/* Moves forward through one file. All zero is a closed one. */
struct tfs_delta_cursor {
    const struct tfs_part *part;
    /* Private. */
    struct tfs_cfile cfile;
    struct tfs_cache_entry *entry;
    size_t page, position;
    struct tfs_change change;
};

/* The part must outlive it. Close it even if this fails. */
int tfs_delta_cursor_open(struct tfs_cache *cache, const struct tfs_part *part,
                          struct tfs_delta_cursor *cursor, struct tfs_error *error);
void tfs_delta_cursor_close(struct tfs_delta_cursor *cursor);

/* The next change to a row from `start` up to `end`, or NULL. It lasts until the next call. Pages
 * that hold none of those rows are not read. */
int tfs_delta_next(struct tfs_delta_cursor *cursor, uint32_t start, uint32_t end,
                   const struct tfs_change **change, struct tfs_error *error);

/* These two read no page, and ignore where the cursor is. */

/* False if no row from `start` up to `end` has a change. */
bool tfs_delta_may_touch(const struct tfs_delta_cursor *cursor, uint32_t start, uint32_t end);

/* Cursors over several files, in their order. All zero is an empty list. */
typedef TFS_LIST(struct tfs_delta_cursor) tfs_delta_cursors;

int tfs_delta_cursors_add(tfs_delta_cursors *cursors, struct tfs_cache *cache,
                          const struct tfs_part *part, struct tfs_error *error);
int tfs_delta_cursors_add_all(tfs_delta_cursors *cursors, struct tfs_cache *cache,
                              const tfs_parts *parts, struct tfs_error *error);
/* A row above `start`, at most `end`, such that the changes up to it fit easily in memory. */
uint32_t tfs_delta_cursors_reach(const tfs_delta_cursors *cursors, uint32_t start, uint32_t end);
void tfs_delta_cursors_close(tfs_delta_cursors *cursors);

enum {
    TFS_DELTA_ROW,
    TFS_DELTA_VERSION,
    TFS_DELTA_KIND,
    TFS_DELTA_CELLS,
    TFS_DELTA_COLUMNS
};

void tfs_delta_columns(struct tfs_column columns[TFS_DELTA_COLUMNS],
                       enum tfs_compression compression);

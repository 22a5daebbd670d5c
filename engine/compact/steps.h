/* The kinds of compaction, and what they share. Private to this folder. */
#pragma once

#include "engine/compact/compaction.h"
#include "engine/delta/file.h"
#include "engine/rowset/reader.h"

int tfs_compact_merge(struct tfs_compaction *compaction, struct tfs_site *site,
                      const struct tfs_schema *schema, uint64_t floor, struct tfs_error *error);
/* EFBIG if a page would grow too large; a merge cuts pages anew. */
int tfs_compact_fold(struct tfs_compaction *compaction, struct tfs_site *site,
                     const struct tfs_schema *schema, uint64_t floor, struct tfs_error *error);

bool tfs_rowset_expired(const struct tfs_rowset *rowset, const struct tfs_horizon *horizon);

struct tfs_undone {
    struct tfs_change change;
    size_t order; /* in which it was made */
};

/* Reads a rowset with all its redo applied, and works out the undo changes that take it back. */
struct tfs_fold_reader {
    struct tfs_index index;
    struct tfs_base_reader base;
    /* What was last read: rows `start` to `end`, of a page whose first row is `page_start`. */
    uint32_t page_start, start, end;
    uint64_t *deleted_at;             /* for each row of the page; TFS_LATEST if it is live */
    TFS_LIST(struct tfs_undone) undo; /* in the order of an undo file */
    /* Private. */
    const struct tfs_projection *projection;
    uint64_t floor;
    tfs_delta_cursors redo;
    struct tfs_buffer scratch;
};

/* Close it even if this fails. */
int tfs_fold_reader_open(struct tfs_fold_reader *reader, struct tfs_cache *cache,
                         const struct tfs_schema *schema, const struct tfs_rowset *rowset,
                         const struct tfs_projection *projection, bool with_keys, uint64_t floor,
                         struct tfs_error *error);
/* Reads the rest of a page, or less if its changes are very large. There must be rows left. */
int tfs_fold_reader_next(struct tfs_fold_reader *reader, struct tfs_error *error);
void tfs_fold_reader_close(struct tfs_fold_reader *reader);

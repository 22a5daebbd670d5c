/* Writes rows in key order, with their history, as a sequence of rowsets that do not overlap. */
#pragma once

#include "engine/delta/file.h"
#include "engine/rowset/writer.h"

/* All zero is a closed one. */
struct tfs_builder {
    tfs_rowsets rowsets;              /* written so far, and not synced */
    uint64_t total_rows;              /* added so far */
    struct tfs_projection projection; /* every column */
    /* Private. */
    struct tfs_site *site;
    const struct tfs_schema *schema;
    uint64_t born;
    struct tfs_arena arena;
    struct tfs_buffer backfills, completed; /* cells */
    struct tfs_rowset_writer *base;
    struct tfs_delta_writer undo, redo;
    uint32_t rows; /* of the present rowset, the waiting ones included */
    /* Rows wait in one of these two. */
    struct tfs_batch *unpacked;
    struct tfs_row_ref *refs;
    size_t ref_count;
    const struct tfs_batch *const *batches;
};

/* Nobody will read the rowsets as of a version below `born`. Close it even if this fails. */
int tfs_builder_open(struct tfs_site *site, const struct tfs_schema *schema, uint64_t born,
                     struct tfs_builder *builder, struct tfs_error *error);
void tfs_builder_close(struct tfs_builder *builder);

/* Points `cells`, which are a whole row, at a copy that also has the columns added since they were
 * packed. It lasts until the next call. */
int tfs_builder_complete(struct tfs_builder *builder, struct tfs_slice *cells,
                         struct tfs_error *error);

/* These two describe the row that will be added next. Its undo changes come newest first. */
int tfs_builder_undo(struct tfs_builder *builder, uint64_t version, enum tfs_change_kind kind,
                     struct tfs_slice cells, struct tfs_error *error);
int tfs_builder_deleted(struct tfs_builder *builder, uint64_t version, struct tfs_error *error);

/* A builder takes all its rows in one of these two ways. A row given by reference, and its batch,
 * must stay as they are until the next drain. */
int tfs_builder_add_cells(struct tfs_builder *builder, struct tfs_slice key, struct tfs_slice cells,
                          struct tfs_error *error);
int tfs_builder_add_ref(struct tfs_builder *builder, const struct tfs_batch *const *batches,
                        struct tfs_row_ref ref, struct tfs_error *error);
int tfs_builder_drain(struct tfs_builder *builder, struct tfs_error *error);

/* Writes the last rowset, and moves them all to `out`, which is empty. */
int tfs_builder_finish(struct tfs_builder *builder, tfs_rowsets *out, struct tfs_error *error);

/* The rowset that holds a builder's row number `*row`, which becomes a row of that rowset. */
const struct tfs_rowset *tfs_builder_locate(const tfs_rowsets *rowsets, uint32_t *row);

/* The compression of a table's delta files. */
enum tfs_compression tfs_delta_compression(const struct tfs_schema *schema);

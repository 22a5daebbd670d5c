/* Some of one row's values, packed: the form of a change in memory stores and delta files.
 *
 *     cell   varint(column id << 3 | tag)  value      tag: an enum tfs_storage, or 4 for NULL
 *
 * A cell of a column's second type, or a later one, begins with varint(typing << 3 | 5).
 * Cells ascend by column id. They describe themselves, so they outlive a change of schema. */
#pragma once

#include "column/batch.h"

/* These numbers are stored. */
enum tfs_change_kind {
    TFS_CHANGE_INSERT = 1, /* the row exists, with these cells */
    TFS_CHANGE_UPDATE,
    TFS_CHANGE_DELETE,
};

const char *tfs_change_name(enum tfs_change_kind kind);

struct tfs_cell {
    uint32_t column_id;
    enum tfs_storage storage; /* meaningless for a NULL */
    size_t typing;            /* as in column/convert.h */
    struct tfs_datum datum;   /* bytes point into the cells */
    struct tfs_slice packed;
};

/* False at the end, and for damage, which fails the cursor. */
bool tfs_cells_next(struct tfs_cursor *cursor, struct tfs_cell *cell);

/* TFS_ABSENT if the column has no cell. If it has had other types, it must be a number. */
struct tfs_datum tfs_cells_find(struct tfs_slice cells, const struct tfs_column *column);

/* One bit for each column, shared by ids that differ by 64. */
static inline uint64_t tfs_column_bit(uint32_t column_id)
{
    return (uint64_t)1 << (column_id % 64);
}

uint64_t tfs_cells_mask(struct tfs_slice cells);

/* All of these append to `out`. */

/* Nothing for TFS_ABSENT. `type` is one that the column has had. */
void tfs_cells_put(struct tfs_buffer *out, const struct tfs_column *column, struct tfs_type type,
                   struct tfs_datum datum);
/* A row of a batch whose vectors are in the order of this schema or an earlier one. Those of
 * columns that have been dropped are left out. */
void tfs_cells_pack(struct tfs_buffer *out, const struct tfs_schema *schema,
                    const struct tfs_batch *batch, size_t row);
/* The cells of those columns that the schema has outside its key. */
void tfs_cells_drop_key(struct tfs_buffer *out, const struct tfs_schema *schema,
                        struct tfs_slice cells);
/* The cells of `newer`, and those of `older` for other columns. */
void tfs_cells_overlay(struct tfs_buffer *out, struct tfs_slice older, struct tfs_slice newer);
/* The cells of `cells` that `other` lacks or has with another value. */
void tfs_cells_subtract(struct tfs_buffer *out, struct tfs_slice cells, struct tfs_slice other);

/* The columns that a reader wants, and where each goes in its batches. */
struct tfs_projection {
    const struct tfs_column *columns;
    size_t count;
    uint64_t mask;
    uint32_t id_limit;
    const uint32_t *slot_by_id; /* UINT32_MAX for a column that is not wanted */
};

/* With NULL `column_ids`, every column. It lives in `arena`. EINVAL for an unknown id. */
int tfs_projection_make(const struct tfs_schema *schema, const uint32_t *column_ids, size_t count,
                        struct tfs_arena *arena, struct tfs_projection *out,
                        struct tfs_error *error);

/* Writes the wanted cells into a row of a batch, copying their bytes. If `replaced` is not NULL,
 * the values that this changes are appended to it as cells. */
int tfs_cells_apply(struct tfs_slice cells, const struct tfs_projection *projection,
                    struct tfs_batch *batch, size_t row, struct tfs_buffer *replaced,
                    struct tfs_error *error);

/* Appends a whole row. A column that was added after the cells were packed shows its backfill. */
int tfs_cells_append_row(struct tfs_slice cells, const struct tfs_projection *projection,
                         struct tfs_batch *batch, struct tfs_error *error);

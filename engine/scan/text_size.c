#include "engine/scan/text_size.h"

#include "column/text.h"
#include "engine/cfile/cfile.h"

enum {
    /* What a change of type can add to a value: the digits of the widest decimal. */
    WIDENING_BYTES = TFS_MAX_DECIMAL_DIGITS + 2
};

/* The widths of a column that has been dropped count, since the past shows it. */
static bool is_hidden(const struct tfs_schema *schema, uint32_t column_id)
{
    const struct tfs_column *column = tfs_schema_column(schema, column_id);
    return column != NULL && column >= schema->columns + schema->visible_count;
}

static void learn_widths(const struct tfs_layout *layout, struct tfs_rowset *rowset)
{
    const tfs_parts *base = &rowset->parts[TFS_PART_BASE];
    uint64_t bytes = 0;
    for (size_t i = 0; i < base->count; i++) {
        struct tfs_cfile cfile = {0};
        struct tfs_error unreadable;
        if (is_hidden(layout->schema, base->items[i].column_id))
            continue;
        if (tfs_cfile_open(layout->runtime->cache, base->items[i].block, &cfile, &unreadable) != 0)
            return;
        for (size_t page = 0; page < cfile.index->page_count; page++)
            bytes += cfile.index->chunks[0].pages[page].csv_bytes;
        tfs_cfile_close(&cfile);
    }
    rowset->line_bytes = bytes + rowset->rows;
}

/* What ALTER TABLE has added to each row of a rowset, or with NULL to each row in memory. */
static uint64_t altered_row_bytes(const struct tfs_schema *schema, const struct tfs_rowset *rowset)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < schema->visible_count; i++) {
        const struct tfs_column *column = &schema->columns[i];
        bytes += column->typing_count > 0 ? WIDENING_BYTES : 0;
        if (column->backfill.state != TFS_SET ||
            (rowset != NULL && tfs_rowset_base(rowset, column->id) != NULL))
            continue;
        struct tfs_buffer text = {0};
        tfs_value_format(&text, column->type, column->backfill.value);
        bytes += 2 * text.size + 2; /* if it is all quotes */
        tfs_buffer_destroy(&text);
    }
    return bytes;
}

static uint64_t cell_bytes(const tfs_parts *deltas)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < deltas->count; i++)
        bytes += deltas->items[i].deltas.cell_bytes;
    return bytes;
}

static void add_memory(const struct tfs_layout *layout, struct tfs_text_size *size)
{
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++) {
        uint64_t rows = tfs_memstore_stat(layout->rows[generation]).keys;
        size->rows += rows;
        size->csv_bytes += rows * (altered_row_bytes(layout->schema, NULL) + 1);
        size->packed_bytes += tfs_layout_memory(layout, generation);
    }
}

struct tfs_text_size tfs_layout_text_size(const struct tfs_layout *layout, bool with_past,
                                          size_t max_parts)
{
    struct tfs_text_size size = {.stored_bytes = layout->stored_bytes};
    uint64_t unknown_rows = 0;
    uint64_t widest_row_bytes = 0;
    size_t parts = 0;
    for (size_t i = 0; i < layout->rowsets.count; i++) {
        struct tfs_rowset *rowset = layout->rowsets.items[i];
        if (rowset->retired != TFS_LATEST && !with_past)
            continue;
        if (rowset->line_bytes == 0 && parts < max_parts) {
            learn_widths(layout, rowset);
            parts += rowset->parts[TFS_PART_BASE].count;
        }
        uint64_t line_bytes = rowset->line_bytes;
        unknown_rows += line_bytes == 0 ? rowset->rows : 0;
        widest_row_bytes = TFS_MAX(widest_row_bytes, line_bytes / TFS_MAX(rowset->rows, 1U) + 1);
        size.rows += rowset->rows;
        size.csv_bytes += line_bytes + rowset->rows * altered_row_bytes(layout->schema, rowset);
        size.packed_bytes += cell_bytes(&rowset->parts[TFS_PART_REDO]) +
                             (with_past ? cell_bytes(&rowset->parts[TFS_PART_UNDO]) : 0);
    }
    size.csv_bytes += unknown_rows * 2 * widest_row_bytes;
    add_memory(layout, &size);
    return size;
}

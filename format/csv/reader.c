/* A piece is read in blocks that stay in cache: tokenize, pick out the rows, read each column. A
 * bad record shortens its block, and later steps go on with the rows before it, so the refusal that
 * remains is for the earliest. */
#include "format/csv/reader.h"

#include "format/csv/picker.h"

#include <assert.h>

static int read_field(const struct tfs_csv_layout *layout, struct tfs_csv_block *block,
                      size_t field, struct tfs_error *error)
{
    int32_t target = layout->targets[field];
    if (target == TFS_CSV_OPERATION)
        return tfs_csv_read_operations(block, field, error);
    if (target < 0)
        return tfs_csv_read_ignored(block, field, target == TFS_CSV_EMPTY, error);
    const struct tfs_column *column = &layout->schema->columns[target];
    bool may_delete = layout->operation == 0 || layout->operation == TFS_DELETE;
    return tfs_csv_read_values(block, field, column, &block->batch->vectors[target],
                               may_delete && !tfs_layout_deletes_by(layout, target), error);
}

static int read_fields(const struct tfs_csv_layout *layout, struct tfs_csv_block *block,
                       size_t *bad_field, struct tfs_error *error)
{
    int code = 0;
    memset(block->batch->operations + block->batch->rows, layout->operation, block->count);
    /* The operation comes first, because it decides which fields are read. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t field = 0; field < layout->field_count && code != ENOMEM; field++) {
            if ((layout->targets[field] == TFS_CSV_OPERATION) != (pass == 0))
                continue;
            int result = read_field(layout, block, field, error);
            code = result != 0 ? result : code;
            *bad_field = result != 0 ? field : *bad_field;
        }
    }
    return code;
}

/* What follows a skipped row is read again, so the runs start small there, and double. */
static int read_rows(struct tfs_csv_picker *picker, struct tfs_batch *batch,
                     struct tfs_error *error)
{
    assert(picker->rows.count <= batch->capacity - batch->rows);
    for (size_t first = 0, run = picker->rows.count; first < picker->rows.count; run *= 2) {
        struct tfs_csv_block block = tfs_csv_picked(picker, first, batch);
        size_t bad_field = 0;
        block.count = run = TFS_MIN(run, block.count);
        int code = read_fields(picker->layout, &block, &bad_field, error);
        memcpy(batch->lines + batch->rows, picker->lines.items + first,
               block.count * sizeof *batch->lines);
        batch->rows += block.count;
        first += block.count;
        if (code == 0)
            continue;
        TFS_TRY(code == ENOMEM ? code : tfs_csv_reject(picker, first++, bad_field, error));
        for (size_t i = 0; i < batch->vector_count; i++)
            memset(batch->vectors[i].states + batch->rows, TFS_SET, run - block.count);
        run = 1;
    }
    return 0;
}

static void leave_out_the_rest(const struct tfs_csv_layout *layout, struct tfs_batch *batch)
{
    bool named[TFS_MAX_COLUMNS + 1] = {0};
    for (size_t field = 0; field < layout->field_count; field++) {
        if (layout->targets[field] >= 0)
            named[layout->targets[field]] = true;
    }
    struct tfs_datum absent = {.value.wide = 0, .state = TFS_ABSENT};
    for (size_t i = 0; i < batch->vector_count; i++) {
        if (!named[i])
            tfs_vector_fill(&batch->vectors[i], 0, batch->rows, absent);
    }
}

static int read_block(struct tfs_csv_picker *picker, struct tfs_batch *batch,
                      struct tfs_error *error)
{
    struct tfs_error later;
    int code = tfs_csv_pick(picker, &later);
    TFS_TRY(read_rows(picker, batch, error));
    if (code != 0)
        *error = later;
    return code;
}

int tfs_csv_read(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                 struct tfs_skips *skips, struct tfs_batch **out, struct tfs_error *error)
{
    struct tfs_batch *batch;
    *out = NULL;
    TFS_TRY(tfs_batch_create(layout->schema->columns, layout->schema->column_count, piece->records,
                             TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &batch, error));
    struct tfs_csv_picker picker = tfs_csv_picker(layout, piece, skips);
    int code = 0;
    while (code == 0 && !tfs_csv_scanner_done(&picker.scanner))
        code = read_block(&picker, batch, error);
    tfs_csv_picker_destroy(&picker);
    if (code == ENOMEM) {
        tfs_batch_destroy(batch);
        return code;
    }
    leave_out_the_rest(layout, batch);
    *out = batch;
    return code;
}

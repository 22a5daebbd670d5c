/* Runs and publishes a step, and does the two kinds that leave base data alone. */
#include "engine/compact/steps.h"

#include "engine/delta/deltamem.h"
#include "engine/rowset/builder.h"

#include <assert.h>
#include <stdlib.h>

bool tfs_rowset_expired(const struct tfs_rowset *rowset, const struct tfs_horizon *horizon)
{
    return rowset->retired <= horizon->floor ||
           tfs_slice_compare(rowset->max_key, horizon->min_key) < 0;
}

/* Appends a copy of the input with no files of one kind. */
static int begin_output(struct tfs_compaction *compaction, const struct tfs_rowset *input,
                        enum tfs_part_kind kind, tfs_parts **files, struct tfs_error *error)
{
    struct tfs_rowset *output = NULL;
    TFS_TRY(tfs_rowset_copy(input, &output, error));
    *files = &output->parts[kind];
    tfs_parts_destroy(*files);
    return tfs_rowsets_take(&compaction->outputs, output, error);
}

static int expire(struct tfs_compaction *compaction, const struct tfs_horizon *horizon,
                  struct tfs_error *error)
{
    for (size_t i = 0; i < compaction->inputs.count; i++) {
        const struct tfs_rowset *input = compaction->inputs.items[i];
        if (tfs_rowset_expired(input, horizon))
            continue;
        const tfs_parts *undo = &input->parts[TFS_PART_UNDO];
        tfs_parts *kept = NULL;
        TFS_TRY(begin_output(compaction, input, TFS_PART_UNDO, &kept, error));
        for (size_t file = 0; file < undo->count; file++) {
            if (undo->items[file].deltas.max_version > horizon->floor)
                TFS_TRY(tfs_parts_copy(kept, undo, file, 1, error));
        }
    }
    return 0;
}

/* Copies one row's changes from every file. */
static int combine_row(tfs_delta_cursors *cursors, uint32_t row, uint64_t floor,
                       struct tfs_delta_writer *writer, struct tfs_error *error)
{
    for (size_t i = 0; i < cursors->count; i++) {
        const struct tfs_change *change;
        do {
            TFS_TRY(tfs_delta_next(&cursors->items[i], row, row + 1, &change, error));
            if (change != NULL && (writer->kind == TFS_PART_REDO || change->version > floor))
                TFS_TRY(tfs_delta_write(writer, change, error));
        } while (change != NULL);
    }
    return 0;
}

static int combine(struct tfs_compaction *compaction, uint64_t floor, tfs_delta_cursors *cursors,
                   struct tfs_delta_writer *writer, struct tfs_error *error)
{
    const struct tfs_rowset *input = compaction->inputs.items[0];
    const tfs_parts *files = &input->parts[writer->kind];
    size_t end = compaction->first_part + compaction->part_count;
    for (size_t i = compaction->first_part; i < end; i++)
        TFS_TRY(
            tfs_delta_cursors_add(cursors, writer->site->runtime->cache, &files->items[i], error));
    for (uint32_t row = 0; row < input->rows; row++)
        TFS_TRY(combine_row(cursors, row, floor, writer, error));

    tfs_parts *output = NULL;
    TFS_TRY(begin_output(compaction, input, writer->kind, &output, error));
    TFS_TRY(tfs_parts_copy(output, files, 0, compaction->first_part, error));
    TFS_TRY(tfs_delta_writer_finish(writer, output, error));
    return tfs_parts_copy(output, files, end, files->count - end, error);
}

int tfs_compaction_run(struct tfs_compaction *compaction, struct tfs_site *site,
                       const struct tfs_schema *schema, const struct tfs_horizon *horizon,
                       struct tfs_error *error)
{
    if (compaction->kind == TFS_COMPACT_EXPIRE)
        return expire(compaction, horizon, error);
    if (compaction->kind == TFS_COMPACT_COMBINE) {
        tfs_delta_cursors cursors = {0};
        struct tfs_delta_writer writer = {.site = site,
                                          .rowset_id = compaction->inputs.items[0]->id,
                                          .kind = compaction->part_kind,
                                          .compression = tfs_delta_compression(schema)};
        int code = combine(compaction, horizon->floor, &cursors, &writer, error);
        tfs_delta_cursors_close(&cursors);
        tfs_delta_writer_close(&writer);
        return code;
    }
    if (compaction->kind == TFS_COMPACT_FOLD) {
        int code = tfs_compact_fold(compaction, site, schema, horizon->floor, error);
        if (code != EFBIG)
            return code;
        tfs_rowsets_destroy(&compaction->outputs);
        compaction->kind = TFS_COMPACT_MERGE;
    }
    return tfs_compact_merge(compaction, site, schema, horizon->floor, error);
}

/* A row with unflushed changes was live on disk, so it is the newest life of its key. */
static int move_deltamem(const struct tfs_compaction *compaction, const struct tfs_rowset *input,
                         const uint32_t *new_rows, struct tfs_memstore *deltas,
                         struct tfs_error *error)
{
    struct tfs_deltamem_cursor cursor;
    tfs_deltamem_start(&cursor, deltas, input->id, 0, input->rows, 0);
    const struct tfs_revision *newest;
    for (uint32_t row; (newest = tfs_deltamem_next(&cursor, &row)) != NULL;) {
        row = new_rows[row];
        uint64_t rowset_id = tfs_builder_locate(&compaction->outputs, &row)->id;
        struct tfs_delta_key key = tfs_delta_key(rowset_id, row);
        TFS_TRY(tfs_memstore_link(deltas, tfs_delta_key_slice(&key), newest, error));
    }
    return 0;
}

static bool has_output(const struct tfs_compaction *compaction, uint64_t rowset_id)
{
    for (size_t i = 0; i < compaction->outputs.count; i++) {
        if (compaction->outputs.items[i]->id == rowset_id)
            return true;
    }
    return false;
}

int tfs_compaction_publish(const struct tfs_compaction *compaction, struct tfs_layout *layout,
                           struct tfs_error *error)
{
    assert(layout->deltas[TFS_FROZEN] == NULL);
    if (compaction->kind == TFS_COMPACT_MERGE) {
        /* A replace in the meantime retired all of the inputs. */
        uint64_t retired = tfs_layout_find(layout, compaction->inputs.items[0]->id)->retired;
        for (size_t i = 0; i < compaction->outputs.count; i++)
            compaction->outputs.items[i]->retired = retired;
    }
    if (compaction->kind == TFS_COMPACT_FOLD)
        compaction->outputs.items[0]->applied_changes = 0;
    const uint32_t *new_rows = compaction->new_rows;
    for (size_t i = 0; i < compaction->inputs.count; i++) {
        const struct tfs_rowset *input = compaction->inputs.items[i];
        if (new_rows != NULL) {
            TFS_TRY(move_deltamem(compaction, input, new_rows, layout->deltas[TFS_ACTIVE], error));
            new_rows += input->rows;
        }
        if (!has_output(compaction, input->id))
            tfs_layout_remove(layout, input->id);
    }
    return tfs_layout_put(layout, &compaction->outputs, error);
}

void tfs_compaction_destroy(struct tfs_compaction *compaction)
{
    tfs_rowsets_destroy(&compaction->inputs);
    tfs_rowsets_destroy(&compaction->outputs);
    free(compaction->new_rows);
    *compaction = (struct tfs_compaction){0};
}

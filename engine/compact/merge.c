/* Merge compaction. A key that was deleted in one rowset and inserted in another becomes one row,
 * whose undo changes join its lives: "before this it did not exist", "before this it was that". */
#include "engine/compact/steps.h"
#include "engine/rowset/breadth.h"
#include "engine/rowset/builder.h"

#include <stdlib.h>

/* A merge holds a decoded page of each input, however small that is on disk. */
#define MAX_HELD_BYTES (128 * TFS_MIB)

struct input {
    const struct tfs_rowset *rowset;
    struct tfs_fold_reader reader;
    tfs_delta_cursors undo;
    uint32_t row;
    /* The row's next undo change, or all zero. An insert with no cells stands for the base row. */
    struct tfs_change past;
    size_t next_undone, next_file;
    uint32_t *new_rows;
};

struct merge {
    const struct tfs_schema *schema;
    uint64_t floor;
    struct tfs_key_range range;
    struct tfs_builder builder;
    struct tfs_arena arena;
    struct tfs_buffer scratch;
    size_t count;
    struct input *inputs;
    const struct tfs_batch **batches;
    struct input **lives; /* the inputs that have the present key, newest first */
};

static size_t page_row(const struct input *input)
{
    return input->row - input->reader.page_start;
}

static struct tfs_slice key_of(const struct input *input)
{
    return input->reader.base.batch->keys[page_row(input)];
}

static uint64_t deleted_at(const struct input *input)
{
    return input->reader.deleted_at[page_row(input)];
}

static size_t find_lives(struct merge *merge)
{
    size_t count = 0;
    for (size_t i = 0; i < merge->count; i++) {
        struct input *input = &merge->inputs[i];
        if (input->row == input->rowset->rows)
            continue;
        int order = count == 0 ? 0 : tfs_slice_compare(key_of(input), key_of(merge->lives[0]));
        if (order > 0)
            continue;
        count = order < 0 ? 0 : count;
        size_t slot = count++;
        for (; slot > 0 && deleted_at(merge->lives[slot - 1]) < deleted_at(input); slot--)
            merge->lives[slot] = merge->lives[slot - 1];
        merge->lives[slot] = input;
    }
    return count;
}

/* The row's next stored undo change, or NULL. */
static int read_undo(struct input *input, const struct tfs_change **change, struct tfs_error *error)
{
    const struct tfs_fold_reader *reader = &input->reader;
    for (; input->next_undone < reader->undo.count; input->next_undone++) {
        *change = &reader->undo.items[input->next_undone].change;
        if ((*change)->row > input->row)
            break;
        if ((*change)->row == input->row) {
            input->next_undone++;
            return 0;
        }
    }
    for (*change = NULL; input->next_file < input->undo.count; input->next_file++) {
        TFS_TRY(tfs_delta_next(&input->undo.items[input->next_file], input->row, input->row + 1,
                               change, error));
        if (*change != NULL)
            break;
    }
    return 0;
}

static int step_back(struct input *input, struct tfs_error *error)
{
    const struct tfs_change *change;
    TFS_TRY(read_undo(input, &change, error));
    if (change != NULL)
        input->past = *change;
    else if (input->past.kind == TFS_CHANGE_DELETE)
        input->past = (struct tfs_change){0};
    else /* the row is as old as its rowset, which the output may not be */
        input->past =
            (struct tfs_change){.kind = TFS_CHANGE_DELETE, .version = input->rowset->born};
    return 0;
}

/* Where one life began at the version at which another ended, the beginning is undone first. */
static bool undone_before(const struct tfs_change *a, const struct tfs_change *b)
{
    return a->version != b->version ? a->version > b->version : a->kind == TFS_CHANGE_DELETE;
}

/* An input that came from a merge may hold lives both older and newer than another input's, so
 * their changes are interleaved by version. */
static int join_lives(struct merge *merge, size_t life_count, struct tfs_error *error)
{
    for (;;) {
        struct input *input = merge->lives[0];
        for (size_t i = 1; i < life_count; i++) {
            if (undone_before(&merge->lives[i]->past, &input->past))
                input = merge->lives[i];
        }
        struct tfs_change change = input->past;
        if (change.version <= merge->builder.born)
            return 0;
        if (change.kind == TFS_CHANGE_INSERT && change.cells.size == 0) {
            merge->scratch.size = 0;
            tfs_cells_pack(&merge->scratch, merge->schema, input->reader.base.batch,
                           page_row(input));
            TFS_TRY(tfs_buffer_check(&merge->scratch, error));
            change.cells = tfs_buffer_slice(&merge->scratch);
        } else if (change.kind == TFS_CHANGE_INSERT) {
            TFS_TRY(tfs_builder_complete(&merge->builder, &change.cells, error));
        }
        TFS_TRY(
            tfs_builder_undo(&merge->builder, change.version, change.kind, change.cells, error));
        TFS_TRY(step_back(input, error));
    }
}

static int add_key(struct merge *merge, size_t life_count, struct tfs_error *error)
{
    struct input *newest = merge->lives[0];
    if (deleted_at(newest) <= merge->floor || !tfs_key_range_has(merge->range, key_of(newest)))
        return 0;
    if (deleted_at(newest) != TFS_LATEST)
        TFS_TRY(tfs_builder_deleted(&merge->builder, deleted_at(newest), error));
    for (size_t i = 0; i < life_count; i++) {
        struct input *input = merge->lives[i];
        input->past = (struct tfs_change){.kind = TFS_CHANGE_INSERT, .version = deleted_at(input)};
        input->next_file = 0;
    }
    TFS_TRY(step_back(newest, error));
    TFS_TRY(join_lives(merge, life_count, error));
    newest->new_rows[newest->row] = (uint32_t)merge->builder.total_rows;
    struct tfs_row_ref ref = {(uint32_t)(newest - merge->inputs), (uint32_t)page_row(newest)};
    return tfs_builder_add_ref(&merge->builder, merge->batches, ref, error);
}

static int advance(struct merge *merge, struct input *input, struct tfs_error *error)
{
    if (++input->row < input->reader.end || input->row == input->rowset->rows)
        return 0;
    TFS_TRY(tfs_builder_drain(&merge->builder, error));
    input->next_undone = 0;
    return tfs_fold_reader_next(&input->reader, error);
}

static int open_input(struct merge *merge, struct tfs_cache *cache, struct input *input,
                      struct tfs_error *error)
{
    TFS_TRY(tfs_fold_reader_open(&input->reader, cache, merge->schema, input->rowset,
                                 &merge->builder.projection, true, merge->floor, error));
    TFS_TRY(tfs_delta_cursors_add_all(&input->undo, cache, &input->rowset->parts[TFS_PART_UNDO],
                                      error));
    merge->batches[input - merge->inputs] = input->reader.base.batch;
    return tfs_fold_reader_next(&input->reader, error);
}

static int open_inputs(struct merge *merge, struct tfs_compaction *compaction,
                       struct tfs_site *site, struct tfs_error *error)
{
    const tfs_rowsets *rowsets = &compaction->inputs;
    size_t rows = 0;
    uint64_t born = TFS_LATEST;
    for (size_t i = 0; i < rowsets->count; i++) {
        rows += rowsets->items[i]->rows;
        born = TFS_MIN(born, rowsets->items[i]->born);
    }
    TFS_TRY(
        tfs_builder_open(site, merge->schema, TFS_MAX(born, merge->floor), &merge->builder, error));
    compaction->new_rows = calloc(rows + 1, sizeof *compaction->new_rows);
    merge->inputs = TFS_ARENA_NEW(&merge->arena, struct input, rowsets->count);
    merge->batches = TFS_ARENA_NEW(&merge->arena, const struct tfs_batch *, rowsets->count);
    merge->lives = TFS_ARENA_NEW(&merge->arena, struct input *, rowsets->count);
    if (compaction->new_rows == NULL || merge->inputs == NULL || merge->batches == NULL ||
        merge->lives == NULL)
        return tfs_no_memory(error);

    uint32_t *new_rows = compaction->new_rows;
    for (size_t i = 0; i < rowsets->count; i++) {
        struct input *input = &merge->inputs[merge->count++];
        input->rowset = rowsets->items[i];
        input->new_rows = new_rows;
        new_rows += input->rowset->rows;
        TFS_TRY(open_input(merge, site->runtime->cache, input, error));
    }
    return 0;
}

static int run(struct merge *merge, struct tfs_compaction *compaction, struct tfs_site *site,
               struct tfs_error *error)
{
    TFS_TRY(open_inputs(merge, compaction, site, error));
    for (size_t life_count; (life_count = find_lives(merge)) > 0;) {
        TFS_TRY(add_key(merge, life_count, error));
        for (size_t i = 0; i < life_count; i++)
            TFS_TRY(advance(merge, merge->lives[i], error));
    }
    return tfs_builder_finish(&merge->builder, &compaction->outputs, error);
}

/* Leaves the inputs that do not fit for a later step. Any two do. */
static int limit_inputs(tfs_rowsets *inputs, struct tfs_cache *cache,
                        const struct tfs_schema *schema, bool *long_rows, struct tfs_error *error)
{
    uint64_t held = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        uint64_t bytes = 0;
        TFS_TRY(tfs_rowset_add_page_bytes(cache, inputs->items[i], schema->columns,
                                          schema->column_count, &bytes, error));
        *long_rows |= bytes > TFS_LONG_ROW_BYTES || tfs_rowset_has_long_change(inputs->items[i]);
        held += bytes;
        while (i >= 2 && held > MAX_HELD_BYTES && inputs->count > i)
            tfs_rowset_release(inputs->items[--inputs->count]);
    }
    return 0;
}

int tfs_compact_merge(struct tfs_compaction *compaction, struct tfs_site *site,
                      const struct tfs_schema *schema, uint64_t floor, struct tfs_error *error)
{
    bool long_rows = false;
    TFS_TRY(limit_inputs(&compaction->inputs, site->runtime->cache, schema, &long_rows, error));
    struct tfs_turn turn = tfs_long_rows_turn(site->runtime, long_rows);
    struct merge merge = {.schema = schema, .floor = floor, .range = compaction->range};
    int code = run(&merge, compaction, site, error);
    for (size_t i = 0; i < merge.count; i++) {
        tfs_fold_reader_close(&merge.inputs[i].reader);
        tfs_delta_cursors_close(&merge.inputs[i].undo);
    }
    tfs_builder_close(&merge.builder);
    tfs_buffer_destroy(&merge.scratch);
    tfs_arena_destroy(&merge.arena);
    tfs_turn_end(&turn);
    return code;
}

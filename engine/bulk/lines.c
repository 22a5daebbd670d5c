#include "engine/bulk/lines.h"

#include "engine/rowset/reader.h"

#include <stdlib.h>

struct tfs_group_reader {
    const struct tfs_staged_group *group;
    struct tfs_index index;
    struct tfs_base_reader base;
    size_t page, row;
    size_t column_count;
    struct tfs_column columns[]; /* of a plain group */
};

void tfs_lines_open(const struct tfs_staged *staged, const bool *skipped,
                    struct tfs_key_range range, struct tfs_lines *lines)
{
    *lines = (struct tfs_lines){.staged = staged, .skipped = skipped, .range = range};
    tfs_line_columns(lines->line_columns);
}

static void remove_reader(struct tfs_lines *lines, struct tfs_group_reader *reader)
{
    size_t i = 0;
    while (lines->readers.items[i] != reader)
        i++;
    lines->readers.items[i] = lines->readers.items[--lines->readers.count];
    tfs_base_reader_close(&reader->base);
    tfs_index_close(&reader->index);
    free(reader);
}

void tfs_lines_close(struct tfs_lines *lines)
{
    while (lines->readers.count > 0)
        remove_reader(lines, lines->readers.items[0]);
    free(lines->readers.items);
    tfs_buffer_destroy(&lines->cells);
}

static struct tfs_slice key_of(const struct tfs_group_reader *reader)
{
    return reader->base.batch->keys[reader->row];
}

/* To the last page that begins below the key, since the lines of one key may span pages. */
static int seek(struct tfs_group_reader *reader, struct tfs_slice key, struct tfs_error *error)
{
    const struct tfs_index *index = &reader->index;
    while (reader->page + 1 < index->page_count &&
           tfs_slice_compare(index->first_keys[reader->page + 1], key) < 0)
        reader->page++;
    return tfs_base_reader_page(&reader->base, reader->page, error);
}

static int add_reader(struct tfs_lines *lines, const struct tfs_staged_group *group,
                      struct tfs_error *error)
{
    TFS_TRY(TFS_RESERVE(&lines->readers, 1, error));
    const struct tfs_layout *keys = lines->staged->keys;
    const struct tfs_schema *schema = keys->schema;
    struct tfs_group_reader *reader =
        calloc(1, sizeof *reader + schema->column_count * sizeof *schema->columns);
    if (reader == NULL)
        return tfs_no_memory(error);
    lines->readers.items[lines->readers.count++] = reader;
    reader->group = group;
    /* The lines left out the columns that have been added since they were written. */
    for (size_t i = 0; i < schema->column_count; i++) {
        if (tfs_rowset_base(group->rowset, schema->columns[i].id) != NULL)
            reader->columns[reader->column_count++] = schema->columns[i];
    }
    bool mixed = group->operation == TFS_MIXED;
    TFS_TRY(
        tfs_index_open(keys->runtime->cache, keys->schema, group->rowset, &reader->index, error));
    TFS_TRY(tfs_base_reader_open(&reader->index, mixed ? lines->line_columns : reader->columns,
                                 mixed ? TFS_LINE_COLUMNS : reader->column_count, true,
                                 &reader->base, error));
    return seek(reader, lines->range.lower, error);
}

static int advance(struct tfs_lines *lines, struct tfs_group_reader *reader,
                   struct tfs_error *error)
{
    if (++reader->row < reader->base.batch->rows)
        return 0;
    reader->row = 0;
    if (++reader->page < reader->index.page_count)
        return tfs_base_reader_page(&reader->base, reader->page, error);
    remove_reader(lines, reader);
    return 0;
}

static struct tfs_group_reader *find_first(const struct tfs_lines *lines)
{
    struct tfs_group_reader *first = NULL;
    for (size_t i = 0; i < lines->readers.count; i++) {
        struct tfs_group_reader *reader = lines->readers.items[i];
        int order = first == NULL ? -1 : tfs_slice_compare(key_of(reader), key_of(first));
        if (order < 0 || (order == 0 && reader->group->number < first->group->number))
            first = reader;
    }
    return first;
}

static bool is_foreign(const struct tfs_rowset *rowset, struct tfs_key_range range)
{
    return tfs_slice_compare(rowset->max_key, range.lower) < 0 ||
           (range.upper.size > 0 && tfs_slice_compare(rowset->min_key, range.upper) >= 0);
}

static int choose_current(struct tfs_lines *lines, struct tfs_error *error)
{
    lines->current = find_first(lines);
    for (; lines->next_group < lines->staged->groups.count; lines->next_group++) {
        const struct tfs_staged_group *group = &lines->staged->groups.items[lines->next_group];
        if (lines->skipped[lines->next_group] || is_foreign(group->rowset, lines->range))
            continue;
        if (lines->current != NULL &&
            tfs_slice_compare(group->rowset->min_key, key_of(lines->current)) > 0)
            break;
        TFS_TRY(add_reader(lines, group, error));
        lines->current = find_first(lines);
    }
    return 0;
}

int tfs_lines_next(struct tfs_lines *lines, const struct tfs_line **line, struct tfs_error *error)
{
    *line = NULL;
    do {
        if (lines->current != NULL)
            TFS_TRY(advance(lines, lines->current, error));
        TFS_TRY(choose_current(lines, error));
    } while (lines->current != NULL &&
             tfs_slice_compare(key_of(lines->current), lines->range.lower) < 0);
    const struct tfs_group_reader *reader = lines->current;
    struct tfs_slice upper = lines->range.upper;
    if (reader == NULL || (upper.size > 0 && tfs_slice_compare(key_of(reader), upper) >= 0))
        return 0;

    const struct tfs_batch *batch = reader->base.batch;
    lines->line = (struct tfs_line){.key = key_of(reader), .operation = reader->group->operation};
    if (reader->group->operation == TFS_MIXED) {
        lines->line.operation =
            (enum tfs_operation)batch->vectors[TFS_LINE_OPERATION].integers[reader->row];
        lines->line.cells = batch->vectors[TFS_LINE_CELLS].bytes[reader->row];
    } else {
        lines->cells.size = 0;
        tfs_cells_pack(&lines->cells, lines->staged->keys->schema, batch, reader->row);
        lines->line.cells = tfs_buffer_slice(&lines->cells);
        /* The page has no more use, and a long row is about to be copied again. */
        if (reader->row + 1 == batch->rows)
            tfs_arena_reset(&reader->base.batch->arena);
    }
    *line = &lines->line;
    return tfs_buffer_check(&lines->cells, error);
}

/* Reads undo and redo files. */
#include "engine/delta/file.h"
#include "engine/rowset/page.h"

#include <stdlib.h>

/* Of changes as text, which is the size that a CFile's index records. */
#define REACH_BYTES (16 * TFS_MIB)

bool tfs_delta_matters(const struct tfs_part *part, enum tfs_part_kind kind, uint64_t version,
                       uint64_t mask)
{
    const struct tfs_delta_summary *deltas = &part->deltas;
    bool in_time =
        kind == TFS_PART_UNDO ? deltas->max_version > version : deltas->min_version <= version;
    return in_time && ((deltas->column_mask & mask) != 0 || deltas->updates < deltas->changes);
}

int tfs_delta_cursor_open(struct tfs_cache *cache, const struct tfs_part *part,
                          struct tfs_delta_cursor *cursor, struct tfs_error *error)
{
    *cursor = (struct tfs_delta_cursor){.part = part};
    struct tfs_column columns[TFS_DELTA_COLUMNS];
    tfs_delta_columns(columns, TFS_COMPRESSION_NONE);
    TFS_TRY(tfs_cfile_open(cache, part->block, &cursor->cfile, error));
    return tfs_page_expect(&cursor->cfile, columns, TFS_DELTA_COLUMNS, error);
}

static void go_to_page(struct tfs_delta_cursor *cursor, size_t page)
{
    tfs_cache_release(cursor->entry);
    cursor->entry = NULL;
    cursor->page = page;
    cursor->position = 0;
}

void tfs_delta_cursor_close(struct tfs_delta_cursor *cursor)
{
    tfs_cache_release(cursor->entry);
    tfs_cfile_close(&cursor->cfile);
    *cursor = (struct tfs_delta_cursor){0};
}

/* The first page, from `low` on, that has a row from `start` on. */
static size_t page_from(const struct tfs_delta_cursor *cursor, size_t low, uint32_t start)
{
    const struct tfs_cfile_page *pages = cursor->cfile.index->chunks[TFS_DELTA_ROW].pages;
    size_t high = cursor->cfile.index->page_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (pages[middle].max.integer < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool page_begins_before(const struct tfs_delta_cursor *cursor, size_t page, uint32_t end)
{
    const struct tfs_cfile_index *index = cursor->cfile.index;
    return page < index->page_count && index->chunks[TFS_DELTA_ROW].pages[page].min.integer < end;
}

bool tfs_delta_may_touch(const struct tfs_delta_cursor *cursor, uint32_t start, uint32_t end)
{
    return page_begins_before(cursor, page_from(cursor, 0, start), end);
}

static uint32_t reach(const struct tfs_delta_cursor *cursor, uint32_t start, uint32_t end)
{
    const struct tfs_cfile_chunk *chunks = cursor->cfile.index->chunks;
    uint64_t bytes = 0;
    for (size_t page = page_from(cursor, 0, start); page_begins_before(cursor, page, end); page++) {
        int64_t first_row = chunks[TFS_DELTA_ROW].pages[page].min.integer;
        if (bytes > REACH_BYTES && first_row > start)
            return (uint32_t)first_row;
        bytes += chunks[TFS_DELTA_CELLS].pages[page].csv_bytes;
    }
    return end;
}

static size_t position_from(const int64_t *rows, size_t low, size_t high, uint32_t start)
{
    while (low < high && rows[low] < start) {
        size_t middle = (low + high) / 2;
        if (rows[middle] < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int take_change(struct tfs_delta_cursor *cursor, const struct tfs_batch *page,
                       struct tfs_error *error)
{
    size_t at = cursor->position++;
    uint64_t version = (uint64_t)page->vectors[TFS_DELTA_VERSION].integers[at];
    int64_t kind = page->vectors[TFS_DELTA_KIND].integers[at];
    if (kind < TFS_CHANGE_INSERT || kind > TFS_CHANGE_DELETE)
        return tfs_page_mismatch(cursor->part->block, error);
    cursor->change = (struct tfs_change){
        .row = (uint32_t)page->vectors[TFS_DELTA_ROW].integers[at],
        .kind = (enum tfs_change_kind)kind,
        .version = version == TFS_VERSION_OF_FILE ? cursor->part->deltas.min_version : version,
        .cells = page->vectors[TFS_DELTA_CELLS].bytes[at],
    };
    return 0;
}

int tfs_delta_next(struct tfs_delta_cursor *cursor, uint32_t start, uint32_t end,
                   const struct tfs_change **change, struct tfs_error *error)
{
    *change = NULL;
    for (;; go_to_page(cursor, cursor->page + 1)) {
        if (cursor->entry == NULL) {
            cursor->page = page_from(cursor, cursor->page, start);
            if (!page_begins_before(cursor, cursor->page, end))
                return 0;
            struct tfs_column columns[TFS_DELTA_COLUMNS];
            tfs_delta_columns(columns, TFS_COMPRESSION_NONE);
            TFS_TRY(tfs_page_get(cursor->cfile.cache, TFS_CACHE_DELTA_PAGE, cursor->part->block,
                                 cursor->page, columns, TFS_DELTA_COLUMNS, &cursor->entry, error));
        }
        const struct tfs_batch *page = tfs_cache_data(cursor->entry);
        const int64_t *rows = page->vectors[TFS_DELTA_ROW].integers;
        cursor->position = position_from(rows, cursor->position, page->rows, start);
        if (cursor->position == page->rows)
            continue;
        if (rows[cursor->position] >= end)
            return 0;
        TFS_TRY(take_change(cursor, page, error));
        *change = &cursor->change;
        return 0;
    }
}

int tfs_delta_cursors_add(tfs_delta_cursors *cursors, struct tfs_cache *cache,
                          const struct tfs_part *part, struct tfs_error *error)
{
    TFS_TRY(TFS_RESERVE(cursors, 1, error));
    return tfs_delta_cursor_open(cache, part, &cursors->items[cursors->count++], error);
}

int tfs_delta_cursors_add_all(tfs_delta_cursors *cursors, struct tfs_cache *cache,
                              const tfs_parts *parts, struct tfs_error *error)
{
    for (size_t i = 0; i < parts->count; i++)
        TFS_TRY(tfs_delta_cursors_add(cursors, cache, &parts->items[i], error));
    return 0;
}

uint32_t tfs_delta_cursors_reach(const tfs_delta_cursors *cursors, uint32_t start, uint32_t end)
{
    for (size_t i = 0; i < cursors->count; i++)
        end = reach(&cursors->items[i], start, end);
    return end;
}

void tfs_delta_cursors_close(tfs_delta_cursors *cursors)
{
    for (size_t i = 0; i < cursors->count; i++)
        tfs_delta_cursor_close(&cursors->items[i]);
    free(cursors->items);
    *cursors = (tfs_delta_cursors){0};
}

#include "engine/store/probe.h"

#include "engine/delta/deltamem.h"
#include "engine/rowset/page.h"
#include "engine/rowset/reader.h"

void tfs_probe_close(struct tfs_probe *probe)
{
    for (size_t i = 0; i < TFS_PROBE_INDEXES; i++)
        tfs_index_close(&probe->indexes[i]);
}

static int index_of(struct tfs_probe *probe, const struct tfs_rowset *rowset,
                    struct tfs_index **out, struct tfs_error *error)
{
    struct tfs_index *index = *out = &probe->indexes[rowset->id % TFS_PROBE_INDEXES];
    if (index->rowset == rowset)
        return 0;
    tfs_index_close(index);
    const struct tfs_layout *layout = probe->layout;
    int code = tfs_index_open(layout->runtime->cache, layout->schema, rowset, index, error);
    if (code != 0)
        tfs_index_close(index);
    return code;
}

static const struct tfs_revision *unflushed(const struct tfs_probe *probe, size_t generation,
                                            const struct tfs_rowset *rowset, uint32_t row)
{
    struct tfs_delta_key key = tfs_delta_key(rowset->id, row);
    return tfs_memstore_get(probe->layout->deltas[generation], tfs_delta_key_slice(&key));
}

/* What one redo file says of a row: whether it is deleted, and the last value of one column. */
static int read_redo(const struct tfs_probe *probe, const struct tfs_part *part, uint32_t row,
                     const struct tfs_column *column, bool *deleted, struct tfs_datum *datum,
                     struct tfs_error *error)
{
    struct tfs_delta_cursor cursor;
    const struct tfs_change *change;
    int code = tfs_delta_cursor_open(probe->layout->runtime->cache, part, &cursor, error);
    while (code == 0 && (code = tfs_delta_next(&cursor, row, row + 1, &change, error)) == 0 &&
           change != NULL) {
        *deleted |= change->kind == TFS_CHANGE_DELETE;
        if (datum == NULL)
            continue;
        struct tfs_datum changed = tfs_cells_find(change->cells, column);
        if (changed.state != TFS_ABSENT)
            *datum = changed;
    }
    tfs_delta_cursor_close(&cursor);
    return code;
}

/* A delete is a row's last change: a key that comes back goes to the MemRowSet or a new rowset. */
static int is_deleted(const struct tfs_probe *probe, const struct tfs_rowset *rowset, uint32_t row,
                      bool *deleted, struct tfs_error *error)
{
    *deleted = false;
    for (size_t generation = TFS_GENERATIONS; generation-- > 0;) {
        const struct tfs_revision *newest = unflushed(probe, generation, rowset, row);
        if (newest != NULL) {
            *deleted = !tfs_revision_live(newest);
            return 0;
        }
    }
    const tfs_parts *redo = &rowset->parts[TFS_PART_REDO];
    for (size_t i = 0; i < redo->count && !*deleted; i++) {
        if (tfs_delta_matters(&redo->items[i], TFS_PART_REDO, TFS_LATEST, 0))
            TFS_TRY(read_redo(probe, &redo->items[i], row, NULL, deleted, NULL, error));
    }
    return 0;
}

struct search {
    struct tfs_probe *probe;
    struct tfs_slice key;
    struct tfs_location *location;
};

static int search_rowset(void *context, size_t position, struct tfs_error *error)
{
    struct search *search = context;
    const struct tfs_rowset *rowset = search->probe->layout->rowsets.items[position];
    if (search->location->rowset != NULL || rowset->retired != TFS_LATEST ||
        rowset == search->probe->ignored ||
        !tfs_keys_share_store(search->probe->layout->schema, rowset->min_key, search->key))
        return 0;
    struct tfs_index *index;
    uint32_t row = 0;
    bool found;
    bool deleted = false;
    TFS_TRY(index_of(search->probe, rowset, &index, error));
    TFS_TRY(tfs_index_find(index, search->key, &row, &found, error));
    if (found)
        TFS_TRY(is_deleted(search->probe, rowset, row, &deleted, error));
    if (found && !deleted)
        *search->location = (struct tfs_location){.rowset = rowset, .row = row};
    return 0;
}

int tfs_probe_find(struct tfs_probe *probe, struct tfs_slice key, struct tfs_location *location,
                   struct tfs_error *error)
{
    *location = (struct tfs_location){0};
    for (size_t generation = TFS_GENERATIONS; generation-- > 0;) {
        struct tfs_memstore *rows = probe->layout->rows[generation];
        const struct tfs_revision *newest = tfs_memstore_get(rows, key);
        if (tfs_revision_live(newest)) {
            *location = (struct tfs_location){.memrowset = rows, .revision = newest};
            return 0;
        }
    }
    struct search search = {probe, key, location};
    return tfs_layout_overlapping(probe->layout, key, key, search_rowset, &search, error);
}

static int pick_retyped(const struct tfs_index *index, const struct tfs_column *column, size_t page,
                        uint32_t row, struct tfs_datum *datum, struct tfs_error *error)
{
    uint8_t state = TFS_SET;
    union tfs_value value;
    struct tfs_vector vector = {.type = column->type, .states = &state, .values = &value};
    struct tfs_cfile cfile = {0};
    struct tfs_arena arena = {0};
    int code = tfs_base_open_column(index, column, &cfile, error);
    cfile.keeps_pages = true;
    if (code == 0)
        code = tfs_base_pick(index, column, &cfile, page, &row, 1, &vector, &arena, error);
    if (code == 0)
        *datum = tfs_vector_get(&vector, 0);
    tfs_cfile_close(&cfile);
    tfs_arena_destroy(&arena);
    return code;
}

static int read_base(struct tfs_probe *probe, const struct tfs_location *location,
                     const struct tfs_column *column, struct tfs_datum *datum,
                     struct tfs_error *error)
{
    const struct tfs_part *part = tfs_rowset_base(location->rowset, column->id);
    if (part == NULL)
        return 0;
    struct tfs_index *index;
    struct tfs_cache_entry *entry;
    TFS_TRY(index_of(probe, location->rowset, &index, error));
    size_t page = tfs_index_page_of(index, location->row);
    uint32_t row = location->row - tfs_index_first_row(index, page);
    if (column->typing_count > 0)
        return pick_retyped(index, column, page, row, datum, error);
    TFS_TRY(tfs_page_get(index->cache, TFS_CACHE_VALUE_PAGE, part->block, page, column, 1, &entry,
                         error));
    const struct tfs_batch *values = tfs_cache_data(entry);
    bool inside = row < values->rows;
    if (inside)
        *datum = tfs_vector_get(&values->vectors[0], row);
    tfs_cache_release(entry);
    return inside ? 0 : tfs_page_mismatch(part->block, error);
}

static int read_disk_row(struct tfs_probe *probe, const struct tfs_location *location,
                         const struct tfs_column *column, struct tfs_datum *datum,
                         struct tfs_error *error)
{
    for (size_t generation = TFS_GENERATIONS; generation-- > 0 && datum->state == TFS_ABSENT;) {
        const struct tfs_revision *newest =
            unflushed(probe, generation, location->rowset, location->row);
        if (newest != NULL)
            *datum = tfs_cells_find(newest->cells, column);
    }
    const tfs_parts *redo = &location->rowset->parts[TFS_PART_REDO];
    for (size_t i = redo->count; i-- > 0 && datum->state == TFS_ABSENT;) {
        bool deleted = false;
        if ((redo->items[i].deltas.column_mask & tfs_column_bit(column->id)) != 0)
            TFS_TRY(
                read_redo(probe, &redo->items[i], location->row, column, &deleted, datum, error));
    }
    return datum->state == TFS_ABSENT ? read_base(probe, location, column, datum, error) : 0;
}

int tfs_probe_number(struct tfs_probe *probe, const struct tfs_location *location,
                     const struct tfs_column *column, struct tfs_datum *datum,
                     struct tfs_error *error)
{
    *datum = (struct tfs_datum){.state = TFS_ABSENT};
    if (location->memrowset != NULL)
        *datum = tfs_cells_find(location->revision->cells, column);
    else
        TFS_TRY(read_disk_row(probe, location, column, datum, error));
    if (datum->state == TFS_ABSENT)
        *datum = column->backfill;
    return 0;
}

/* Cuts a scan at page boundaries, and sizes pages from their stored widths. */
#include "column/family_choice.h"
#include "column/past.h"
#include "column/prune.h"
#include "column/text.h"
#include "column/wide.h"
#include "engine/delta/file.h"
#include "engine/rowset/breadth.h"
#include "engine/rowset/reader.h"
#include "engine/scan/resize.h"
#include "engine/scan/scan.h"

#include <ctype.h>
#include <stdlib.h>

#define MEASURED_SEGMENT_BYTES (768 * TFS_KIB)
/* For each rowset that overlaps there, as a cut decodes a page of each twice. */
enum {
    UNMEASURED_SEGMENT_PAGES = 8,
    FILTERED_SEGMENT_PAGES = 32
};

struct page {
    struct tfs_slice first_key;
    struct tfs_slice next_key; /* of the rowset's next page; empty for its last */
    const struct tfs_rowset *rowset;
    size_t number; /* in the rowset */
    uint32_t start, end;
    uint64_t csv_bytes;
    bool has_widths;
    bool changed;
    bool may_look_like_header; /* such a row is quoted, which no stored width allows for */
};

struct planner {
    const struct tfs_layout *layout;
    const struct tfs_schema *schema; /* the reader's */
    const struct tfs_scan_spec *spec;
    struct tfs_projection projection;
    struct tfs_family_choice families;
    struct tfs_arena *arena;
    TFS_LIST(struct page) pages;
    TFS_LIST(struct tfs_segment) segments;
    bool *long_rows; /* for each rowset of the layout */
    bool resizes;    /* changed pages are measured too */
    size_t pages_in_segment;
    struct tfs_slice upper; /* of the range whose rowsets are being counted */
    size_t depth;
    bool meets_long_rows;
};

static bool may_hold_name(const struct tfs_column *column, bool name_is_value,
                          const struct tfs_cfile_page *page)
{
    if (!name_is_value || page->nulls == page->rows)
        return false;
    if (column->type.kind != TFS_TEXT || !page->has_bounds)
        return true;
    struct tfs_slice name = tfs_slice_of(column->name);
    return tfs_slice_compare(page->min.bytes, name) <= 0 &&
           tfs_slice_compare(name, page->max.bytes) <= 0;
}

/* Where all columns are text or binary, a row is quoted too if it has their names in any order and
 * letter case, or after spaces. Returns false for other columns, and marks the bytes that may begin
 * a name. */
static bool mark_initials(const struct tfs_projection *projection, bool *initials)
{
    initials[' '] = initials['\t'] = true;
    for (size_t i = 0; i < projection->count; i++) {
        uint8_t initial = (uint8_t)projection->columns[i].name[0];
        if (tfs_type_storage(projection->columns[i].type) != TFS_STORE_BYTES)
            return false;
        initials[tolower(initial)] = initials[toupper(initial)] = true;
    }
    return true;
}

static bool may_hold_any_name(const struct tfs_column *column, const bool *initials,
                              const struct tfs_cfile_page *page)
{
    if (column->type.kind != TFS_TEXT || !page->has_bounds)
        return page->nulls < page->rows;
    size_t least = page->min.bytes.size == 0 ? 0 : (uint8_t)page->min.bytes.data[0];
    size_t most = page->max.bytes.size == 0 ? 0 : (uint8_t)page->max.bytes.data[0];
    return least <= most && memchr(initials + least, true, most - least + 1) != NULL;
}

static int add_widths(struct planner *planner, const struct tfs_index *index,
                      const struct tfs_column *column, const bool *initials, struct page *pages,
                      struct tfs_error *error)
{
    union tfs_value value;
    int parsed =
        tfs_value_parse(column->type, tfs_slice_of(column->name), planner->arena, &value, error);
    struct tfs_cfile cfile = {0};
    int code = tfs_base_open_column(index, column, &cfile, error);
    for (size_t i = 0; code == 0 && i < index->page_count; i++) {
        if (cfile.index == NULL || !tfs_base_has_type(&cfile, column)) {
            pages[i].has_widths = false;
            continue;
        }
        const struct tfs_cfile_page *stored = &cfile.index->chunks[0].pages[i];
        pages[i].csv_bytes += stored->csv_bytes + stored->rows;
        pages[i].may_look_like_header &= initials != NULL
                                             ? may_hold_any_name(column, initials, stored)
                                             : may_hold_name(column, parsed != EINVAL, stored);
    }
    tfs_cfile_close(&cfile);
    return code;
}

static int mark_delta_files(const struct planner *planner, const struct tfs_index *index,
                            enum tfs_part_kind kind, struct page *pages, struct tfs_error *error)
{
    const tfs_parts *files = &index->rowset->parts[kind];
    int code = 0;
    for (size_t file = 0; code == 0 && file < files->count; file++) {
        if (!tfs_delta_matters(&files->items[file], kind, planner->spec->version,
                               planner->projection.mask))
            continue;
        struct tfs_delta_cursor cursor;
        code = tfs_delta_cursor_open(index->cache, &files->items[file], &cursor, error);
        for (size_t i = 0; code == 0 && i < index->page_count; i++)
            pages[i].changed |= tfs_delta_may_touch(&cursor, pages[i].start, pages[i].end);
        tfs_delta_cursor_close(&cursor);
    }
    return code;
}

static int add_pages(struct planner *planner, const struct tfs_index *index,
                     struct tfs_error *error)
{
    TFS_TRY(TFS_RESERVE(&planner->pages, index->page_count, error));
    struct page *pages = &planner->pages.items[planner->pages.count];
    bool uses_widths = planner->spec->since == 0 && planner->spec->filter.count == 0 &&
                       planner->schema == planner->layout->schema &&
                       !tfs_schema_is_wide(planner->schema);
    planner->pages.count += index->page_count;
    for (size_t i = 0; i < index->page_count; i++) {
        pages[i] = (struct page){
            .first_key = index->first_keys[i],
            .rowset = index->rowset,
            .number = i,
            .start = tfs_index_first_row(index, i),
            .end = tfs_index_first_row(index, i + 1),
            .has_widths = uses_widths,
            .may_look_like_header = true,
        };
        if (tfs_schema_is_wide(planner->schema))
            pages[i].first_key = tfs_wide_key_row(pages[i].first_key);
        if (!tfs_arena_keep(planner->arena, &pages[i].first_key))
            return tfs_no_memory(error);
        if (i > 0)
            pages[i - 1].next_key = pages[i].first_key;
        pages[i].changed = uses_widths && tfs_layout_has_deltamem(planner->layout, index->rowset,
                                                                  pages[i].start, pages[i].end, 0);
    }
    if (!uses_widths)
        return 0;
    bool initials[UINT8_MAX + 1] = {0};
    bool only_text = mark_initials(&planner->projection, initials);
    for (size_t i = 0; i < planner->projection.count; i++)
        TFS_TRY(add_widths(planner, index, &planner->projection.columns[i],
                           only_text ? initials : NULL, pages, error));
    TFS_TRY(mark_delta_files(planner, index, TFS_PART_UNDO, pages, error));
    return mark_delta_files(planner, index, TFS_PART_REDO, pages, error);
}

/* Where no width has been looked up, it misses those that compress well. */
static bool has_long_rows(const struct tfs_rowset *rowset, const struct page *pages, size_t count)
{
    bool found =
        tfs_rowset_has_long_change(rowset) || tfs_rowset_bytes(rowset) > count * TFS_LONG_ROW_BYTES;
    for (size_t i = 0; i < count; i++)
        found |= pages[i].csv_bytes > TFS_LONG_ROW_BYTES;
    return found;
}

static int add_rowset(void *context, size_t position, struct tfs_error *error)
{
    struct planner *planner = context;
    const struct tfs_layout *layout = planner->layout;
    const struct tfs_rowset *rowset = layout->rowsets.items[position];
    if (!tfs_rowset_visible(rowset, planner->spec->version) ||
        !tfs_family_chosen(&planner->families, rowset->min_key))
        return 0;
    struct tfs_index index;
    int code = tfs_index_open(layout->runtime->cache, layout->schema, rowset, &index, error);
    if (code == 0)
        code = add_pages(planner, &index, error);
    if (code == 0)
        planner->long_rows[position] =
            has_long_rows(rowset, planner->pages.items + planner->pages.count - index.page_count,
                          index.page_count);
    tfs_index_close(&index);
    return code;
}

static int count_rowset(void *context, size_t position, struct tfs_error *error)
{
    (void)error;
    struct planner *planner = context;
    const struct tfs_rowset *rowset = planner->layout->rowsets.items[position];
    planner->depth += tfs_rowset_visible(rowset, planner->spec->version) &&
                      tfs_family_chosen(&planner->families, rowset->min_key) &&
                      !tfs_slice_equal(rowset->min_key, planner->upper);
    planner->meets_long_rows |= planner->long_rows[position];
    return 0;
}

static bool rows_in_memory(const struct tfs_layout *layout, struct tfs_key_range range)
{
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++) {
        struct tfs_memcursor cursor = {.store = layout->rows[generation], .range = range};
        if (tfs_memcursor_next(&cursor) != NULL)
            return true;
    }
    return false;
}

static bool below(struct tfs_slice key, struct tfs_slice upper)
{
    return upper.size == 0 || tfs_slice_compare(key, upper) < 0;
}

static bool range_holds_page(struct tfs_key_range range, const struct page *page)
{
    if (tfs_slice_compare(range.lower, page->first_key) > 0)
        return false;
    return page->next_key.size > 0 ? tfs_slice_equal(page->next_key, range.upper)
                                   : below(page->rowset->max_key, range.upper);
}

static int measure_page(const struct planner *planner, const struct page *page,
                        struct tfs_segment *segment, struct tfs_error *error)
{
    if (page->changed && (!planner->resizes || segment->long_rows))
        return 0;
    struct tfs_segment sized = {.range = segment->range,
                                .measured = true,
                                .long_rows = segment->long_rows,
                                .rows = page->end - page->start,
                                .csv_bytes = page->csv_bytes};
    struct tfs_read read = {.layout = planner->layout,
                            .version = planner->spec->version,
                            .projection = planner->projection};
    if (page->changed)
        TFS_TRY(tfs_resize_page(&read, page->rowset, page->number, &sized, error));
    if (sized.measured)
        *segment = sized;
    return 0;
}

/* `page` is the last one that begins in or before the range, or NULL. */
static int add_segment(struct planner *planner, struct tfs_key_range range, const struct page *page,
                       struct tfs_error *error)
{
    planner->upper = range.upper;
    planner->depth = 0;
    planner->meets_long_rows = false;
    TFS_TRY(tfs_layout_overlapping(planner->layout, range.lower, range.upper, count_rowset, planner,
                                   error));
    struct tfs_segment segment = {.range = range, .long_rows = planner->meets_long_rows};
    if (page != NULL && page->has_widths && !page->may_look_like_header && planner->depth == 1 &&
        range_holds_page(range, page) && !rows_in_memory(planner->layout, range))
        TFS_TRY(measure_page(planner, page, &segment, error));

    size_t count = planner->segments.count;
    struct tfs_segment *last = count > 0 ? &planner->segments.items[count - 1] : NULL;
    size_t pages =
        planner->spec->filter.count > 0 ? FILTERED_SEGMENT_PAGES : UNMEASURED_SEGMENT_PAGES;
    bool joins = last != NULL && last->measured == segment.measured &&
                 (last->measured ? last->csv_bytes < MEASURED_SEGMENT_BYTES
                                 : planner->pages_in_segment < pages * planner->depth);
    planner->pages_in_segment = joins ? planner->pages_in_segment + 1 : 1;
    if (!joins)
        return TFS_PUSH(&planner->segments, segment, error);
    last->range.upper = range.upper;
    last->long_rows |= segment.long_rows;
    last->rows += segment.rows;
    last->csv_bytes += segment.csv_bytes;
    return 0;
}

static int compare_pages(const void *a, const void *b)
{
    return tfs_slice_compare(((const struct page *)a)->first_key,
                             ((const struct page *)b)->first_key);
}

static size_t count_pages_starting_in(const struct planner *planner, struct tfs_key_range range)
{
    size_t count = 0;
    for (size_t i = 0; i < planner->pages.count; i++)
        count += tfs_key_range_has(range, planner->pages.items[i].first_key);
    return count;
}

static int plan(struct planner *planner, struct tfs_error *error)
{
    const struct tfs_scan_spec *spec = planner->spec;
    struct tfs_key_range rest = tfs_key_range_within(spec->range, planner->layout->range);
    if (!tfs_arena_keep(planner->arena, &rest.lower) ||
        !tfs_arena_keep(planner->arena, &rest.upper))
        return tfs_no_memory(error);
    planner->long_rows = TFS_ARENA_NEW(planner->arena, bool, planner->layout->rowsets.count + 1);
    if (planner->long_rows == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_filter_check(spec->filter, planner->schema, error));
    tfs_families_choose(tfs_schema_at(planner->layout->schema, spec->version), spec->cells.families,
                        spec->filter, &planner->families);
    TFS_TRY(tfs_prune_keys(spec->filter, planner->schema, planner->arena, &rest, error));
    TFS_TRY(tfs_projection_make(planner->schema, spec->column_ids, spec->column_count,
                                planner->arena, &planner->projection, error));
    TFS_TRY(tfs_layout_overlapping(planner->layout, rest.lower, rest.upper, add_rowset, planner,
                                   error));
    if (planner->pages.count > 0)
        qsort(planner->pages.items, planner->pages.count, sizeof(struct page), compare_pages);
    planner->resizes = count_pages_starting_in(planner, rest) <= UNMEASURED_SEGMENT_PAGES;

    const struct page *open = NULL;
    for (size_t i = 0; i < planner->pages.count; i++) {
        const struct page *page = &planner->pages.items[i];
        if (!below(page->first_key, rest.upper))
            break;
        if (open != NULL && tfs_slice_compare(page->first_key, rest.lower) > 0) {
            TFS_TRY(add_segment(planner, (struct tfs_key_range){rest.lower, page->first_key}, open,
                                error));
            rest.lower = page->first_key;
        }
        open = page;
    }
    return add_segment(planner, rest, open, error);
}

int tfs_scan_plan(const struct tfs_layout *layout, const struct tfs_scan_spec *spec,
                  struct tfs_arena *arena, struct tfs_segment **segments, size_t *count,
                  struct tfs_error *error)
{
    struct planner planner = {.layout = layout, .spec = spec, .arena = arena};
    TFS_TRY(tfs_layout_schema_for(layout, spec->schema_version, &planner.schema, error));
    int code = plan(&planner, error);
    tfs_schema_release(planner.schema);
    *count = planner.segments.count;
    *segments = TFS_ARENA_NEW(arena, struct tfs_segment, *count);
    if (code == 0 && *segments == NULL)
        code = tfs_no_memory(error);
    for (size_t i = 0; code == 0 && i < *count; i++)
        (*segments)[i] = planner.segments.items[i];
    free(planner.segments.items);
    free(planner.pages.items);
    return code;
}

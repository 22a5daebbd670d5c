/* Rows from another process. */
#include "cluster/client/held.h"
#include "cluster/client/remap.h"

#include <stdlib.h>

struct page_source {
    struct tfs_source source;
    struct tfs_page_origin origin;
    struct tfs_arena arena;
    struct tfs_scan_spec spec; /* in the arena */

    struct tfs_buffer lower; /* where the next page begins */
    uint64_t rows;           /* since the last seek */
    bool wants_page, ended;
    struct tfs_buffer reply;
    struct tfs_cursor page;
    struct tfs_batch *batch;
};

static int go_on_from(struct page_source *pages, struct tfs_slice key, struct tfs_error *error)
{
    pages->lower.size = 0;
    tfs_buffer_put(&pages->lower, key.data, key.size);
    pages->wants_page = true;
    pages->ended = false;
    return tfs_buffer_check(&pages->lower, error);
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    struct page_source *pages = TFS_CONTAINER(source, struct page_source, source);
    struct tfs_key_range range = pages->spec.range;
    pages->rows = 0;
    TFS_TRY(go_on_from(pages, tfs_slice_compare(key, range.lower) > 0 ? key : range.lower, error));
    pages->ended = range.upper.size > 0 && tfs_slice_compare(key, range.upper) >= 0;
    return 0;
}

static int fetch(struct page_source *pages, struct tfs_error *error)
{
    struct tfs_scan_spec spec = pages->spec;
    spec.range.lower = tfs_buffer_slice(&pages->lower);
    if (spec.limit != 0)
        spec.limit -= pages->rows;
    struct tfs_question question = {.operation = TFS_READ_SCAN, .spec = &spec};
    TFS_TRY(pages->origin.ask(&pages->origin, &question, &pages->reply, &pages->page, error));
    pages->wants_page = false;
    return 0;
}

static int next(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error)
{
    struct page_source *pages = TFS_CONTAINER(source, struct page_source, source);
    tfs_batch_destroy(pages->batch);
    pages->batch = NULL;
    while (pages->batch == NULL && !pages->ended) {
        if (pages->wants_page)
            TFS_TRY(fetch(pages, error));
        uint8_t mark = tfs_cursor_u8(&pages->page);
        if (mark == TFS_PAGE_BATCH)
            TFS_TRY(tfs_page_batch_decode(&pages->page, &pages->spec, &pages->batch, error));
        else if (mark == TFS_PAGE_MORE)
            TFS_TRY(go_on_from(pages, tfs_cursor_slice(&pages->page), error));
        pages->page.failed |= mark > TFS_PAGE_MORE;
        TFS_TRY(tfs_cursor_check(&pages->page, "a page of rows", error));
        pages->ended = mark == TFS_PAGE_END;
        if (pages->ended && pages->origin.sequel.size > 0)
            TFS_TRY(go_on_from(pages, pages->origin.sequel, error));
    }
    pages->rows += pages->batch != NULL ? pages->batch->rows : 0;
    pages->ended |= pages->spec.limit != 0 && pages->rows >= pages->spec.limit;
    *batch = pages->batch;
    return 0;
}

static void destroy(struct tfs_source *source)
{
    struct page_source *pages = TFS_CONTAINER(source, struct page_source, source);
    tfs_batch_destroy(pages->batch);
    tfs_buffer_destroy(&pages->reply);
    tfs_buffer_destroy(&pages->lower);
    tfs_arena_destroy(&pages->arena);
    free(pages);
}

static int start(struct page_source *pages, const struct tfs_scan_spec *spec,
                 struct tfs_error *error)
{
    tfs_scan_spec_encode(&pages->reply, spec);
    TFS_TRY(tfs_buffer_check(&pages->reply, error));
    struct tfs_cursor copy = tfs_cursor_of(tfs_buffer_slice(&pages->reply));
    TFS_TRY(tfs_scan_spec_decode(&copy, &pages->arena, &pages->spec, error));
    return go_on_from(pages, spec->range.lower, error);
}

int tfs_page_source_create(struct tfs_page_origin origin, const struct tfs_scan_spec *spec,
                           struct tfs_source **out, struct tfs_error *error)
{
    struct page_source *pages = malloc(sizeof *pages);
    if (pages == NULL)
        return tfs_no_memory(error);
    *pages = (struct page_source){.source = {seek, next, destroy}, .origin = origin};
    int code = start(pages, spec, error);
    if (code == 0)
        *out = &pages->source;
    else
        destroy(&pages->source);
    return code;
}

struct row_read {
    const struct tfs_scan_spec *spec;
    struct tfs_batch *row;
    uint64_t version;
};

static int take_row(void *context, size_t index, struct tfs_cursor *answer, struct tfs_error *error)
{
    struct row_read *read = context;
    (void)index;
    read->version = tfs_cursor_varint(answer);
    if (tfs_cursor_u8(answer) != TFS_PAGE_BATCH)
        return 0;
    return tfs_page_batch_decode(answer, read->spec, &read->row, error);
}

static int read_row(struct tfs_client *client, const struct tfs_table *table,
                    const struct tfs_scan_spec *spec, struct tfs_batch **out, uint64_t *version,
                    struct tfs_error *error)
{
    struct tfs_scan_spec latest = *spec;
    latest.since = 0;
    latest.schema_version = table->schema->version;
    struct row_read read = {.spec = &latest};
    size_t index = table->tablet_count == 1 ? 0 : tfs_table_tablet_of(table, spec->range.lower);
    struct tfs_poll poll = {
        .client = client,
        .question = {.operation = TFS_READ_ROW,
                     .flags = client->follower_reads ? 0 : TFS_READ_LEADER | TFS_READ_DECIDED,
                     .spec = &latest},
        .subjects =
            &(struct tfs_subject){table->tablet_ids[index], .epoch = table->spans[index].epoch},
        .count = 1,
        .take = take_row,
        .context = &read};
    TFS_TRY(tfs_poll_all(&poll, error));
    *out = read.row;
    *version = read.version;
    return 0;
}

int tfs_client_read_row(struct tfs_client *client, const struct tfs_table *table,
                        const struct tfs_scan_spec *spec, struct tfs_batch **out, uint64_t *version,
                        struct tfs_error *error)
{
    const struct tfs_table *map = tfs_table_retain(table);
    int code = 0;
    while (code == 0 && (code = read_row(client, map, spec, out, version, error)) == TFS_SPLIT)
        code = tfs_client_remap(client, &map, 0, error);
    tfs_table_release(map);
    return code;
}

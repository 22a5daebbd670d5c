#include "cluster/master/heartbeat.h"

#include <stdlib.h>

static int by_group(const void *a, const void *b)
{
    return TFS_ORDER(((const struct tfs_report *)a)->group_id,
                     ((const struct tfs_report *)b)->group_id);
}

void tfs_reports_sort(tfs_reports *reports)
{
    if (reports->count > 0)
        qsort(reports->items, reports->count, sizeof *reports->items, by_group);
}

const struct tfs_report *tfs_reports_find(const tfs_reports *reports, uint64_t group_id)
{
    struct tfs_report key = {.group_id = group_id};
    return reports->count == 0
               ? NULL
               : bsearch(&key, reports->items, reports->count, sizeof key, by_group);
}

/* Goes through two lists together. */
struct pair {
    size_t first_at, second_at;
    const struct tfs_report *first, *second; /* of one group; either may be NULL */
};

static bool next_pair(const tfs_reports *first, const tfs_reports *second, struct pair *pair)
{
    const struct tfs_report *a =
        pair->first_at < first->count ? &first->items[pair->first_at] : NULL;
    const struct tfs_report *b =
        pair->second_at < second->count ? &second->items[pair->second_at] : NULL;
    int order = a != NULL && b != NULL ? by_group(a, b) : 0;
    pair->first = order <= 0 ? a : NULL;
    pair->second = order >= 0 ? b : NULL;
    pair->first_at += pair->first != NULL;
    pair->second_at += pair->second != NULL;
    return pair->first != NULL || pair->second != NULL;
}

static bool are_alike(const struct tfs_report *a, const struct tfs_report *b)
{
    return a->state == b->state && a->term == b->term && a->generation == b->generation &&
           a->rows == b->rows && a->bytes == b->bytes;
}

int tfs_reports_diff(const tfs_reports *before, const tfs_reports *after, tfs_reports *changes,
                     struct tfs_error *error)
{
    for (struct pair pair = {0}; next_pair(before, after, &pair);) {
        if (pair.second == NULL)
            TFS_TRY(
                TFS_PUSH(changes, (struct tfs_report){.group_id = pair.first->group_id}, error));
        else if (pair.first == NULL || !are_alike(pair.first, pair.second))
            TFS_TRY(TFS_PUSH(changes, *pair.second, error));
    }
    return 0;
}

int tfs_reports_patch(tfs_reports *reports, const tfs_reports *changes, struct tfs_error *error)
{
    if (changes->count == 0)
        return 0;
    tfs_reports merged = {0};
    TFS_TRY(TFS_RESERVE(&merged, reports->count + changes->count, error));
    for (struct pair pair = {0}; next_pair(reports, changes, &pair);) {
        const struct tfs_report *newest = pair.second != NULL ? pair.second : pair.first;
        if (newest->state != TFS_REPLICA_GONE)
            merged.items[merged.count++] = *newest;
    }
    free(reports->items);
    *reports = merged;
    return 0;
}

void tfs_heartbeat_encode(struct tfs_buffer *out, const struct tfs_heartbeat *heartbeat)
{
    tfs_buffer_put_varint(out, heartbeat->server.id);
    tfs_buffer_put_slice(out, tfs_slice_of(heartbeat->server.address));
    tfs_buffer_put_u8(out, heartbeat->server.may_be_master);
    tfs_buffer_put_varint(out, heartbeat->space.total_bytes);
    tfs_buffer_put_varint(out, heartbeat->space.free_bytes);
    tfs_buffer_put_u8(out, heartbeat->full);
    tfs_buffer_put_u64(out, heartbeat->serial);
    tfs_buffer_put_u64(out, heartbeat->base);
    tfs_buffer_put_varint(out, heartbeat->revision);
    tfs_buffer_put_varint(out, heartbeat->changes.count);
    for (size_t i = 0; i < heartbeat->changes.count; i++) {
        const struct tfs_report *report = &heartbeat->changes.items[i];
        tfs_buffer_put_varint(out, report->group_id);
        tfs_buffer_put_u8(out, report->state);
        tfs_buffer_put_varint(out, report->term);
        tfs_buffer_put_varint(out, report->generation);
        tfs_buffer_put_varint(out, report->rows);
        tfs_buffer_put_varint(out, report->bytes);
    }
}

int tfs_heartbeat_decode(struct tfs_cursor *cursor, struct tfs_heartbeat *heartbeat,
                         struct tfs_error *error)
{
    *heartbeat = (struct tfs_heartbeat){.server.id = tfs_cursor_varint(cursor)};
    cursor->failed |= heartbeat->server.id == 0;
    tfs_address_decode(cursor, heartbeat->server.address);
    heartbeat->server.may_be_master = tfs_cursor_u8(cursor) != 0;
    heartbeat->space.total_bytes = tfs_cursor_varint(cursor);
    heartbeat->space.free_bytes = tfs_cursor_varint(cursor);
    heartbeat->full = tfs_cursor_u8(cursor) != 0;
    heartbeat->serial = tfs_cursor_u64(cursor);
    heartbeat->base = tfs_cursor_u64(cursor);
    heartbeat->revision = tfs_cursor_varint(cursor);
    uint64_t last_id = 0;
    for (size_t left = tfs_cursor_count(cursor); left > 0 && !cursor->failed; left--) {
        struct tfs_report report = {.group_id = tfs_cursor_varint(cursor)};
        report.state = tfs_cursor_u8(cursor);
        report.term = tfs_cursor_varint(cursor);
        report.generation = tfs_cursor_varint(cursor);
        report.rows = tfs_cursor_varint(cursor);
        report.bytes = tfs_cursor_varint(cursor);
        cursor->failed |= report.group_id <= last_id || report.state > TFS_REPLICA_DAMAGED;
        last_id = report.group_id;
        TFS_TRY(TFS_PUSH(&heartbeat->changes, report, error));
    }
    return tfs_cursor_check(cursor, "a heartbeat", error);
}

#include "engine/tablet/history.h"

#include <assert.h>
#include <utlist.h>

static void add_mark(struct tfs_history *history, int64_t length_us, uint64_t version,
                     int64_t now_us)
{
    size_t count = history->mark_count;
    if (version <= (count == 0 ? history->oldest : history->marks[count - 1].version))
        return;
    if (count == TFS_COUNT(history->marks) ||
        (count > 0 && now_us - history->marks[count - 1].time_us < length_us / TFS_HISTORY_MARKS))
        return;
    history->marks[count].version = version;
    history->marks[count].time_us = now_us;
    history->mark_count++;
}

void tfs_history_advance(struct tfs_history *history, int64_t length_us, uint64_t newest_version,
                         int64_t now_us)
{
    add_mark(history, length_us, newest_version, now_us);
    size_t expired = 0;
    while (expired < history->mark_count && now_us - history->marks[expired].time_us >= length_us)
        history->oldest = history->marks[expired++].version;
    history->mark_count -= expired;
    memmove(history->marks, history->marks + expired, history->mark_count * sizeof *history->marks);

    history->floor = history->oldest;
    for (const struct tfs_pin *pin = history->pins; pin != NULL; pin = pin->next)
        history->floor = pin->lost ? history->floor : TFS_MIN(history->floor, pin->version);
}

void tfs_history_pin(struct tfs_history *history, struct tfs_pin *pin, uint64_t version)
{
    assert(version >= history->floor);
    pin->version = version;
    pin->lost = false;
    DL_APPEND(history->pins, pin);
}

void tfs_history_unpin(struct tfs_history *history, struct tfs_pin *pin)
{
    DL_DELETE(history->pins, pin);
}

void tfs_history_replace(struct tfs_history *history, const struct tfs_history *other)
{
    struct tfs_pin *pins = history->pins;
    *history = *other;
    history->pins = pins;
    for (struct tfs_pin *pin = pins; pin != NULL; pin = pin->next)
        pin->lost |= pin->version < history->oldest;
}

void tfs_history_encode(struct tfs_buffer *out, const struct tfs_history *history, int64_t now_us)
{
    tfs_buffer_put_varint(out, history->oldest);
    tfs_buffer_put_varint(out, history->mark_count);
    for (size_t i = 0; i < history->mark_count; i++) {
        tfs_buffer_put_varint(out, history->marks[i].version);
        tfs_buffer_put_varint(out, (uint64_t)(now_us - history->marks[i].time_us));
    }
}

void tfs_history_decode(struct tfs_cursor *cursor, struct tfs_history *history, int64_t now_us)
{
    *history = (struct tfs_history){.oldest = tfs_cursor_varint(cursor)};
    history->floor = history->oldest;
    size_t count = tfs_cursor_count(cursor);
    cursor->failed |= count > TFS_COUNT(history->marks);
    for (; !cursor->failed && history->mark_count < count; history->mark_count++) {
        history->marks[history->mark_count].version = tfs_cursor_varint(cursor);
        uint64_t age_us = tfs_cursor_varint(cursor);
        cursor->failed |= age_us > INT64_MAX / 2;
        history->marks[history->mark_count].time_us =
            now_us - (cursor->failed ? 0 : (int64_t)age_us);
    }
}

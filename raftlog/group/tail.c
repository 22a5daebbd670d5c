#include "raftlog/group/tail.h"

#include <stdlib.h>
#include <utlist.h>

/* For all groups together. The library counts entries in flight, and never their bytes. */
#define CACHE_BYTES (32 * TFS_MIB)
#define UNSAVED_BYTES (16 * TFS_MIB)

struct tfs_held *tfs_held_copy(const struct tfs_record *record)
{
    struct tfs_held *held = malloc(sizeof *held + record->data.size);
    if (held == NULL)
        return NULL;
    *held = (struct tfs_held){.record = *record, .references = 1};
    if (record->data.size > 0)
        memcpy(held->data, record->data.data, record->data.size);
    held->record.data.data = held->data;
    return held;
}

void tfs_held_release(struct tfs_held *held)
{
    if (held != NULL && tfs_reference_drop(&held->references))
        free(held);
}

static size_t bytes_of(const struct tfs_held *held)
{
    return sizeof *held + held->record.data.size;
}

static void uncache(struct tfs_tail *tail, struct tfs_held *held)
{
    tail->totals->cached_bytes -= bytes_of(held);
    tfs_held_release(held);
}

static void truncate_from(struct tfs_tail *tail, uint64_t index)
{
    while (tail->entries.count > tail->first) {
        struct tfs_held *last = tail->entries.items[tail->entries.count - 1];
        if (last->record.index < index)
            return;
        last->overtaken = true;
        tail->entries.count--;
        uncache(tail, last);
    }
}

void tfs_tail_destroy(struct tfs_tail *tail)
{
    truncate_from(tail, 0);
    while (tail->unsaved != NULL)
        tfs_tail_saved(tail);
    free(tail->entries.items);
}

int tfs_tail_add(struct tfs_tail *tail, struct tfs_held *held, struct tfs_error *error)
{
    if (held->record.kind == TFS_RECORD_RESET)
        truncate_from(tail, 0);
    if (tfs_record_is_entry(&held->record)) {
        truncate_from(tail, held->record.index);
        TFS_TRY(TFS_PUSH(&tail->entries, held, error));
        tfs_reference_add(&held->references);
        tail->totals->cached_bytes += bytes_of(held);
    }
    tfs_reference_add(&held->references);
    tail->totals->unsaved_bytes += bytes_of(held);
    DL_APPEND(tail->unsaved, held);
    return 0;
}

void tfs_tail_saved(struct tfs_tail *tail)
{
    struct tfs_held *held = tail->unsaved;
    DL_DELETE(tail->unsaved, held);
    tail->totals->unsaved_bytes -= bytes_of(held);
    tfs_held_release(held);
}

bool tfs_tail_is_backed_up(const struct tfs_tail *tail)
{
    return tail->unsaved != NULL && tail->totals->unsaved_bytes > UNSAVED_BYTES;
}

struct tfs_held *tfs_tail_find(const struct tfs_tail *tail, uint64_t index)
{
    size_t count = tail->entries.count - tail->first;
    if (count == 0)
        return NULL;
    struct tfs_held **entries = tail->entries.items + tail->first;
    uint64_t position = index - entries[0]->record.index;
    return position < count ? entries[position] : NULL;
}

void tfs_tail_evict(struct tfs_tail *tail, uint64_t unwanted_index, uint64_t persisted_index)
{
    for (; tail->first < tail->entries.count; tail->first++) {
        struct tfs_held *oldest = tail->entries.items[tail->first];
        bool wanted =
            oldest->record.index > unwanted_index && tail->totals->cached_bytes <= CACHE_BYTES;
        if (wanted || oldest->record.index > persisted_index)
            break;
        uncache(tail, oldest);
    }
    if (tail->first > tail->entries.count / 2) {
        tail->entries.count -= tail->first;
        memmove(tail->entries.items, tail->entries.items + tail->first,
                tail->entries.count * sizeof(struct tfs_held *));
        tail->first = 0;
    }
}

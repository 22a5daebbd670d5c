/* Which entries each group holds, and where they are. */
#include "raftlog/wal/inside.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

static struct tfs_wal_group *find_group(struct tfs_wal *wal, uint64_t group_id)
{
    struct tfs_wal_group *group = NULL;
    HASH_FIND(hh, wal->groups, &group_id, sizeof group_id, group);
    return group;
}

int tfs_wal_group(struct tfs_wal *wal, uint64_t group_id, struct tfs_wal_group **out,
                  struct tfs_error *error)
{
    *out = find_group(wal, group_id);
    if (*out != NULL)
        return 0;
    struct tfs_wal_group *group = malloc(sizeof *group);
    if (group == NULL)
        return tfs_no_memory(error);
    *group = (struct tfs_wal_group){.id = group_id, .wal = wal, .first_index = 1};
    HASH_ADD(hh, wal->groups, id, sizeof group->id, group);
    if (!TFS_HASH_ADDED(group->hh)) {
        free(group);
        return tfs_no_memory(error);
    }
    *out = group;
    return 0;
}

static void unpin(struct tfs_wal_group *group, size_t begin, size_t end)
{
    struct tfs_wal_segment *segments = group->wal->segments.items;
    for (size_t i = begin; i < end; i++)
        segments[group->places.items[i].segment - segments[0].number].held_entries--;
}

static void note_entry(struct tfs_wal_group *group, uint64_t index, struct tfs_wal_place place)
{
    assert(index > 0 && index <= tfs_wal_last_index(group) + 1);
    group->first_index = TFS_MIN(group->first_index, index);
    size_t position = index - group->first_index;
    unpin(group, position, group->places.count);
    assert(position < group->places.capacity);
    group->places.items[position] = place;
    group->places.count = position + 1;
    tfs_wal_active(group->wal)->held_entries++;
}

void tfs_wal_note(struct tfs_wal_group *group, const struct tfs_record *record, uint64_t offset,
                  size_t size)
{
    if (tfs_record_is_entry(record)) {
        uint32_t segment = (uint32_t)tfs_wal_active(group->wal)->number;
        note_entry(group, record->index,
                   (struct tfs_wal_place){record->term, offset, record->kind, segment, size});
    } else if (record->kind == TFS_RECORD_RESET) {
        unpin(group, 0, group->places.count);
        group->places.count = 0;
        group->first_index = record->index + 1;
    } else {
        group->term = record->term;
        group->voted_for = record->voted_for;
    }
}

int tfs_wal_attach(struct tfs_wal *wal, uint64_t group_id, struct tfs_wal_group **out,
                   struct tfs_error *error)
{
    struct tfs_wal_group *group = NULL;
    tfs_lock(&wal->lock);
    int code = tfs_wal_group(wal, group_id, &group, error);
    if (code == 0 && group->attached)
        code = tfs_fail(error, EBUSY, "it is open already");
    if (code == 0) {
        group->attached = true;
        *out = group;
    }
    tfs_unlock(&wal->lock);
    return code;
}

void tfs_wal_detach(struct tfs_wal_group *group)
{
    if (group == NULL)
        return;
    struct tfs_wal *wal = group->wal;
    tfs_lock(&wal->lock);
    group->attached = false;
    tfs_unlock(&wal->lock);
}

static void forget_if_detached(struct tfs_wal *wal, struct tfs_wal_group *group)
{
    if (group == NULL || group->attached)
        return;
    unpin(group, 0, group->places.count);
    assert(wal->groups != NULL && (group == wal->groups) == (group->hh.prev == NULL));
    HASH_DEL(wal->groups, group);
    free(group->places.items);
    free(group);
}

void tfs_wal_forget(struct tfs_wal *wal, uint64_t group_id)
{
    tfs_lock(&wal->lock);
    forget_if_detached(wal, find_group(wal, group_id));
    tfs_unlock(&wal->lock);
}

void tfs_wal_forget_detached(struct tfs_wal *wal)
{
    tfs_lock(&wal->lock);
    for (struct tfs_wal_group *group = wal->groups, *next; group != NULL; group = next) {
        next = group->hh.next;
        forget_if_detached(wal, group);
    }
    tfs_unlock(&wal->lock);
}

struct tfs_wal_state tfs_wal_state(struct tfs_wal_group *group)
{
    tfs_lock(&group->wal->lock);
    struct tfs_wal_state state = {group->term, group->voted_for, group->first_index,
                                  tfs_wal_last_index(group)};
    tfs_unlock(&group->wal->lock);
    return state;
}

void tfs_wal_release(struct tfs_wal_group *group, uint64_t index)
{
    tfs_lock(&group->wal->lock);
    assert(index <= tfs_wal_last_index(group));
    if (index >= group->first_index) {
        size_t count = index + 1 - group->first_index;
        unpin(group, 0, count);
        group->first_index += count;
        group->places.count -= count;
        memmove(group->places.items, group->places.items + count,
                group->places.count * sizeof *group->places.items);
    }
    if (group->places.count + group->reserved_records == 0) {
        free(group->places.items);
        group->places.items = NULL;
        group->places.capacity = 0;
    }
    tfs_unlock(&group->wal->lock);
}

uint64_t tfs_wal_last_in(struct tfs_wal_group *group, uint64_t segment)
{
    tfs_lock(&group->wal->lock);
    size_t count = 0;
    for (size_t end = group->places.count; count < end;) {
        size_t middle = count + (end - count) / 2;
        if (group->places.items[middle].segment <= segment)
            count = middle + 1;
        else
            end = middle;
    }
    uint64_t index = count == 0 ? 0 : group->first_index + count - 1;
    tfs_unlock(&group->wal->lock);
    return index;
}

static int locate(struct tfs_wal_group *group, uint64_t index, struct tfs_wal_place *place,
                  struct tfs_error *error)
{
    tfs_lock(&group->wal->lock);
    bool held = index >= group->first_index && index <= tfs_wal_last_index(group);
    if (held)
        *place = group->places.items[index - group->first_index];
    tfs_unlock(&group->wal->lock);
    return held ? 0 : tfs_fail(error, ENOENT, "entry %" PRIu64 " is not in the log", index);
}

struct tfs_record tfs_wal_peek(struct tfs_wal_group *group, uint64_t index)
{
    struct tfs_error error;
    struct tfs_wal_place place = {0};
    int code = locate(group, index, &place, &error);
    assert(code == 0);
    (void)code;
    struct tfs_record entry = {
        .kind = place.kind, .group_id = group->id, .term = place.term, .index = index};
    entry.data.size = place.size - tfs_record_size(&entry);
    return entry;
}

static int open_segment(struct tfs_wal *wal, struct tfs_wal_reader *reader, uint64_t segment,
                        struct tfs_error *error)
{
    struct tfs_path path;
    if (reader->file != NULL && reader->segment == segment)
        return 0;
    tfs_file_close(reader->file);
    reader->file = NULL;
    reader->segment = segment;
    TFS_TRY(tfs_wal_path(wal, segment, &path, error));
    return tfs_file_open(wal->runtime->env, path.text, TFS_OPEN_READ, &reader->file, error);
}

int tfs_wal_read(struct tfs_wal_group *group, uint64_t index, struct tfs_wal_reader *reader,
                 struct tfs_record *entry, struct tfs_error *error)
{
    struct tfs_wal_place place = {0};
    TFS_TRY(locate(group, index, &place, error));
    int code = open_segment(group->wal, reader, place.segment, error);
    while (code == ENOENT) {
        /* That is no fault if the entry was released or moved, and trimmed, just now. */
        uint32_t missing = place.segment;
        TFS_TRY(locate(group, index, &place, error));
        if (place.segment == missing)
            code = error->code = EIO;
        else
            code = open_segment(group->wal, reader, place.segment, error);
    }
    TFS_TRY(code);
    char *frame = tfs_buffer_reserve(&reader->frame, place.size);
    if (frame == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_file_read(reader->file, place.offset, frame, place.size, error));
    struct tfs_cursor cursor = {frame, place.size, false};
    if (!tfs_record_decode(&cursor, entry) || entry->group_id != group->id || entry->index != index)
        return tfs_fail(error, EIO, "entry %" PRIu64 " in %s/%" PRIu32 ".wal is damaged", index,
                        group->wal->directory, place.segment);
    return 0;
}

void tfs_wal_reader_destroy(struct tfs_wal_reader *reader)
{
    tfs_file_close(reader->file);
    tfs_buffer_destroy(&reader->frame);
}

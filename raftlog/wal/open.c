/* Recovery. It has one segment in memory at a time, and keeps only where each entry is. */
#include "raftlog/wal/inside.h"

#include <inttypes.h>
#include <stdlib.h>

static int recover_record(void *context, const struct tfs_record *record, uint64_t offset,
                          size_t size, struct tfs_error *error)
{
    struct tfs_wal *wal = context;
    struct tfs_wal_group *group = NULL;
    TFS_TRY(tfs_wal_group(wal, record->group_id, &group, error));
    bool carried = record->kind == TFS_RECORD_CARRIED;
    /* A group that was forgotten is carried again if a restart finds its old records. */
    bool unseen = group->term == 0 && tfs_wal_last_index(group) == 0;
    if (carried && unseen)
        group->first_index = record->index + 1;

    uint64_t last_index = tfs_wal_last_index(group);
    bool follows = record->index > 0 && record->index <= last_index + 1;
    if ((carried && record->index != last_index) || (tfs_record_is_entry(record) && !follows))
        return tfs_fail(error, EIO, "group %" PRIu64 " goes from entry %" PRIu64 " to %" PRIu64,
                        group->id, last_index, record->index);
    if (tfs_record_is_entry(record))
        TFS_TRY(TFS_RESERVE(&group->places, 1, error));
    tfs_wal_note(group, record, offset, size);
    return 0;
}

static int check_head(struct tfs_wal *wal, const struct tfs_wal_segment_head *head, uint64_t number,
                      struct tfs_error *error)
{
    if (head->server_id != wal->server_id)
        return tfs_fail(error, EIO, "it is server %" PRIu64 "'s, and this is server %" PRIu64,
                        head->server_id, wal->server_id);
    if (head->number != number || number == 0 || number > UINT32_MAX)
        return tfs_fail(error, EIO, "it holds segment %" PRIu64, head->number);
    if (wal->segments.count == 0)
        return 0;
    const struct tfs_wal_segment *previous = tfs_wal_active(wal);
    if (previous->number + 1 != number)
        return tfs_fail(error, EIO, "%" PRIu64 ".wal, which comes before it, is missing",
                        number - 1);
    if (previous->end != head->previous_end)
        return tfs_fail(error, EIO,
                        "%" PRIu64 ".wal, which comes before it, is damaged: it ends at byte "
                        "%" PRIu64 " and not %" PRIu64,
                        previous->number, previous->end, head->previous_end);
    return 0;
}

static int recover_records(struct tfs_wal *wal, uint64_t number, struct tfs_slice file,
                           struct tfs_wal_image *segment, struct tfs_error *error)
{
    TFS_TRY(tfs_wal_image_open(file, segment, error));
    TFS_TRY(check_head(wal, &segment->head, number, error));
    TFS_TRY(TFS_PUSH(&wal->segments, (struct tfs_wal_segment){.number = number}, error));
    TFS_TRY(tfs_wal_image_walk(segment, recover_record, wal, error));
    tfs_wal_active(wal)->end = segment->end;
    return 0;
}

/* What was read may be only in the page cache: the last process may have died before its fsync, or
 * seen it fail. So the last write is made again, and all is synced before anything is applied. */
static int resume(struct tfs_wal *wal, const char *path, const struct tfs_wal_image *segment,
                  struct tfs_error *error)
{
    size_t last_bytes = segment->end - segment->last_write;
    wal->salt = segment->head.salt;
    wal->head_end = segment->head_end;
    wal->zeroed_end = segment->torn ? segment->end : segment->file.size;
    TFS_TRY(tfs_file_open(wal->runtime->env, path, TFS_OPEN_WRITE, &wal->file, error));
    if (segment->torn) {
        tfs_log(wal->runtime, TFS_LOG_INFO,
                "%s: dropping the unfinished write at byte %" PRIu64 ", which was never committed",
                path, segment->end);
        TFS_TRY(tfs_file_truncate(wal->file, segment->end, error));
    }
    TFS_TRY(tfs_file_write(wal->file, segment->last_write, segment->file.data + segment->last_write,
                           last_bytes, error));
    TFS_TRY(tfs_file_sync(wal->file, error));
    TFS_TRY(tfs_directory_sync(wal->runtime->env, wal->directory, error));
    wal->unsealed = last_bytes > TFS_WRITE_OVERHEAD_BYTES;
    return 0;
}

static int recover_segment(struct tfs_wal *wal, uint64_t number, bool last, struct tfs_buffer *file,
                           struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_wal_image segment;
    TFS_TRY(tfs_wal_path(wal, number, &path, error));
    file->size = 0;
    TFS_TRY(tfs_file_load(wal->runtime->env, path.text, file, error));
    if (recover_records(wal, number, tfs_buffer_slice(file), &segment, error) != 0)
        return tfs_context(error, "%s", path.text);
    return last ? resume(wal, path.text, &segment, error) : 0;
}

static int recover(struct tfs_wal *wal, struct tfs_error *error)
{
    struct tfs_env *env = wal->runtime->env;
    uint64_t *numbers = NULL;
    size_t count = 0;
    TFS_TRY(tfs_directory_make(env, wal->directory, error));
    TFS_TRY(tfs_directory_numbers(env, wal->directory, ".wal", &numbers, &count, error));
    struct tfs_buffer file = {0};
    int code = count == 0 ? tfs_wal_roll(wal, error) : 0;
    for (size_t i = 0; code == 0 && i < count; i++)
        code = recover_segment(wal, numbers[i], i + 1 == count, &file, error);
    tfs_buffer_destroy(&file);
    free(numbers);
    return code;
}

int tfs_wal_open(struct tfs_runtime *runtime, const char *directory, uint64_t server_id,
                 struct tfs_wal **out, struct tfs_error *error)
{
    struct tfs_wal *wal = calloc(1, sizeof *wal);
    if (wal == NULL)
        return tfs_no_memory(error);
    wal->runtime = runtime;
    wal->directory = strdup(directory);
    wal->server_id = server_id;
    tfs_monitor_init(&wal->trimming, runtime->env);
    tfs_monitor_init(&wal->disk, runtime->env);
    tfs_monitor_init(&wal->lock, runtime->env);
    int code = wal->directory == NULL ? tfs_no_memory(error) : recover(wal, error);
    if (code != 0) {
        tfs_wal_destroy(wal);
        return code;
    }
    *out = wal;
    return 0;
}

void tfs_wal_destroy(struct tfs_wal *wal)
{
    if (wal == NULL)
        return;
    tfs_wal_seal(wal);
    tfs_wal_forget_detached(wal);
    tfs_file_close(wal->file);
    free(wal->segments.items);
    free(wal->directory);
    free(wal);
}

/* Making, growing and removing segments. */
#include "raftlog/wal/inside.h"

#include <inttypes.h>

enum {
    SEGMENT_BYTES = 8 * 1024 * 1024,
    /* Writing over zeros changes no file metadata, so only one sync in each step commits any. */
    ZERO_STEP_BYTES = 128 * 1024,
    /* An active segment that holds no entry is replaced once it has grown by this much. */
    IDLE_SEGMENT_BYTES = 256 * 1024,
    PAGE_BYTES = 4096,
};

int tfs_wal_path(const struct tfs_wal *wal, uint64_t number, struct tfs_path *path,
                 struct tfs_error *error)
{
    return tfs_path_format(path, error, "%s/%" PRIu64 ".wal", wal->directory, number);
}

int tfs_wal_fail(struct tfs_wal *wal, struct tfs_error *error)
{
    error->code = EIO;
    tfs_error_prefix(error, "the log takes no more writes until a restart");
    tfs_lock(&wal->lock);
    wal->failure = *error;
    tfs_unlock(&wal->lock);
    tfs_log(wal->runtime, TFS_LOG_ERROR, "%s; check the disk first", error->message);
    return EIO;
}

int tfs_wal_health(struct tfs_wal *wal, struct tfs_error *error)
{
    tfs_lock(&wal->lock);
    int code = tfs_wal_check(wal, error);
    tfs_unlock(&wal->lock);
    return code;
}

int tfs_wal_check(const struct tfs_wal *wal, struct tfs_error *error)
{
    if (wal->failure.code != 0)
        *error = wal->failure;
    return wal->failure.code;
}

static uint64_t step_past(uint64_t offset)
{
    return (offset + ZERO_STEP_BYTES) / PAGE_BYTES * PAGE_BYTES;
}

static int write_zeros(struct tfs_wal *wal, struct tfs_file *file, uint64_t begin, uint64_t end,
                       struct tfs_error *error)
{
    memset(wal->stage, 0, sizeof wal->stage);
    for (uint64_t at = begin, size; at < end; at += size) {
        size = TFS_MIN(end - at, sizeof wal->stage);
        TFS_TRY(tfs_file_write(file, at, wal->stage, size, error));
    }
    return 0;
}

/* The next segment, before it is active. */
struct successor {
    struct tfs_wal_segment_head head;
    struct tfs_buffer bytes;
    uint64_t zeroed_end;
    struct tfs_file *file;
};

/* Every group's state is carried forward, so that older segments can go. With `lock`. */
static int plan_successor(struct tfs_wal *wal, struct successor *next, struct tfs_error *error)
{
    struct tfs_env *env = wal->runtime->env;
    TFS_TRY(tfs_wal_check(wal, error));
    TFS_TRY(TFS_RESERVE(&wal->segments, 1, error));
    next->head = (struct tfs_wal_segment_head){wal->server_id, 1, env->random(env), 0};
    if (wal->segments.count > 0) {
        next->head.number = tfs_wal_active(wal)->number + 1;
        next->head.previous_end = tfs_wal_active(wal)->end;
    }
    if (next->head.number > UINT32_MAX)
        return tfs_fail(error, EFBIG, "the log has run out of segment numbers");
    tfs_wal_segment_begin_head(&next->bytes, &next->head);
    for (const struct tfs_wal_group *group = wal->groups; group != NULL; group = group->hh.next) {
        struct tfs_record state = {TFS_RECORD_CARRIED, group->id, group->term, group->voted_for,
                                   .index = tfs_wal_last_index(group)};
        if (state.term > 0 || state.index > 0)
            tfs_wal_segment_carry(&next->bytes, &state);
    }
    tfs_wal_segment_end_head(&next->bytes);
    next->zeroed_end = step_past(next->bytes.size + wal->reserved_bytes);
    return tfs_buffer_check(&next->bytes, error);
}

static int fill_successor(struct tfs_wal *wal, struct successor *next, const char *path,
                          struct tfs_error *error)
{
    TFS_TRY(tfs_file_open(wal->runtime->env, path, TFS_OPEN_CREATE, &next->file, error));
    TFS_TRY(tfs_file_write(next->file, 0, next->bytes.data, next->bytes.size, error));
    TFS_TRY(write_zeros(wal, next->file, next->bytes.size, next->zeroed_end, error));
    return tfs_file_sync(next->file, error);
}

/* A segment gets its name only once it is durable, so its head is never torn. */
static int make_successor(struct tfs_wal *wal, struct successor *next, struct tfs_error *error)
{
    struct tfs_env *env = wal->runtime->env;
    struct tfs_path temporary;
    struct tfs_path path;
    TFS_TRY(tfs_path_format(&temporary, error, "%s/next.tmp", wal->directory));
    TFS_TRY(tfs_wal_path(wal, next->head.number, &path, error));
    int code = fill_successor(wal, next, temporary.text, error);
    int renamed = code == 0 ? env->rename(env, temporary.text, path.text) : 0;
    if (renamed != 0)
        code = tfs_fail(error, renamed, "cannot make %s: %s", path.text, strerrordesc_np(renamed));
    tfs_file_close(next->file);
    next->file = NULL;
    if (code != 0) {
        env->remove(env, temporary.text);
        return code;
    }
    /* The new head says where the old segment ends, so there is no going back to it. */
    if (tfs_directory_sync(env, wal->directory, error) != 0 ||
        tfs_file_open(env, path.text, TFS_OPEN_WRITE, &next->file, error) != 0)
        return tfs_wal_fail(wal, error);
    return 0;
}

int tfs_wal_roll(struct tfs_wal *wal, struct tfs_error *error)
{
    struct successor next = {0};
    tfs_lock(&wal->lock);
    int code = plan_successor(wal, &next, error);
    /* Reservations move to the new segment, so no more may be made meanwhile. */
    uint64_t zeroed_end = wal->zeroed_end;
    wal->zeroed_end = 0;
    tfs_unlock(&wal->lock);
    if (code == 0)
        code = make_successor(wal, &next, error);

    tfs_lock(&wal->lock);
    wal->zeroed_end = code == 0 ? next.zeroed_end : zeroed_end;
    if (code == 0) {
        wal->head_end = next.bytes.size;
        wal->segments.items[wal->segments.count++] =
            (struct tfs_wal_segment){next.head.number, wal->head_end, 0};
    }
    tfs_unlock(&wal->lock);
    if (code == 0) {
        tfs_file_close(wal->file);
        wal->file = next.file;
        wal->salt = next.head.salt;
        wal->unsealed = false;
    }
    tfs_buffer_destroy(&next.bytes);
    return code;
}

bool tfs_wal_has_room(struct tfs_wal *wal, uint64_t bytes)
{
    /* The last few bytes are kept for the seal. */
    return tfs_wal_active(wal)->end + wal->reserved_bytes + bytes + TFS_WRITE_OVERHEAD_BYTES <=
           wal->zeroed_end;
}

static int extend(struct tfs_wal *wal, uint64_t begin, uint64_t end, struct tfs_error *error)
{
    int code = write_zeros(wal, wal->file, begin, end, error);
    if (code != 0) {
        struct tfs_error ignored;
        tfs_file_truncate(wal->file, begin, &ignored);
        return code;
    }
    tfs_lock(&wal->lock);
    wal->zeroed_end = end;
    tfs_unlock(&wal->lock);
    return 0;
}

int tfs_wal_make_room(struct tfs_wal *wal, uint64_t bytes, struct tfs_error *error)
{
    tfs_lock(&wal->disk);
    tfs_lock(&wal->lock);
    int code = tfs_wal_check(wal, error);
    bool has_room = tfs_wal_has_room(wal, bytes);
    bool full = tfs_wal_active(wal)->end - wal->head_end >= SEGMENT_BYTES;
    uint64_t zeroed_end = wal->zeroed_end;
    uint64_t wanted_end = step_past(tfs_wal_active(wal)->end + wal->reserved_bytes + bytes);
    tfs_unlock(&wal->lock);
    if (code == 0 && !has_room)
        code = full ? tfs_wal_roll(wal, error) : extend(wal, zeroed_end, wanted_end, error);
    tfs_unlock(&wal->disk);
    return code;
}

/* Oldest first, and each durably: a gap could bring back entries that a later one replaced. */
static int remove_unheld(struct tfs_wal *wal, struct tfs_error *error)
{
    for (;;) {
        tfs_lock(&wal->lock);
        struct tfs_wal_segment oldest = wal->segments.items[0];
        bool removable = wal->segments.count > 1 && oldest.held_entries == 0;
        tfs_unlock(&wal->lock);
        if (!removable)
            return 0;
        struct tfs_path path;
        TFS_TRY(tfs_wal_path(wal, oldest.number, &path, error));
        TFS_TRY(tfs_file_remove(wal->runtime->env, path.text, error));
        TFS_TRY(tfs_directory_sync(wal->runtime->env, wal->directory, error));
        tfs_lock(&wal->lock);
        memmove(wal->segments.items, wal->segments.items + 1,
                --wal->segments.count * sizeof *wal->segments.items);
        tfs_unlock(&wal->lock);
        if (oldest.number == wal->condemned) {
            wal->condemned = 0;
            tfs_log(wal->runtime, TFS_LOG_WARNING,
                    "%s is no longer needed, so the log is sound again", path.text);
        }
    }
}

static bool is_idle_and_large(struct tfs_wal *wal)
{
    tfs_lock(&wal->lock);
    bool idle = wal->segments.count == 1 && tfs_wal_active(wal)->held_entries == 0 &&
                wal->reserved_bytes == 0 && wal->failure.code == 0;
    bool large = wal->zeroed_end > wal->head_end + IDLE_SEGMENT_BYTES;
    tfs_unlock(&wal->lock);
    return idle && large;
}

static int replace_active(struct tfs_wal *wal, struct tfs_error *error)
{
    tfs_lock(&wal->disk);
    int code = tfs_wal_roll(wal, error);
    tfs_unlock(&wal->disk);
    return code == 0 ? remove_unheld(wal, error) : code;
}

int tfs_wal_trim(struct tfs_wal *wal, struct tfs_error *error)
{
    tfs_lock(&wal->trimming);
    int code = remove_unheld(wal, error);
    if (code == 0 && is_idle_and_large(wal))
        code = replace_active(wal, error);
    tfs_unlock(&wal->trimming);
    return code;
}

uint64_t tfs_wal_excess(struct tfs_wal *wal, uint64_t limit_bytes)
{
    uint64_t bytes = 0;
    uint64_t excess = 0;
    tfs_lock(&wal->lock);
    for (size_t i = wal->segments.count; excess == 0 && i-- > 0;) {
        bytes += wal->segments.items[i].end;
        excess = bytes > limit_bytes ? wal->segments.items[i].number : 0;
    }
    tfs_unlock(&wal->lock);
    return excess;
}

/* Group commit. The thread whose append heads the queue is the writer: it writes and syncs all that
 * is queued, wakes those appends' threads, and passes the job to the next head. Alone, a thread
 * commits without any hand-off. */
#include "raftlog/wal/inside.h"

#include <assert.h>
#include <utlist.h>

enum turn {
    WAITING,
    WRITING,
    DURABLE,
    FAILED
};

enum {
    /* A write takes no more appends past this, which bounds a segment, and so recovery's memory. */
    WRITE_BYTES = 8 * 1024 * 1024
};

static int reserve(struct tfs_wal_append *append, struct tfs_error *error)
{
    struct tfs_wal_group *group = append->group;
    struct tfs_wal *wal = group->wal;
    while (!tfs_wal_has_room(wal, append->reserved_bytes)) {
        tfs_unlock(&wal->lock);
        int code = tfs_wal_make_room(wal, append->reserved_bytes, error);
        tfs_lock(&wal->lock);
        TFS_TRY(code);
    }
    TFS_TRY(tfs_wal_check(wal, error));
    TFS_TRY(TFS_RESERVE(&group->places, group->reserved_records + append->reserved_records, error));
    group->reserved_records += append->reserved_records;
    wal->reserved_bytes += append->reserved_bytes;
    return 0;
}

static void unreserve(const struct tfs_wal_append *append)
{
    append->group->reserved_records -= append->reserved_records;
    append->group->wal->reserved_bytes -= append->reserved_bytes;
}

int tfs_wal_reserve(struct tfs_wal_group *group, size_t count, size_t data_bytes,
                    struct tfs_wal_append *append, struct tfs_error *error)
{
    *append = (struct tfs_wal_append){
        .group = group,
        .reserved_bytes = TFS_WRITE_OVERHEAD_BYTES + count * TFS_RECORD_PREFIX_BYTES + data_bytes,
        .reserved_records = count,
    };
    tfs_monitor_init(&append->monitor, group->wal->runtime->env);
    tfs_lock(&group->wal->lock);
    int code = reserve(append, error);
    tfs_unlock(&group->wal->lock);
    return code;
}

void tfs_wal_cancel(struct tfs_wal_append *append)
{
    tfs_lock(&append->group->wal->lock);
    unreserve(append);
    tfs_unlock(&append->group->wal->lock);
}

void tfs_wal_submit(struct tfs_wal_append *append, const struct tfs_record *records, size_t count)
{
    struct tfs_wal *wal = append->group->wal;
    assert(count <= append->reserved_records);
    append->records = records;
    append->count = count;
    tfs_lock(&wal->lock);
    append->turn = wal->has_writer ? WAITING : WRITING;
    wal->has_writer = true;
    DL_APPEND(wal->queue, append);
    tfs_unlock(&wal->lock);
}

/* Bytes on their way through the stage. A long write is cut only at multiples of the stage's size
 * in the file, so a process that dies in the middle leaves whole sectors, as a power cut does. */
struct stream {
    struct tfs_wal *wal;
    uint64_t offset; /* of the stage's first byte */
    size_t staged;
    int code;
    struct tfs_error *error;
};

static void drain(struct stream *stream)
{
    if (stream->code == 0 && stream->staged > 0)
        stream->code = tfs_file_write(stream->wal->file, stream->offset, stream->wal->stage,
                                      stream->staged, stream->error);
    stream->offset += stream->staged;
    stream->staged = 0;
}

static void put(struct stream *stream, const char *bytes, size_t size)
{
    while (size > 0) {
        size_t room = TFS_STAGE_BYTES - (stream->offset + stream->staged) % TFS_STAGE_BYTES;
        size_t part = TFS_MIN(size, room);
        memcpy(stream->wal->stage + stream->staged, bytes, part);
        stream->staged += part;
        bytes += part;
        size -= part;
        if (part == room)
            drain(stream);
    }
}

static uint64_t records_size(const struct tfs_wal_append *appends)
{
    uint64_t size = 0;
    for (const struct tfs_wal_append *append = appends; append != NULL; append = append->next)
        for (size_t i = 0; i < append->count; i++)
            size += tfs_record_size(&append->records[i]);
    return size;
}

/* With `disk`. */
static int write_and_sync(struct tfs_wal *wal, uint64_t offset,
                          const struct tfs_wal_append *appends, struct tfs_error *error)
{
    struct stream stream = {.wal = wal, .offset = offset, .error = error};
    char header[TFS_WRITE_HEADER_BYTES];
    tfs_write_header_encode(header, wal->salt, offset, records_size(appends));
    put(&stream, header, sizeof header);
    for (const struct tfs_wal_append *append = appends; append != NULL; append = append->next) {
        for (size_t i = 0; i < append->count; i++) {
            struct tfs_record_prefix prefix;
            tfs_record_encode(&append->records[i], &prefix);
            put(&stream, prefix.bytes, prefix.size);
            put(&stream, append->records[i].data.data, append->records[i].data.size);
        }
    }
    put(&stream, &(char){(char)TFS_WRITE_TRAILER}, 1);
    drain(&stream);
    TFS_TRY(stream.code);
    wal->unsealed = appends != NULL;
    return tfs_file_sync(wal->file, error);
}

static struct tfs_wal_append *take_appends(struct tfs_wal *wal)
{
    struct tfs_wal_append *taken = NULL;
    for (uint64_t bytes = 0; wal->queue != NULL && bytes < WRITE_BYTES;) {
        struct tfs_wal_append *append = wal->queue;
        DL_DELETE(wal->queue, append);
        DL_APPEND(taken, append);
        bytes += append->reserved_bytes;
    }
    return taken;
}

static void note_appends(struct tfs_wal *wal, const struct tfs_wal_append *appends)
{
    uint64_t offset = tfs_wal_active(wal)->end + TFS_WRITE_HEADER_BYTES;
    for (const struct tfs_wal_append *append = appends; append != NULL; append = append->next) {
        for (size_t i = 0; i < append->count; i++) {
            size_t size = tfs_record_size(&append->records[i]);
            tfs_wal_note(append->group, &append->records[i], offset, size);
            offset += size;
        }
    }
    tfs_wal_active(wal)->end = offset + 1;
}

/* The append may be gone as soon as this returns. */
static void give_turn(struct tfs_wal_append *append, enum turn turn)
{
    tfs_lock(&append->monitor);
    append->turn = turn;
    tfs_wake_one(&append->monitor);
    tfs_unlock(&append->monitor);
}

static void write_queue(struct tfs_wal_append *own)
{
    struct tfs_wal *wal = own->group->wal;
    struct tfs_error error;
    tfs_lock(&wal->disk);
    tfs_lock(&wal->lock);
    struct tfs_wal_append *appends = take_appends(wal);
    uint64_t offset = tfs_wal_active(wal)->end;
    int code = tfs_wal_check(wal, &error);
    tfs_unlock(&wal->lock);

    /* After a failed fsync the kernel may have dropped the pages, so it is never tried again. */
    if (code == 0 && write_and_sync(wal, offset, appends, &error) != 0)
        code = tfs_wal_fail(wal, &error);

    tfs_lock(&wal->lock);
    if (code == 0)
        note_appends(wal, appends);
    for (const struct tfs_wal_append *append = appends; append != NULL; append = append->next)
        unreserve(append);
    struct tfs_wal_append *next_writer = wal->queue;
    wal->has_writer = next_writer != NULL;
    tfs_unlock(&wal->lock);
    tfs_unlock(&wal->disk);

    if (next_writer != NULL)
        give_turn(next_writer, WRITING);
    for (struct tfs_wal_append *append = appends, *next; append != NULL; append = next) {
        next = append->next;
        if (code == 0 && append != own && append->group == own->group)
            DL_APPEND(own->companions, append);
        else
            give_turn(append, code == 0 ? DURABLE : FAILED);
    }
}

void tfs_wal_wake_companions(struct tfs_wal_append *append)
{
    for (struct tfs_wal_append *other = append->companions, *next; other != NULL; other = next) {
        next = other->next;
        give_turn(other, DURABLE);
    }
}

static enum turn await_turn(struct tfs_wal_append *append)
{
    tfs_lock(&append->monitor);
    while (append->turn == WAITING)
        tfs_wait(&append->monitor);
    enum turn turn = append->turn;
    tfs_unlock(&append->monitor);
    return turn;
}

int tfs_wal_wait_ahead(struct tfs_wal_append *append, struct tfs_error *error)
{
    struct tfs_wal *wal = append->group->wal;
    if (await_turn(append) == WRITING)
        write_queue(append);
    if (append->turn == DURABLE)
        return 0;
    tfs_lock(&wal->lock);
    *error = wal->failure;
    tfs_unlock(&wal->lock);
    return EIO;
}

int tfs_wal_wait(struct tfs_wal_append *append, struct tfs_error *error)
{
    int code = tfs_wal_wait_ahead(append, error);
    tfs_wal_wake_companions(append);
    return code;
}

void tfs_wal_seal(struct tfs_wal *wal)
{
    struct tfs_error error;
    if (wal->unsealed && wal->failure.code == 0 && tfs_wal_has_room(wal, 0) &&
        write_and_sync(wal, tfs_wal_active(wal)->end, NULL, &error) != 0)
        tfs_log(wal->runtime, TFS_LOG_WARNING,
                "cannot mark the end of the log: %s; nothing is lost, but check the disk",
                error.message);
}

/* Reads the log back while it is in use. What a segment holds up to its end never changes. */
#include "raftlog/wal/inside.h"

#include <inttypes.h>

static int skip_record(void *context, const struct tfs_record *record, uint64_t offset, size_t size,
                       struct tfs_error *error)
{
    (void)context, (void)record, (void)offset, (void)size, (void)error;
    return 0;
}

static int check_bytes(struct tfs_slice bytes, struct tfs_error *error)
{
    struct tfs_wal_image segment;
    TFS_TRY(tfs_wal_image_open(bytes, &segment, error));
    TFS_TRY(tfs_wal_image_walk(&segment, skip_record, NULL, error));
    if (segment.end == bytes.size)
        return 0;
    return tfs_fail(error, EIO, "the committed write at byte %" PRIu64 " is damaged", segment.end);
}

static int check_segment(struct tfs_wal *wal, struct tfs_wal_segment segment,
                         struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_file *file = NULL;
    struct tfs_buffer bytes = {0};
    TFS_TRY(tfs_wal_path(wal, segment.number, &path, error));
    int code = tfs_file_open(wal->runtime->env, path.text, TFS_OPEN_READ, &file, error);
    if (code != 0)
        return code == ENOENT ? error->code = EIO : code;
    char *room = tfs_buffer_reserve(&bytes, segment.end);
    code = room == NULL ? tfs_no_memory(error) : tfs_file_read(file, 0, room, segment.end, error);
    if (code == 0 && check_bytes((struct tfs_slice){room, segment.end}, error) != 0)
        code = tfs_context(error, "%s", path.text);
    tfs_file_close(file);
    tfs_buffer_destroy(&bytes);
    return code;
}

/* The newest one below `number`, or all zero. */
static struct tfs_wal_segment segment_before(struct tfs_wal *wal, uint64_t number)
{
    struct tfs_wal_segment segment = {0};
    tfs_lock(&wal->lock);
    for (size_t i = 0; i < wal->segments.count && wal->segments.items[i].number < number; i++)
        segment = wal->segments.items[i];
    tfs_unlock(&wal->lock);
    return segment;
}

/* With `trimming`. The next segment's head takes every term and vote from memory. */
static int condemn(struct tfs_wal *wal, uint64_t number, struct tfs_error *error)
{
    tfs_log(wal->runtime, TFS_LOG_ERROR, "%s; the log will move on from it", error->message);
    tfs_lock(&wal->disk);
    bool active = segment_before(wal, UINT64_MAX).number == number;
    int code = active ? tfs_wal_roll(wal, error) : 0;
    tfs_unlock(&wal->disk);
    if (code == 0)
        wal->condemned = number;
    return code;
}

/* Newest first, since all that is older than a damaged segment goes with it. */
int tfs_wal_scrub(struct tfs_wal *wal, struct tfs_error *error)
{
    int code = 0;
    for (uint64_t number = UINT64_MAX; code == 0 && number > wal->condemned;) {
        tfs_lock(&wal->trimming);
        struct tfs_wal_segment segment = segment_before(wal, number);
        number = segment.number;
        if (number > wal->condemned && (code = check_segment(wal, segment, error)) == EIO)
            code = condemn(wal, number, error);
        tfs_unlock(&wal->trimming);
    }
    return code;
}

uint64_t tfs_wal_condemned(struct tfs_wal *wal)
{
    return wal->condemned;
}

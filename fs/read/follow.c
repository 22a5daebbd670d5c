/* The file is endless, so only the bytes around its reader exist. */
#include "fs/read/follow.h"

#include "base/monitor.h"
#include "fs/read/feed.h"

#include <inttypes.h>
#include <stdlib.h>

#define AHEAD_BYTES TFS_MIB
#define BEHIND_BYTES TFS_MIB

struct tfs_follow {
    struct tfs_budget *budget;
    struct tfs_monitor lock; /* guards what follows */
    struct tfs_change_feed *feed;
    struct tfs_buffer text; /* the end of the file */
    uint64_t start;         /* the offset of `text` in the file */
    uint64_t reached;       /* the furthest offset that has been read, or skipped */
    size_t budget_bytes;
};

static uint64_t end_of(const struct tfs_follow *follow)
{
    return follow->start + follow->text.size;
}

/* A fresh buffer, so that one huge row does not keep its memory for ever. */
static int forget_old_text(struct tfs_follow *follow, struct tfs_error *error)
{
    if (follow->reached - follow->start < 2 * BEHIND_BYTES)
        return 0;
    size_t old_bytes = follow->reached - follow->start - BEHIND_BYTES;
    struct tfs_buffer rest = {0};
    tfs_buffer_put(&rest, follow->text.data + old_bytes, follow->text.size - old_bytes);
    TFS_TRY(tfs_buffer_check(&rest, error));
    tfs_buffer_destroy(&follow->text);
    follow->text = rest;
    follow->start += old_bytes;
    return 0;
}

static int catch_up(struct tfs_follow *follow, struct tfs_error *error)
{
    TFS_TRY(forget_old_text(follow, error));
    size_t wanted_bytes = follow->reached - follow->start + AHEAD_BYTES;
    int code = tfs_change_feed_advance(follow->feed, &follow->text, wanted_bytes, error);
    tfs_budget_release(follow->budget, follow->budget_bytes);
    follow->budget_bytes = follow->text.capacity;
    tfs_budget_take(follow->budget, follow->budget_bytes);
    return code;
}

int tfs_follow_size(struct tfs_follow *follow, uint64_t *size, struct tfs_error *error)
{
    tfs_lock(&follow->lock);
    int code = catch_up(follow, error);
    *size = end_of(follow);
    /* A failure waits until the lines before it have been read. */
    if (follow->reached < *size)
        code = 0;
    tfs_unlock(&follow->lock);
    return code;
}

/* Catches up until the file has a byte at `offset`, or can grow no more. */
static int reach(struct tfs_follow *follow, uint64_t offset, struct tfs_error *error)
{
    for (uint64_t end = end_of(follow); end <= offset; end = end_of(follow)) {
        follow->reached = end;
        int code = catch_up(follow, error);
        if (end_of(follow) == end)
            return code;
    }
    return 0;
}

static int copy_text(struct tfs_follow *follow, uint64_t offset, char *data, size_t size,
                     size_t *got, struct tfs_error *error)
{
    TFS_TRY(reach(follow, offset, error));
    if (offset < follow->start)
        return tfs_fail(error, ESPIPE,
                        "follow.csv is a stream, and its first %" PRIu64 " bytes are gone",
                        follow->start);
    if (offset >= end_of(follow))
        return 0;
    *got = TFS_MIN(size, end_of(follow) - offset);
    memcpy(data, follow->text.data + (offset - follow->start), *got);
    follow->reached = TFS_MAX(follow->reached, offset + *got);
    return 0;
}

int tfs_follow_read(struct tfs_follow *follow, uint64_t offset, char *data, size_t size,
                    size_t *got, struct tfs_error *error)
{
    *got = 0;
    tfs_lock(&follow->lock);
    int code = copy_text(follow, offset, data, size, got, error);
    tfs_unlock(&follow->lock);
    return code;
}

int tfs_follow_open(struct tfs_client *client, const struct tfs_table *table, uint32_t user,
                    struct tfs_follow **out, struct tfs_error *error)
{
    struct tfs_runtime *runtime = tfs_client_runtime(client);
    struct tfs_follow *follow = calloc(1, sizeof *follow);
    if (follow == NULL)
        return tfs_no_memory(error);
    follow->budget = &runtime->work;
    tfs_monitor_init(&follow->lock, runtime->env);
    int code = tfs_change_feed_create(client, table, user, &follow->text, &follow->feed, error);
    if (code != 0) {
        tfs_follow_destroy(follow);
        return code;
    }
    *out = follow;
    return 0;
}

void tfs_follow_destroy(struct tfs_follow *follow)
{
    if (follow == NULL)
        return;
    tfs_budget_release(follow->budget, follow->budget_bytes);
    tfs_buffer_destroy(&follow->text);
    tfs_change_feed_destroy(follow->feed);
    free(follow);
}

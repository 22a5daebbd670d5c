/* A table's size and last commit, for look-ups and stat. It waits for no election. */
#include "cluster/client/ask.h"
#include "cluster/client/remap.h"

#include <stdlib.h>

#define PATIENCE_US (2 * TFS_SECOND_US)
#define LOCATE_PATIENCE_US (100 * TFS_MILLISECOND_US)

enum {
    MAX_CONFIRMED_TABLETS = 64, /* each costs its leader a round of messages */
    MAX_MEASURED_PARTS = 4096
};

static int add_tablet(void *context, size_t index, struct tfs_cursor *answer,
                      struct tfs_error *error)
{
    struct tfs_table_stat *stat = context;
    struct tfs_standing tablet = tfs_standing_decode(answer);
    (void)index, (void)error;
    stat->version = TFS_MAX(stat->version, tablet.version);
    stat->rows += tablet.rows;
    stat->stored_bytes += tablet.bytes;
    return 0;
}

static int ask_once(struct tfs_poll *poll, unsigned flags, struct tfs_error *error)
{
    poll->question.flags = flags;
    poll->deadline_us = tfs_monotonic_us(poll->client->runtime) + PATIENCE_US;
    return tfs_poll_once(poll, error);
}

/* A tablet that no server in reach knows may have moved, or been dropped. */
static int locate_strays(struct tfs_poll *poll, struct tfs_error *error)
{
    for (size_t i = 0; i < poll->count; i++) {
        const struct tfs_subject *subject = &poll->subjects[i];
        if (subject->answered ||
            (!subject->heard && tfs_router_members(poll->client->router, subject->tablet_id).count))
            continue;
        poll->deadline_us = tfs_monotonic_us(poll->client->runtime) + LOCATE_PATIENCE_US;
        int code = tfs_poll_wait(poll, i, error);
        if (code != 0)
            return code == ETIMEDOUT ? 0 : code;
    }
    return 0;
}

static int stat_tablets(struct tfs_client *client, const struct tfs_table *table,
                        struct tfs_table_stat *stat, struct tfs_error *error)
{
    *stat = (struct tfs_table_stat){0};
    struct tfs_poll poll = {.client = client,
                            .question.operation = TFS_READ_STAT,
                            .subjects = calloc(table->tablet_count + 1, sizeof *poll.subjects),
                            .count = table->tablet_count,
                            .take = add_tablet,
                            .context = stat};
    if (poll.subjects == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < poll.count; i++)
        poll.subjects[i] =
            (struct tfs_subject){table->tablet_ids[i], .epoch = table->spans[i].epoch};
    int code = client->follower_reads ? 0 : ask_once(&poll, TFS_READ_LEADER, error);
    if (code == 0)
        code = ask_once(&poll, 0, error);
    if (code == 0)
        code = locate_strays(&poll, error);
    free(poll.subjects);
    return code;
}

int tfs_client_stat(struct tfs_client *client, const struct tfs_table *table,
                    struct tfs_table_stat *stat, struct tfs_error *error)
{
    const struct tfs_table *map = NULL;
    int code = tfs_client_map(client, table, &map, error);
    while (code == 0 && (code = stat_tablets(client, map, stat, error)) == TFS_SPLIT)
        code = tfs_client_remap(client, &map, 0, error);
    tfs_table_release(map);
    return code;
}

static int add_text_size(void *context, size_t index, struct tfs_cursor *answer,
                         struct tfs_error *error)
{
    struct tfs_text_size *sum = context;
    struct tfs_text_size tablet = tfs_text_size_decode(answer);
    (void)index, (void)error;
    sum->rows += tablet.rows;
    sum->csv_bytes += tablet.csv_bytes;
    sum->packed_bytes += tablet.packed_bytes;
    sum->stored_bytes += tablet.stored_bytes;
    sum->may_wait |= tablet.may_wait;
    return 0;
}

static int ask_text_sizes(struct tfs_poll *poll, unsigned flags, struct tfs_error *error)
{
    poll->question.size = MAX_MEASURED_PARTS / TFS_MAX(poll->count, 1) + 1;
    if (poll->count <= MAX_CONFIRMED_TABLETS)
        TFS_TRY(ask_once(poll, flags | TFS_READ_LEADER, error));
    TFS_TRY(ask_once(poll, flags, error));
    for (size_t i = 0; i < poll->count; i++) {
        if (!poll->subjects[i].answered)
            return tfs_fail(error, EAGAIN, "a tablet has no replica in reach");
    }
    return 0;
}

int tfs_client_text_size(struct tfs_client *client, const struct tfs_table *table,
                         uint64_t tablet_id, bool with_past, struct tfs_text_size *size,
                         struct tfs_error *error)
{
    const struct tfs_table *map = NULL;
    TFS_TRY(tfs_client_map(client, table, &map, error));
    *size = (struct tfs_text_size){0};
    struct tfs_poll poll = {.client = client,
                            .question.operation = TFS_READ_TEXT_SIZE,
                            .subjects = calloc(map->tablet_count + 1, sizeof *poll.subjects),
                            .take = add_text_size,
                            .context = size};
    for (size_t i = 0; poll.subjects != NULL && i < map->tablet_count; i++) {
        if (tablet_id == 0 || map->tablet_ids[i] == tablet_id)
            poll.subjects[poll.count++] =
                (struct tfs_subject){map->tablet_ids[i], .epoch = map->spans[i].epoch};
    }
    int code = poll.subjects == NULL ? tfs_no_memory(error)
                                     : ask_text_sizes(&poll, with_past ? TFS_READ_PAST : 0, error);
    free(poll.subjects);
    tfs_table_release(map);
    return code;
}

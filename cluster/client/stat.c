/* A table's size and last commit, for every look-up. It waits for no election. */
#include "cluster/client/ask.h"

#include "cluster/client/remap.h"
#include <stdlib.h>

#define PATIENCE_US (2 * TFS_SECOND_US)
#define LOCATE_PATIENCE_US (100 * TFS_MILLISECOND_US)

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

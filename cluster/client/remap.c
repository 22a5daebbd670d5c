/* The tablets themselves are asked before the masters are, since the catalog hears of a split last,
 * and the masters may be down. */
#include "cluster/client/remap.h"

#include "cluster/client/ask.h"
#include "engine/tablet/split.h"

#include <stdlib.h>

#define PATIENCE_US (2 * TFS_SECOND_US)
#define PAUSE_US (20 * TFS_MILLISECOND_US)

int tfs_client_map(struct tfs_client *client, const struct tfs_table *table,
                   const struct tfs_table **out, struct tfs_error *error)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(client->mirror);
    const struct tfs_table *newest = tfs_table_index_get(&catalog->tables, table->id);
    int code = tfs_table_refine(table, newest != NULL ? newest : table, out, error);
    tfs_catalog_release(catalog);
    return code;
}

struct inquiry {
    struct tfs_client *client;
    const struct tfs_table *asked;
    const struct tfs_table *map;
};

static void advance(struct inquiry *inquiry, const struct tfs_table *map)
{
    tfs_table_release(inquiry->map);
    inquiry->map = map;
}

static int read_mirror(struct inquiry *inquiry, struct tfs_error *error)
{
    const struct tfs_table *map = NULL;
    TFS_TRY(tfs_client_map(inquiry->client, inquiry->map, &map, error));
    advance(inquiry, map);
    return 0;
}

/* A tablet remembers only its last split. It has no second until the catalog has the first. */
static int take_split(void *context, size_t index, struct tfs_cursor *answer,
                      struct tfs_error *error)
{
    struct inquiry *inquiry = context;
    struct tfs_router *router = inquiry->client->router;
    uint64_t epoch = tfs_cursor_varint(answer);
    struct tfs_split split = tfs_split_decode(answer);
    if (answer->failed || split.heir_id == 0 || epoch != inquiry->asked->spans[index].epoch + 1)
        return 0;
    struct tfs_placement placement = {.count = split.voter_count};
    struct tfs_members members = {.count = split.voter_count};
    for (size_t i = 0; i < split.voter_count; i++)
        placement.members[i].server_id = members.ids[i] = split.voters[i];
    if (tfs_router_members(router, split.heir_id).count == 0)
        TFS_TRY(tfs_router_learn_group(router, split.heir_id, &members, error));
    const struct tfs_table *map = NULL;
    size_t parent = tfs_table_find_tablet(inquiry->map, inquiry->asked->tablet_ids[index]);
    TFS_TRY(
        tfs_table_split(inquiry->map, parent, split.key, split.heir_id, &placement, &map, error));
    advance(inquiry, map);
    return 0;
}

static int ask_tablets(struct inquiry *inquiry, int64_t deadline_us, struct tfs_error *error)
{
    const struct tfs_table *table = inquiry->asked;
    struct tfs_poll poll = {.client = inquiry->client,
                            .question = {.operation = TFS_READ_SPLIT, .flags = TFS_READ_LEADER},
                            .subjects = calloc(table->tablet_count, sizeof *poll.subjects),
                            .count = table->tablet_count,
                            .deadline_us = deadline_us,
                            .take = take_split,
                            .context = inquiry};
    if (poll.subjects == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < poll.count; i++)
        poll.subjects[i].tablet_id = table->tablet_ids[i];
    /* A tablet that refuses is probably not the one that split, and one that split may have no
     * leader. */
    tfs_poll_once(&poll, error);
    poll.question.flags = 0;
    tfs_poll_once(&poll, error);
    free(poll.subjects);
    return 0;
}

static int inquire(struct inquiry *inquiry, int64_t deadline_us, struct tfs_error *error)
{
    struct tfs_client *client = inquiry->client;
    struct tfs_monitor pause;
    tfs_monitor_init(&pause, client->runtime->env);
    for (bool first = true;; first = false) {
        int64_t now_us = tfs_monotonic_us(client->runtime);
        TFS_TRY(read_mirror(inquiry, error));
        if (inquiry->map == inquiry->asked)
            TFS_TRY(ask_tablets(inquiry, TFS_MIN(deadline_us, now_us + PATIENCE_US), error));
        if (inquiry->map != inquiry->asked)
            return 0;
        if (now_us >= deadline_us)
            return tfs_fail(error, ETIMEDOUT,
                            "a tablet has split, and no master says where its rows are");
        tfs_lock(&pause);
        if (!first)
            tfs_wait_until(&pause, now_us + PAUSE_US);
        tfs_unlock(&pause);
        tfs_client_refresh(client);
        const struct tfs_table *present = NULL;
        TFS_TRY(tfs_client_get(client, inquiry->asked->id, &present, error));
        tfs_table_release(present);
    }
}

int tfs_client_remap(struct tfs_client *client, const struct tfs_table **map, int64_t deadline_us,
                     struct tfs_error *error)
{
    struct inquiry inquiry = {client, *map, tfs_table_retain(*map)};
    int code = inquire(&inquiry,
                       deadline_us != 0 ? deadline_us : tfs_router_deadline(client->router), error);
    tfs_table_release(*map);
    *map = inquiry.map;
    return code;
}

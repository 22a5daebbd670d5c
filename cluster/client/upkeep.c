/* flush, compact and scrub, on every replica that can be reached, and split. */
#include "base/list.h"
#include "cluster/client/ask.h"
#include "cluster/client/remap.h"
#include "cluster/node/hello.h"
#include "meta/spans.h"

#include <stdlib.h>

struct upkeep {
    struct tfs_client *client;
    struct tfs_question question;
    uint64_t tablet_id;
    uint64_t leader;
    struct tfs_members members;
    TFS_LIST(uint64_t) servers; /* that have done some of the work */
};

static int take_version(void *context, size_t index, struct tfs_cursor *answer,
                        struct tfs_error *error)
{
    struct upkeep *upkeep = context;
    (void)index, (void)error;
    upkeep->question.version = tfs_standing_decode(answer).version;
    return 0;
}

static int tell(struct upkeep *upkeep, uint64_t server_id, struct tfs_error *error)
{
    struct tfs_subject subject = {.tablet_id = upkeep->tablet_id, .server_id = server_id};
    struct tfs_buffer reply = {0};
    struct tfs_cursor answer;
    int code = tfs_client_ask(upkeep->client, &upkeep->question, &subject, &reply, &answer, error);
    tfs_buffer_destroy(&reply);
    if (code == TFS_ELSEWHERE &&
        (server_id != upkeep->leader || (upkeep->question.flags & TFS_READ_SCRUB)))
        return 0;
    return code;
}

static int tell_member(void *context, size_t index, struct tfs_error *error)
{
    struct upkeep *upkeep = context;
    return tell(upkeep, upkeep->members.ids[index], error);
}

static int note_server(struct upkeep *upkeep, uint64_t server_id, struct tfs_error *error)
{
    for (size_t i = 0; i < upkeep->servers.count; i++) {
        if (upkeep->servers.items[i] == server_id)
            return 0;
    }
    return TFS_PUSH(&upkeep->servers, server_id, error);
}

static int keep_once(struct upkeep *upkeep, uint64_t tablet_id, struct tfs_error *error)
{
    struct tfs_client *client = upkeep->client;
    struct tfs_subject subject = {.tablet_id = tablet_id};
    struct tfs_poll poll = {.client = client,
                            .question = {.operation = TFS_READ_STAT, .flags = TFS_READ_LEADER},
                            .subjects = &subject,
                            .count = 1,
                            .take = take_version,
                            .context = upkeep};
    TFS_TRY(tfs_poll_all(&poll, error));
    upkeep->tablet_id = tablet_id;
    upkeep->leader = subject.server_id;
    upkeep->members = tfs_router_members(client->router, tablet_id);
    for (size_t i = 0; i < upkeep->members.count; i++)
        TFS_TRY(note_server(upkeep, upkeep->members.ids[i], error));
    return tfs_tasks_for_each(client->runtime->tasks, upkeep->members.count, upkeep->members.count,
                              tell_member, upkeep, error);
}

/* The work is done once a leader has done it. */
static int keep_tablet(struct upkeep *upkeep, uint64_t tablet_id, struct tfs_error *error)
{
    struct tfs_losses losses = {0};
    int code;
    while ((code = keep_once(upkeep, tablet_id, error)) == TFS_ELSEWHERE)
        TFS_TRY(tfs_client_bear_loss(upkeep->client, &losses, error));
    return code;
}

/* An ALTER may take some of the tablets meanwhile, and the others are still to be done. */
static int unless_dropped(struct tfs_client *client, const struct tfs_table *table, size_t index,
                          int code, struct tfs_error *error)
{
    if (code != ENOENT)
        return code;
    const struct tfs_table *now = NULL;
    tfs_client_refresh(client);
    TFS_TRY(tfs_client_get(client, table->id, &now, error));
    bool kept = tfs_table_has_tablet(now, table->tablet_ids[index]);
    tfs_table_release(now);
    return kept ? code : 0;
}

static int split_tablets(struct tfs_client *client, const struct tfs_table *table,
                         struct tfs_error *error)
{
    int code = 0;
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++) {
        struct tfs_buffer body = {0};
        struct tfs_request request = {TFS_SERVICE_NODE, TFS_LANE_BULK, .body = &body};
        tfs_buffer_put_u8(&body, TFS_NODE_SPLIT);
        tfs_buffer_put_varint(&body, table->tablet_ids[i]);
        tfs_buffer_put_varint(&body, table->spans[i].epoch);
        code = tfs_router_ask_group(client->router, table->tablet_ids[i], &request, error);
        code = unless_dropped(client, table, i, code, error);
        tfs_buffer_destroy(&request.reply);
        tfs_buffer_destroy(&body);
    }
    tfs_client_refresh(client);
    return code;
}

static int keep_tablets(struct tfs_client *client, const struct tfs_table *table,
                        enum tfs_upkeep upkeep, struct tfs_error *error)
{
    struct upkeep job = {
        .client = client,
        .question = {.operation = TFS_READ_UPKEEP,
                     .flags = upkeep == TFS_UPKEEP_COMPACT ? TFS_READ_COMPACT : 0}};
    if (upkeep == TFS_UPKEEP_SCRUB)
        job.question.flags = TFS_READ_SCRUB;
    int code = 0;
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++)
        code =
            unless_dropped(client, table, i, keep_tablet(&job, table->tablet_ids[i], error), error);
    job.question.operation = TFS_READ_SWEEP;
    job.leader = 0;
    for (size_t i = 0; code == 0 && i < job.servers.count; i++)
        code = tell(&job, job.servers.items[i], error);
    free(job.servers.items);
    return code;
}

int tfs_client_upkeep(struct tfs_client *client, const struct tfs_table *table,
                      enum tfs_upkeep upkeep, struct tfs_error *error)
{
    const struct tfs_table *map = NULL;
    TFS_TRY(tfs_client_map(client, table, &map, error));
    int code = upkeep == TFS_UPKEEP_SPLIT ? split_tablets(client, map, error)
                                          : keep_tablets(client, map, upkeep, error);
    tfs_table_release(map);
    return code;
}

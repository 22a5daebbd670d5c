#include "cluster/client/survey.h"

#include "cluster/client/ask.h"

#define PATIENCE_US (2 * TFS_SECOND_US)

static int take_tablet(void *context, size_t index, struct tfs_cursor *answer,
                       struct tfs_error *error)
{
    struct tfs_census *census = context;
    struct tfs_standing standing = tfs_standing_decode(answer);
    (void)error;
    census->tablets[index].rows = standing.rows;
    census->tablets[index].bytes = standing.bytes;
    return 0;
}

/* Asks one server about each tablet that the catalog gives it. A damaged replica does not answer.
 */
static void ask_server(struct tfs_poll *poll, const struct tfs_census *census, uint64_t server_id,
                       unsigned flags)
{
    for (size_t i = 0; i < census->tablet_count; i++) {
        const struct tfs_census_tablet *tablet = &census->tablets[i];
        bool has = tfs_placement_find(&tablet->placement, server_id) != NULL;
        poll->subjects[i] = (struct tfs_subject){
            .tablet_id = tablet->id, .server_id = has ? server_id : 0, .answered = !has};
    }
    struct tfs_error ignored;
    poll->question.flags = flags;
    poll->deadline_us = tfs_monotonic_us(poll->client->runtime) + PATIENCE_US;
    tfs_poll_once(poll, &ignored);
}

static bool has_answered(const struct tfs_subject *subject)
{
    return subject->answered && subject->server_id != 0;
}

static void canvass_server(struct tfs_poll *poll, struct tfs_census *census,
                           struct tfs_census_server *server, size_t *replicas_up)
{
    struct tfs_buffer reply = {0};
    struct tfs_cursor answer;
    struct tfs_error ignored;
    server->up = tfs_client_ask(poll->client, &(struct tfs_question){.operation = TFS_READ_PING},
                                &(struct tfs_subject){.server_id = server->id}, &reply, &answer,
                                &ignored) == 0;
    tfs_buffer_destroy(&reply);
    if (!server->up)
        return;
    ask_server(poll, census, server->id, 0);
    for (size_t i = 0; i < census->tablet_count; i++) {
        replicas_up[i] += has_answered(&poll->subjects[i]);
        server->bytes += has_answered(&poll->subjects[i]) ? census->tablets[i].bytes : 0;
    }
    ask_server(poll, census, server->id, TFS_READ_LEADER);
    for (size_t i = 0; i < census->tablet_count; i++) {
        server->leaders += has_answered(&poll->subjects[i]);
        if (has_answered(&poll->subjects[i]))
            census->tablets[i].leader_id = server->id;
    }
}

static int canvass(struct tfs_client *client, struct tfs_survey *survey, struct tfs_error *error)
{
    struct tfs_census *census = &survey->census;
    TFS_TRY(tfs_client_last_census(client, &survey->arena, census, error));
    size_t *replicas_up = TFS_ARENA_NEW(&survey->arena, size_t, census->tablet_count);
    struct tfs_poll poll = {
        .client = client,
        .question.operation = TFS_READ_STAT,
        .subjects = TFS_ARENA_NEW(&survey->arena, struct tfs_subject, census->tablet_count),
        .count = census->tablet_count,
        .of_one_server = true,
        .take = take_tablet,
        .context = census};
    if (replicas_up == NULL || poll.subjects == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < census->server_count; i++) {
        if (census->servers[i].role == TFS_ROLE_LEADER)
            census->servers[i].role = TFS_ROLE_FOLLOWER;
        canvass_server(&poll, census, &census->servers[i], replicas_up);
    }
    for (size_t i = 0; i < census->tablet_count; i++) {
        struct tfs_census_tablet *tablet = &census->tablets[i];
        if (tablet->leader_id == 0 || 2 * replicas_up[i] <= tablet->placement.count)
            tablet->health = TFS_TABLET_UNAVAILABLE;
        else
            tablet->health =
                replicas_up[i] < tablet->placement.count ? TFS_TABLET_DEGRADED : TFS_TABLET_OK;
    }
    return 0;
}

int tfs_client_survey(struct tfs_client *client, struct tfs_survey *survey, struct tfs_error *error)
{
    *survey = (struct tfs_survey){0};
    TFS_TRY(tfs_client_list(client, &survey->tables, error));
    int code = tfs_client_census(client, &survey->arena, &survey->census, error);
    survey->masterless = code == ETIMEDOUT;
    return survey->masterless ? canvass(client, survey, error) : code;
}

void tfs_survey_destroy(struct tfs_survey *survey)
{
    tfs_tables_destroy(&survey->tables);
    tfs_arena_destroy(&survey->arena);
}

void tfs_client_put_address(struct tfs_client *client, uint64_t server_id, struct tfs_buffer *out)
{
    struct tfs_address_text address;
    bool known =
        tfs_client_is_remote(client) && tfs_router_address(client->router, server_id, &address);
    tfs_buffer_printf(out, "%s", known ? address.text : "local");
}

void tfs_client_put_addresses(struct tfs_client *client, const struct tfs_placement *placement,
                              struct tfs_buffer *out)
{
    for (size_t i = 0; i < placement->count; i++) {
        if (i > 0)
            tfs_buffer_put_u8(out, ' ');
        tfs_client_put_address(client, placement->members[i].server_id, out);
    }
}

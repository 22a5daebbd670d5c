#include "cluster/client/survey.h"

#include "cluster/client/ask.h"
#include "cluster/master/placement.h"

#include <stdlib.h>

#define PATIENCE_US (2 * TFS_SECOND_US)

struct canvass {
    struct tfs_poll poll;
    struct tfs_census *census;
    struct tfs_census_server *server; /* that is being asked */
    size_t *replicas_up;              /* of each tablet */
};

static int take_tablet(void *context, size_t index, struct tfs_cursor *answer,
                       struct tfs_error *error)
{
    struct canvass *canvass = context;
    struct tfs_census_tablet *tablet = &canvass->census->tablets[index];
    struct tfs_standing standing = tfs_standing_decode(answer);
    bool leads = (canvass->poll.question.flags & TFS_READ_LEADER) != 0;
    (void)error;
    if (leads || tablet->leader_id == 0) {
        tablet->rows = standing.rows;
        tablet->bytes = standing.bytes;
    }
    if (standing.damaged)
        tablet->health = TFS_TABLET_DAMAGED;
    if (leads) {
        tablet->leader_id = canvass->server->id;
        canvass->server->leaders++;
    } else {
        canvass->replicas_up[index]++;
        canvass->server->bytes += standing.bytes;
    }
    return 0;
}

/* Asks about each tablet that the catalog gives the server. One that was not opened does not
 * answer. */
static void ask_server(struct canvass *canvass, unsigned flags)
{
    struct tfs_poll *poll = &canvass->poll;
    for (size_t i = 0; i < poll->count; i++) {
        const struct tfs_census_tablet *tablet = &canvass->census->tablets[i];
        poll->subjects[i] = (struct tfs_subject){
            .tablet_id = tablet->id,
            .server_id = canvass->server->id,
            .answered = tfs_placement_find(&tablet->placement, canvass->server->id) == NULL};
    }
    struct tfs_error ignored;
    poll->question.flags = flags;
    poll->deadline_us = tfs_monotonic_us(poll->client->runtime) + PATIENCE_US;
    tfs_poll_once(poll, &ignored);
}

static enum tfs_tablet_health judge(const struct tfs_census_tablet *tablet, size_t replicas_up)
{
    if (tablet->leader_id != 0 && tablet->health == TFS_TABLET_DAMAGED)
        return TFS_TABLET_DAMAGED;
    /* While replicas move, some of the members do not vote. */
    if (tablet->leader_id != 0 && tablet->placement.moving)
        return TFS_TABLET_DEGRADED;
    if (tablet->leader_id == 0 || 2 * replicas_up <= tablet->placement.count)
        return TFS_TABLET_UNAVAILABLE;
    return replicas_up < tablet->placement.count ? TFS_TABLET_DEGRADED : TFS_TABLET_OK;
}

static int canvass_tablets(struct tfs_client *client, struct tfs_survey *survey,
                           struct tfs_error *error)
{
    struct tfs_census *census = &survey->census;
    size_t count = census->tablet_count;
    struct canvass canvass = {
        .poll = {.client = client,
                 .question.operation = TFS_READ_STAT,
                 .subjects = TFS_ARENA_NEW(&survey->arena, struct tfs_subject, count),
                 .count = count,
                 .of_one_server = true,
                 .take = take_tablet,
                 .context = &canvass},
        .census = census,
        .replicas_up = TFS_ARENA_NEW(&survey->arena, size_t, count)};
    if (canvass.replicas_up == NULL || canvass.poll.subjects == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++)
        census->tablets[i].leader_id = 0;
    for (size_t i = 0; i < census->server_count; i++) {
        canvass.server = &census->servers[i];
        canvass.server->leaders = 0;
        if (!canvass.server->up)
            continue;
        canvass.server->bytes = 0;
        ask_server(&canvass, 0);
        ask_server(&canvass, TFS_READ_LEADER);
    }
    for (size_t i = 0; i < count; i++)
        census->tablets[i].health = judge(&census->tablets[i], canvass.replicas_up[i]);
    return 0;
}

/* What the masters have yet to begin or finish: a script that waits for a good status before it
 * stops a server must wait for these too. */
static int add_unfinished(struct tfs_client *client, struct tfs_survey *survey,
                          struct tfs_error *error)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(client->mirror);
    tfs_loads loads = {0};
    int code = tfs_loads_count(catalog, &loads, error);
    survey->masters_changing = catalog->cluster.masters.moving;
    for (size_t i = 0; code == 0 && i < survey->census.tablet_count; i++) {
        struct tfs_census_tablet *tablet = &survey->census.tablets[i];
        const struct tfs_table *table = tfs_table_index_get(&catalog->tables, tablet->table_id);
        if (tablet->health == TFS_TABLET_OK && table != NULL && table->schema != NULL &&
            tablet->placement.count < tfs_replicas_wanted(&loads, table->schema->settings.replicas))
            tablet->health = TFS_TABLET_DEGRADED;
    }
    free(loads.items);
    tfs_catalog_release(catalog);
    return code;
}

/* A new server may have the address of one that was lost. */
static bool answers(struct tfs_client *client, uint64_t server_id)
{
    struct tfs_buffer reply = {0};
    struct tfs_cursor answer = {0};
    struct tfs_error ignored;
    bool same = tfs_client_ask(client, &(struct tfs_question){.operation = TFS_READ_PING},
                               &(struct tfs_subject){.server_id = server_id}, &reply, &answer,
                               &ignored) == 0 &&
                tfs_cursor_varint(&answer) == server_id;
    tfs_buffer_destroy(&reply);
    return same;
}

int tfs_client_survey_servers(struct tfs_client *client, struct tfs_survey *survey,
                              struct tfs_error *error)
{
    *survey = (struct tfs_survey){0};
    struct tfs_census *census = &survey->census;
    TFS_TRY(tfs_client_list(client, &survey->tables, error));
    int code = tfs_client_census(client, &survey->arena, census, error);
    survey->masterless = code == ETIMEDOUT;
    if (!survey->masterless)
        return code;
    TFS_TRY(tfs_client_last_census(client, &survey->arena, census, error));
    for (size_t i = 0; i < census->server_count; i++) {
        struct tfs_census_server *server = &census->servers[i];
        server->up = answers(client, server->id);
        if (server->role == TFS_ROLE_LEADER)
            server->role = TFS_ROLE_FOLLOWER;
    }
    return 0;
}

int tfs_client_survey(struct tfs_client *client, struct tfs_survey *survey, struct tfs_error *error)
{
    TFS_TRY(tfs_client_survey_servers(client, survey, error));
    TFS_TRY(canvass_tablets(client, survey, error));
    return add_unfinished(client, survey, error);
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

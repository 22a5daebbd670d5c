#include "cluster/client/metrics.h"

#include "cluster/client/client_state.h"
#include "cluster/client/survey.h"

#define PATIENCE_US (5 * TFS_SECOND_US)

/* A new server may have the address of one that was lost. */
static bool ask(struct tfs_client *client, const struct tfs_buffer *body,
                struct tfs_figures *figures)
{
    uint64_t server_id = figures->server_id;
    struct tfs_error ignored;
    struct tfs_request request = {TFS_SERVICE_NODE, TFS_LANE_BULK, body,
                                  .deadline_us = tfs_monotonic_us(client->runtime) + PATIENCE_US};
    int code = tfs_router_ask_server(client->router, server_id, &request, &ignored);
    struct tfs_cursor reply = tfs_cursor_of(tfs_buffer_slice(&request.reply));
    bool answered = code == 0 && tfs_figures_decode(&reply, figures, &ignored) == 0 &&
                    figures->server_id == server_id;
    figures->server_id = server_id;
    tfs_buffer_destroy(&request.reply);
    return answered;
}

static int print_all(struct tfs_client *client, struct tfs_survey *survey, struct tfs_buffer *out,
                     struct tfs_error *error)
{
    size_t count = survey->census.server_count;
    struct tfs_figures *figures = TFS_ARENA_NEW(&survey->arena, struct tfs_figures, count);
    if (figures == NULL)
        return tfs_no_memory(error);
    struct tfs_buffer body = {0};
    tfs_buffer_put_u8(&body, TFS_NODE_MEASURE);
    int code = tfs_buffer_check(&body, error);
    for (size_t i = 0; code == 0 && i < count; i++) {
        const struct tfs_census_server *server = &survey->census.servers[i];
        figures[i].server_id = server->id;
        figures[i].address = tfs_client_is_remote(client) ? server->address : "local";
        figures[i].up = server->up && ask(client, &body, &figures[i]);
    }
    tfs_buffer_destroy(&body);
    TFS_TRY(code);
    tfs_figures_print(out, figures, count);
    return tfs_buffer_check(out, error);
}

int tfs_client_metrics(struct tfs_client *client, struct tfs_buffer *out, struct tfs_error *error)
{
    struct tfs_survey survey;
    int code = tfs_client_survey_servers(client, &survey, error);
    if (code == 0)
        code = print_all(client, &survey, out, error);
    tfs_survey_destroy(&survey);
    return code;
}

/* Requests find the replica that will answer, past ones that are dead, silent or do not lead. */
#include "cluster/route/router.h"
#include "support/peer.h"

#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

enum {
    GROUP = 9,
    SERVERS = 3,
    SILENT_SERVER = 4,
    DEAD_SERVER = 5
};

struct server {
    struct cluster *cluster;
    uint64_t id;
    struct tfs_wire *wire;
    atomic_size_t asked;
};

struct cluster {
    struct unit_world *world;
    struct server servers[SERVERS + 1]; /* by id; the first is the client */
    struct tfs_router *router;
    _Atomic uint64_t leader;
    _Atomic int64_t work_us;
    struct tfs_members located;
    int locate_code;
    size_t locate_count;
    int sockets[2];
};

static int answer(void *context, const struct tfs_wire_request *request, struct tfs_buffer *reply,
                  struct tfs_error *error)
{
    struct server *server = context;
    server->asked++;
    if (server->cluster->leader != server->id)
        return tfs_fail(error, TFS_ELSEWHERE, "it does not lead");
    if (request->body.size > 0)
        return tfs_fail(error, EEXIST, "a refusal");
    usleep((useconds_t)server->cluster->work_us);
    tfs_buffer_put_u8(reply, (uint8_t)server->id);
    return 0;
}

static tfs_wire_handler *const handlers[TFS_SERVICE_COUNT] = {[TFS_SERVICE_WRITE] = answer};

static int locate(void *context, uint64_t group_id, int64_t deadline_us, struct tfs_error *error)
{
    struct cluster *cluster = context;
    (void)deadline_us;
    cluster->locate_count++;
    if (cluster->locate_code != 0)
        return tfs_fail(error, cluster->locate_code, "the masters' word");
    return tfs_router_learn_group(cluster->router, group_id, &cluster->located, error);
}

static void learn_port(struct cluster *cluster, uint64_t id, uint16_t port)
{
    struct tfs_error error;
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%d", port);
    OK(tfs_router_learn_server(cluster->router, id, address, &error));
}

/* One that listens is like a stopped process: the kernel accepts, and nothing answers. */
static int hold_port(struct cluster *cluster, uint64_t id, bool listening)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int handle = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(handle, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(handle, (struct sockaddr *)&address, &size), 0);
    assert_true(!listening || listen(handle, 16) == 0);
    learn_port(cluster, id, ntohs(address.sin_port));
    return handle;
}

static int start(void **state)
{
    struct tfs_error error;
    struct cluster *cluster = *state = test_calloc(1, sizeof *cluster);
    cluster->world = unit_world_create(64 * TFS_MIB, 1);
    cluster->located = (struct tfs_members){3, {1, 2, 3}};
    struct tfs_router_options routing = {.runtime = cluster->world->runtime,
                                         .timeout_us = PEER_PATIENCE_US,
                                         .locate = locate,
                                         .context = cluster};
    OK(tfs_router_create(&routing, &cluster->router, &error));
    for (uint64_t id = 0; id <= SERVERS; id++) {
        struct server *server = &cluster->servers[id];
        server->cluster = cluster;
        server->id = id;
        struct tfs_wire_options options = {.listen = "127.0.0.1:0",
                                           .handlers = handlers,
                                           .handler_count = TFS_SERVICE_COUNT,
                                           .context = server};
        OK(tfs_wire_create(&cluster->world->env, &options, &server->wire, &error));
        learn_port(cluster, id, tfs_wire_port(server->wire));
    }
    cluster->sockets[0] = hold_port(cluster, SILENT_SERVER, true);
    cluster->sockets[1] = hold_port(cluster, DEAD_SERVER, false);
    tfs_router_connect(cluster->router, cluster->servers[0].wire);
    return 0;
}

static int stop(void **state)
{
    struct cluster *cluster = *state;
    tfs_router_destroy(cluster->router);
    for (size_t id = 0; id <= SERVERS; id++)
        tfs_wire_destroy(cluster->servers[id].wire);
    close(cluster->sockets[0]);
    close(cluster->sockets[1]);
    unit_world_destroy(cluster->world);
    test_free(cluster);
    return 0;
}

static int ask(struct cluster *cluster, const char *body, int64_t patience_us,
               struct tfs_error *error)
{
    struct tfs_buffer bytes = {0};
    tfs_buffer_put(&bytes, body, strlen(body));
    struct tfs_request request = {.service = TFS_SERVICE_WRITE,
                                  .lane = TFS_LANE_BULK,
                                  .body = &bytes,
                                  .deadline_us =
                                      tfs_monotonic_us(cluster->world->runtime) + patience_us};
    int code = tfs_router_ask_group(cluster->router, GROUP, &request, error);
    assert_true(code != 0 || (request.reply.size == 1 && request.server_id == cluster->leader &&
                              (uint64_t)request.reply.data[0] == cluster->leader));
    tfs_buffer_destroy(&request.reply);
    tfs_buffer_destroy(&bytes);
    return code;
}

static void the_leader_is_found_once_and_then_asked_first(void **state)
{
    struct cluster *cluster = *state;
    struct tfs_error error;
    cluster->leader = 3;
    OK(ask(cluster, "", PEER_PATIENCE_US, &error));
    REFUSED(ask(cluster, "bad", PEER_PATIENCE_US, &error), EEXIST, "a refusal");
    assert_int_equal(cluster->locate_count, 1);
    assert_int_equal(cluster->servers[1].asked, 1);
    assert_int_equal(cluster->servers[3].asked, 2);

    cluster->locate_code = ETIMEDOUT;
    cluster->leader = 1;
    OK(ask(cluster, "", PEER_PATIENCE_US, &error));
}

static void a_group_that_has_moved_is_found_again_and_one_that_is_gone_is_not(void **state)
{
    struct cluster *cluster = *state;
    struct tfs_error error;
    OK(tfs_router_learn_group(cluster->router, GROUP, &(struct tfs_members){1, {1}}, &error));
    cluster->leader = 2;
    OK(ask(cluster, "", PEER_PATIENCE_US, &error));
    cluster->leader = 0;
    cluster->locate_code = ENOENT;
    REFUSED(ask(cluster, "", PEER_PATIENCE_US, &error), ENOENT, "the masters' word");
}

static void with_no_leader_a_request_times_out_with_the_cause(void **state)
{
    struct cluster *cluster = *state;
    struct tfs_error error;
    REFUSED(ask(cluster, "", 100 * TFS_MILLISECOND_US, &error), ETIMEDOUT, "no majority");
    tfs_router_stop(cluster->router);
    REFUSED(ask(cluster, "", PEER_PATIENCE_US, &error), ESHUTDOWN, "stopping");
}

static void a_silent_server_is_given_up_and_a_busy_one_is_not(void **state)
{
    struct cluster *cluster = *state;
    struct tfs_error error;
    struct tfs_buffer nothing = {0};
    struct tfs_request request = {.service = TFS_SERVICE_WRITE, .body = &nothing};
    REFUSED(tfs_router_ask_server(cluster->router, SILENT_SERVER, &request, &error), ETIMEDOUT,
            "it is silent");
    assert_false(request.in_doubt);
    cluster->located = (struct tfs_members){3, {SILENT_SERVER, DEAD_SERVER, 2}};
    cluster->leader = 2;
    cluster->work_us = 2 * TFS_SECOND_US;
    OK(ask(cluster, "", PEER_PATIENCE_US, &error));
    assert_int_equal(cluster->servers[2].asked, 1);
}

#define WITH_CLUSTER(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CLUSTER(the_leader_is_found_once_and_then_asked_first),
        WITH_CLUSTER(a_group_that_has_moved_is_found_again_and_one_that_is_gone_is_not),
        WITH_CLUSTER(with_no_leader_a_request_times_out_with_the_cause),
        WITH_CLUSTER(a_silent_server_is_given_up_and_a_busy_one_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

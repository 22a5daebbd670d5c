/* Finds a cluster from the addresses of its masters. */
#include "cluster/client/connect.h"

#include "cluster/client/catalog.h"

/* Servers that were started just before the mount have this long to begin listening. */
#define ABSENT_PATIENCE_US (2 * TFS_SECOND_US)
#define PAUSE_US (20 * TFS_MILLISECOND_US)
#define POLL_US (500 * TFS_MILLISECOND_US)

static int locate(void *mirror, uint64_t group_id, int64_t deadline_us, struct tfs_error *error)
{
    return tfs_mirror_locate(mirror, group_id, deadline_us, error);
}

/* EINPROGRESS if a server answered that has no cluster yet. */
static int greet(struct tfs_mirror *mirror, const char *seed, struct tfs_error *error)
{
    struct tfs_hello hello;
    int64_t deadline_us = tfs_monotonic_us(mirror->runtime) + ABSENT_PATIENCE_US;
    int code = tfs_hello_ask(mirror->wire, seed, deadline_us, &hello, error);
    if (code == 0 && hello.cluster_id == 0)
        code = tfs_fail(error, EINPROGRESS,
                        "%s is waiting for a cluster, which begins when all of its --masters run",
                        seed);
    if (code == 0) {
        mirror->cluster_id = hello.cluster_id;
        tfs_wire_set_cluster(mirror->wire, hello.cluster_id);
        code = tfs_mirror_teach(mirror, &hello.cluster, error);
    }
    tfs_cluster_destroy(&hello.cluster);
    return code;
}

static bool is_refusal(int code)
{
    return code == EACCES || code == ENOTSUP || code == EPROTO;
}

/* How much a failure says about what to do. */
static int rank(int code)
{
    if (code == 0 || code == ETIMEDOUT)
        return code != 0;
    return is_refusal(code) ? 5 : code == EINPROGRESS ? 4 : code == ECONNREFUSED ? 2 : 3;
}

/* `error` keeps the most telling failure so far. */
static int greet_all(struct tfs_mirror *mirror, struct tfs_error *error)
{
    for (size_t i = 0; i < mirror->seeds.count; i++) {
        struct tfs_error cause;
        int code = greet(mirror, mirror->seeds.addresses[i], &cause);
        if (code == 0)
            return 0;
        if (rank(code) > rank(error->code))
            *error = cause;
    }
    return tfs_error_code(error);
}

static int find_cluster(struct tfs_mirror *mirror, int64_t deadline_us, struct tfs_error *error)
{
    int64_t absent_us =
        TFS_MIN(tfs_monotonic_us(mirror->runtime) + ABSENT_PATIENCE_US, deadline_us);
    error->code = 0;
    for (int code; (code = greet_all(mirror, error)) != 0;) {
        int64_t now_us = tfs_monotonic_us(mirror->runtime);
        if (is_refusal(code) || (code == EINPROGRESS && now_us >= deadline_us))
            return code;
        if (code != EINPROGRESS && now_us >= absent_us)
            return tfs_context(error, "no master answers; check the addresses, and that tabletfs "
                                      "serve runs there");
        tfs_lock(&mirror->lock);
        tfs_wait_until(&mirror->lock, now_us + PAUSE_US);
        tfs_unlock(&mirror->lock);
    }
    return 0;
}

int tfs_client_reach(struct tfs_client *client, const struct tfs_client_options *options,
                     struct tfs_error *error)
{
    struct tfs_mirror *mirror = client->mirror;
    struct tfs_router_options routing = {.runtime = client->runtime,
                                         .timeout_us = options->timeout_us,
                                         .locate = locate,
                                         .context = mirror};
    struct tfs_wire_options wiring = {.key_file = options->key_file};
    TFS_TRY(tfs_seeds_parse(options->masters, &mirror->seeds, error));
    TFS_TRY(tfs_router_create(&routing, &client->router, error));
    TFS_TRY(tfs_wire_create(client->runtime->env, &wiring, &mirror->wire, error));
    tfs_router_connect(client->router, mirror->wire);
    mirror->runtime = client->runtime;
    mirror->router = client->router;
    TFS_TRY(tfs_mirror_init(mirror, error));

    int64_t deadline_us = tfs_router_deadline(client->router);
    TFS_TRY(find_cluster(mirror, deadline_us, error));
    if (tfs_mirror_fetch(mirror, deadline_us, error) != 0)
        return tfs_context(error,
                           "cannot read the catalog, which needs most of the masters running");
    return tfs_chore_start(&client->poller, POLL_US, tfs_client_poll, error);
}

void tfs_client_leave(struct tfs_client *client)
{
    struct tfs_wire *wire = client->mirror->wire;
    if (client->router != NULL)
        tfs_router_stop(client->router);
    if (wire != NULL)
        tfs_wire_stop(wire);
    tfs_chore_stop(&client->poller);
    tfs_mirror_destroy(client->mirror);
    tfs_router_destroy(client->router);
    tfs_wire_destroy(wire);
}

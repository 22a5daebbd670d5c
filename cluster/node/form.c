/* How a new directory founds or joins a cluster.
 *
 * It asks every address in `masters` who is there. If any belongs to a cluster, it joins that. A
 * cluster is founded only when all of them answer and none has one, and only by the first, which
 * stores their ids before it tells anyone. So an emptied directory, whose id is new, can neither
 * vote in the place of the old one nor found a second cluster while any other master survives. */
#include "cluster/node/parts.h"

#include <stdio.h>
#include <unistd.h>

#define HELLO_PATIENCE_US TFS_SECOND_US
#define PAUSE_US (20 * TFS_MILLISECOND_US)

/* What one round of hellos has found. */
struct round {
    struct tfs_cluster founders; /* the seeds that have no cluster and agree with ours */
    size_t own_seed;             /* its position, or SIZE_MAX */
    struct tfs_hello formed;     /* from a seed that has a cluster, if any has */
    struct tfs_error obstacle;   /* the most telling failure */
};

static void destroy_round(struct round *round)
{
    tfs_cluster_destroy(&round->founders);
    tfs_cluster_destroy(&round->formed.cluster);
}

static int add_founder(struct tfs_cluster *cluster, uint64_t id, const char *address,
                       struct tfs_error *error)
{
    struct tfs_server_record record = {.id = id, .may_be_master = true};
    if (tfs_cluster_find(cluster, id) != NULL)
        return tfs_fail(error, EINVAL, "%s is the same server as another of --masters", address);
    if (cluster->masters.count == TFS_MAX_VOTERS)
        return tfs_fail(error, EINVAL, "a cluster has at most %d masters", TFS_MAX_VOTERS);
    snprintf(record.address, sizeof record.address, "%s", address);
    TFS_TRY(TFS_PUSH(&cluster->servers, record, error));
    cluster->masters.members[cluster->masters.count++].server_id = id;
    return 0;
}

static int greet(struct tfs_node *node, size_t position, struct round *round,
                 struct tfs_error *error)
{
    const struct tfs_seeds *seeds = &node->mirror.seeds;
    const char *seed = seeds->addresses[position];
    int64_t deadline_us = tfs_monotonic_us(node->runtime) + HELLO_PATIENCE_US;
    struct tfs_hello hello;
    int code = tfs_hello_ask(node->wire, seed, deadline_us, &hello, error);
    if (code == 0 && hello.server_id == node->id)
        round->own_seed = position;
    if (code == 0 && hello.cluster_id != 0) {
        tfs_cluster_destroy(&round->formed.cluster);
        round->formed = hello;
        return 0;
    }
    tfs_cluster_destroy(&hello.cluster);
    TFS_TRY(code);
    if (memcmp(hello.seeds.addresses, seeds->addresses, sizeof seeds->addresses) != 0)
        return tfs_fail(error, EINVAL,
                        "%s was started with other --masters; give every new master the same",
                        seed);
    return add_founder(&round->founders, hello.server_id, seed, error);
}

static void greet_all(struct tfs_node *node, struct round *round)
{
    *round = (struct round){.own_seed = SIZE_MAX};
    for (size_t i = 0; i < node->mirror.seeds.count; i++) {
        struct tfs_error cause;
        if (strcmp(node->mirror.seeds.addresses[i], node->address) == 0)
            round->own_seed = i;
        int code = greet(node, i, round, &cause);
        if (code != 0 &&
            (round->obstacle.code == 0 || code == EACCES || code == EXDEV || code == EINVAL))
            round->obstacle = cause;
    }
}

static int join(struct tfs_node *node, uint64_t cluster_id, const struct tfs_cluster *cluster,
                bool may_be_master, struct tfs_error *error)
{
    struct tfs_identity identity = {node->id, cluster_id, may_be_master, .cluster = *cluster};
    const struct tfs_placement *masters = &cluster->masters;
    bool founder = masters->generation == 0 && tfs_placement_find(masters, node->id) != NULL;
    for (size_t i = 0; founder && i < TFS_MIN(masters->count, TFS_MAX_VOTERS); i++)
        identity.founders.ids[identity.founders.count++] = masters->members[i].server_id;
    return tfs_node_set_identity(node, &identity, error);
}

static int found(struct tfs_node *node, const struct tfs_cluster *founders, struct tfs_error *error)
{
    struct tfs_env *env = node->runtime->env;
    return join(node, env->random(env) | 1, founders, true, error);
}

static int stand_alone(struct tfs_node *node, struct tfs_error *error)
{
    const struct tfs_identity *identity = &node->identity;
    if (identity->cluster_id == 0) {
        struct tfs_cluster founders = {0};
        int code = add_founder(&founders, node->id, "", error);
        if (code == 0)
            code = found(node, &founders, error);
        tfs_cluster_destroy(&founders);
        return code;
    }
    const struct tfs_cluster *cluster = &identity->cluster;
    if (cluster->servers.count == 1 && tfs_cluster_find(cluster, node->id) != NULL)
        return 0;
    return tfs_node_refuse_alone(node, cluster, error);
}

int tfs_node_refuse_alone(struct tfs_node *node, const struct tfs_cluster *cluster,
                          struct tfs_error *error)
{
    struct tfs_buffer masters = {0};
    for (size_t i = 0; i < cluster->masters.count; i++) {
        const struct tfs_server_record *master =
            tfs_cluster_find(cluster, cluster->masters.members[i].server_id);
        if (master != NULL)
            tfs_buffer_printf(&masters, "%s%s", masters.size > 0 ? "," : "", master->address);
    }
    tfs_error_set(error, EINVAL,
                  "%s is one node of a cluster, and cannot be mounted alone; start it with "
                  "tabletfs serve, and mount the masters: %s",
                  node->directory.text, masters.size > 0 ? masters.data : "");
    tfs_buffer_destroy(&masters);
    return EINVAL;
}

/* EAGAIN if it has to wait. */
static int decide(struct tfs_node *node, struct round *round, struct tfs_error *error)
{
    size_t count = node->mirror.seeds.count;
    bool listed = round->own_seed != SIZE_MAX;
    if (listed && (count % 2 == 0 || count > TFS_MAX_VOTERS))
        return tfs_fail(error, EINVAL, "--masters names %zu, and a cluster has 1, 3 or 5", count);
    if (round->formed.cluster_id != 0)
        return join(node, round->formed.cluster_id, &round->formed.cluster, listed, error);
    if (round->own_seed == 0 && round->founders.masters.count == count)
        return found(node, &round->founders, error);
    return EAGAIN;
}

static int wait_for_masters(struct tfs_node *node, const struct tfs_node_options *options,
                            struct round *round, struct tfs_error *error)
{
    struct tfs_error logged = {0};
    int code;
    while ((code = decide(node, round, error)) == EAGAIN) {
        /* The wire calls a peer silent once it has failed for a second, whatever the cause. */
        bool is_news = round->obstacle.code != ETIMEDOUT || logged.code == 0;
        if (round->obstacle.code != 0 && is_news &&
            strcmp(logged.message, round->obstacle.message) != 0) {
            logged = round->obstacle;
            tfs_log(node->runtime, TFS_LOG_WARNING,
                    "waiting for a cluster, which begins when all of --masters run: %s",
                    logged.message);
        }
        if (options->interrupted != NULL && options->interrupted())
            return tfs_fail(error, EINTR, "stopped while waiting for the masters");
        tfs_lock(&node->lock);
        tfs_wait_until(&node->lock, tfs_monotonic_us(node->runtime) + PAUSE_US);
        tfs_unlock(&node->lock);
        destroy_round(round);
        greet_all(node, round);
    }
    return code;
}

/* A directory that a mount made holds a catalog, which no other cluster can take in. */
static int check_first_serving(struct tfs_node *node, const struct round *round,
                               struct tfs_error *error)
{
    if (round->own_seed != SIZE_MAX && round->obstacle.code != EXDEV)
        return 0;
    return tfs_fail(error, EINVAL,
                    "%s has been mounted, so it is a cluster of its own and cannot join another; "
                    "name its address in --masters, and start the other nodes with empty "
                    "directories",
                    node->directory.text);
}

static bool is_wildcard(const char *address)
{
    return tfs_string_begins(address, "0.0.0.0:") || tfs_string_begins(address, "[::]:");
}

static int name_self(struct tfs_node *node, const struct round *round, struct tfs_error *error)
{
    char host[TFS_HOST_BYTES] = "";
    char address[2 * TFS_ADDRESS_BYTES];
    if (round->own_seed != SIZE_MAX)
        return tfs_address_normalize(node->mirror.seeds.addresses[round->own_seed], node->address,
                                     error);
    gethostname(host, sizeof host - 1);
    snprintf(address, sizeof address, "%s%s", host, strrchr(node->address, ':'));
    return tfs_address_normalize(address, node->address, error);
}

int tfs_node_form(struct tfs_node *node, const struct tfs_node_options *options,
                  struct tfs_error *error)
{
    if (node->wire == NULL)
        return stand_alone(node, error);
    const struct tfs_server_record *own = tfs_cluster_find(&node->identity.cluster, node->id);
    bool is_new = node->identity.cluster_id == 0;
    bool only_mounted = own != NULL && own->address[0] == '\0';
    if (!is_new && !only_mounted && !is_wildcard(node->address))
        return 0;
    struct round round;
    greet_all(node, &round);
    int code = is_new ? wait_for_masters(node, options, &round, error) : 0;
    if (only_mounted)
        code = check_first_serving(node, &round, error);
    if (code == 0 && is_wildcard(node->address))
        code = name_self(node, &round, error);
    destroy_round(&round);
    return code;
}

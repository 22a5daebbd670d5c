/* A server whose log or catalog is damaged has lost votes and promises, so it must never speak
 * under its id again. If the cluster can do without it, it sets its files aside and joins as a new
 * server, which copies each replica before it votes. clear.c removes the files. */
#include "cluster/master/protocol.h"
#include "cluster/node/parts.h"
#include "cluster/replica/damage.h"

#include <inttypes.h>

#define PATIENCE_US (2 * TFS_SECOND_US)

struct inquiry {
    struct tfs_node *node;
    bool (*interrupted)(void); /* or NULL */
    uint64_t doubted_id;       /* the tablet that was last found wanting, or 0 */
};

static bool is_interrupted(const struct inquiry *inquiry)
{
    return inquiry->interrupted != NULL && inquiry->interrupted();
}

/* A majority may work and yet have bad blocks, of which this server has the last good copy. The
 * leader has every commit, and makes way for a sound replica if it finds its own damaged. */
static int ask_leaders(struct inquiry *inquiry, const struct tfs_census *census, bool only_doubted,
                       struct tfs_error *error)
{
    const struct tfs_node *node = inquiry->node;
    for (size_t i = 0; i < census->tablet_count; i++) {
        const struct tfs_census_tablet *tablet = &census->tablets[i];
        if (tfs_placement_find(&tablet->placement, node->id) == NULL ||
            (tablet->id == inquiry->doubted_id) != only_doubted)
            continue;
        if (is_interrupted(inquiry) ||
            !tfs_ask_to_vouch(node->router, tablet->leader_id, tablet->id, 0, NULL)) {
            inquiry->doubted_id = tablet->id;
            return tfs_fail(error, EAGAIN, "tablet %" PRIu64 " has no leader with a sound replica",
                            tablet->id);
        }
    }
    return 0;
}

/* ENOTRECOVERABLE if it has the only replica of something, and EAGAIN if it has to wait. */
static int weigh(const struct tfs_node *node, const struct tfs_census *census,
                 struct tfs_error *error)
{
    int code = 0;
    const struct tfs_census_server *own = tfs_census_server(census, node->id);
    /* Until then the master still counts what this server last reported. */
    if (own != NULL && own->up)
        code = tfs_fail(error, EAGAIN, "the masters have yet to miss it");
    for (size_t i = 0; i < census->tablet_count; i++) {
        const struct tfs_census_tablet *tablet = &census->tablets[i];
        if (tfs_placement_find(&tablet->placement, node->id) == NULL)
            continue;
        if (tablet->placement.count == 1)
            return tfs_fail(error, ENOTRECOVERABLE, "it has the only replica of tablet %" PRIu64,
                            tablet->id);
        if (code == 0 && tablet->health == TFS_TABLET_UNAVAILABLE)
            code = tfs_fail(error, EAGAIN, "tablet %" PRIu64 " has no majority without it",
                            tablet->id);
    }
    return code;
}

static int ask_masters(struct tfs_node *node, struct tfs_arena *arena, struct tfs_census *census,
                       struct tfs_error *error)
{
    const struct tfs_placement *masters = &node->identity.cluster.masters;
    if (masters->count == 1 && masters->members[0].server_id == node->id)
        return tfs_fail(error, ENOTRECOVERABLE, "it is the only master");
    int64_t deadline_us = tfs_monotonic_us(node->runtime) + PATIENCE_US;
    /* The fetch gives the addresses of servers that have joined since this one last ran. */
    if (tfs_mirror_fetch(&node->mirror, deadline_us, error) != 0 ||
        tfs_masters_census(node->router, deadline_us, arena, census, error) != 0)
        return tfs_fail(error, EAGAIN, "no majority of the masters answers");
    return weigh(node, census, error);
}

/* The doubted tablet goes first, so that waiting for it does not read the rest again and again.
 * Reading takes long, so the masters have the last word too. */
static int inquire(struct inquiry *inquiry, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_census census = {0};
    int code = ask_masters(inquiry->node, &arena, &census, error);
    if (code == 0)
        code = ask_leaders(inquiry, &census, true, error);
    if (code == 0)
        code = ask_leaders(inquiry, &census, false, error);
    if (code == 0)
        code = ask_masters(inquiry->node, &arena, &census, error);
    tfs_arena_destroy(&arena);
    return code;
}

int tfs_node_disown(struct tfs_node *node, const struct tfs_node_options *options,
                    struct tfs_error *error)
{
    struct inquiry inquiry = {.node = node, .interrupted = options->interrupted};
    struct tfs_error obstacle;
    struct tfs_error logged = {0};
    int code;
    tfs_log(node->runtime, TFS_LOG_ERROR,
            "%s; this server will start afresh if the others have all that it holds, so keep them "
            "running",
            error->message);
    while ((code = inquire(&inquiry, &obstacle)) == EAGAIN) {
        if (strcmp(logged.message, obstacle.message) != 0)
            tfs_log(node->runtime, TFS_LOG_WARNING, "waiting to start afresh: %s",
                    obstacle.message);
        logged = obstacle;
        if (is_interrupted(&inquiry))
            return tfs_fail(error, EINTR, "stopped while waiting for the masters");
        tfs_lock(&node->lock);
        tfs_wait_until(&node->lock, tfs_monotonic_us(node->runtime) + TFS_BEAT_US);
        tfs_unlock(&node->lock);
    }
    if (code != 0) {
        tfs_error_hint(error, "the server cannot start afresh, because %s", obstacle.message);
        return tfs_error_code(error);
    }
    tfs_log(node->runtime, TFS_LOG_WARNING,
            "the other servers have all that %s holds, so it sets its files aside and starts "
            "afresh as a new server",
            node->directory.text);
    TFS_TRY(tfs_identity_disown(node->runtime->env, node->directory.text, error));
    node->disowned = true;
    return tfs_fail(error, EIO, "%s has been disowned", node->directory.text);
}

/* While it runs, memory has all that these files do, so no fresh start is needed. */
int tfs_node_mend(void *context, struct tfs_error *error)
{
    struct tfs_node *node = context;
    tfs_lock(&node->reconciling);
    int code = tfs_identity_mend(node->runtime, node->directory.text, &node->identity, error);
    tfs_unlock(&node->reconciling);
    if (code == 0 && node->is_master)
        code = tfs_master_rewrite(node->steward.master, error);
    /* A full disk is no reason to fail a scrub that has found nothing. */
    if (code == ENOSPC)
        tfs_log(node->runtime, TFS_LOG_WARNING,
                "the scrub cannot write the identity and the catalog afresh: %s; free some disk",
                error->message);
    return code == ENOSPC ? 0 : code;
}

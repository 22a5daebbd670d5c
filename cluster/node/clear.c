/* Removes the files that an earlier server has set aside, once the cluster is whole without them.
 * That decision is never stored, so after a crash it is made again. */
#include "base/order.h"
#include "cluster/master/protocol.h"
#include "cluster/node/aside.h"
#include "cluster/node/parts.h"

#include <stdlib.h>

#define PATIENCE_US (2 * TFS_SECOND_US)
#define PAUSE_US TFS_SECOND_US

struct clearing {
    struct tfs_node *node;
    struct tfs_arena arena;
    struct tfs_census census;
    tfs_aside_tablets tablets; /* ascending */
};

/* The earlier server reports nothing, so then no group counts on it any more. */
static bool is_whole(struct clearing *clearing)
{
    const struct tfs_node *node = clearing->node;
    struct tfs_census *census = &clearing->census;
    struct tfs_error ignored;
    if (tfs_masters_census(node->router, tfs_monotonic_us(node->runtime) + PATIENCE_US,
                           &clearing->arena, census, &ignored) != 0)
        return false;
    bool whole = tfs_census_server(census, node->id) != NULL;
    for (size_t i = 0; i < census->server_count; i++)
        whole &= census->servers[i].up || census->servers[i].role == TFS_ROLE_NONE;
    for (size_t i = 0; i < census->tablet_count; i++)
        whole &= census->tablets[i].health == TFS_TABLET_OK;
    return whole;
}

static bool was_held(const struct clearing *clearing, uint64_t tablet_id)
{
    const tfs_aside_tablets *tablets = &clearing->tablets;
    return tablets->count > 0 && bsearch(&tablet_id, tablets->items, tablets->count,
                                         sizeof tablet_id, tfs_compare_u64) != NULL;
}

static bool is_sound(struct tfs_node *node, const struct tfs_census_tablet *tablet)
{
    bool sound = tfs_ask_to_vouch(node->router, tablet->leader_id, tablet->id, 0, NULL);
    node->doubted_id = sound ? 0 : tablet->id;
    return sound;
}

/* Whole tables are read, since a split may have given the rows to another tablet. The doubted one
 * goes first, so that waiting for it does not read the rest again and again. */
static bool are_sound(struct clearing *clearing)
{
    struct tfs_node *node = clearing->node;
    const struct tfs_census_tablet *tablets = clearing->census.tablets;
    size_t count = clearing->census.tablet_count;
    for (size_t i = 0; i < count; i++)
        if (tablets[i].id == node->doubted_id && !is_sound(node, &tablets[i]))
            return false;
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        bool held = false;
        for (; end < count && tablets[end].table_id == tablets[begin].table_id; end++)
            held |= was_held(clearing, tablets[end].id);
        for (size_t i = begin; held && i < end; i++)
            if (!is_sound(node, &tablets[i]))
                return false;
    }
    return true;
}

/* Reading takes long, so the masters have the last word too. */
static int clear_if_safe(struct clearing *clearing, struct tfs_error *error)
{
    struct tfs_node *node = clearing->node;
    tfs_aside_tablets *tablets = &clearing->tablets;
    if (!is_whole(clearing))
        return 0;
    TFS_TRY(tfs_aside_list(node->runtime->env, node->directory.text, tablets, error));
    if (tablets->count > 0)
        qsort(tablets->items, tablets->count, sizeof(uint64_t), tfs_compare_u64);
    if (!are_sound(clearing) || !is_whole(clearing))
        return 0;
    TFS_TRY(tfs_aside_remove(node->runtime->env, node->directory.text, error));
    tfs_log(node->runtime, TFS_LOG_INFO,
            "the cluster is whole, so the files that were set aside in %s have been removed",
            node->directory.text);
    node->has_aside = false;
    return 0;
}

static void clear(void *context)
{
    struct clearing clearing = {.node = context};
    struct tfs_error error;
    if (clearing.node->has_aside && clear_if_safe(&clearing, &error) != 0) {
        tfs_log(clearing.node->runtime, TFS_LOG_WARNING,
                "the files that were set aside stay until the next start: %s", error.message);
        clearing.node->has_aside = false;
    }
    free(clearing.tablets.items);
    tfs_arena_destroy(&clearing.arena);
}

int tfs_node_start_clearing(struct tfs_node *node, struct tfs_error *error)
{
    TFS_TRY(tfs_aside_exists(node->runtime->env, node->directory.text, &node->has_aside, error));
    if (!node->has_aside)
        return 0;
    tfs_log(node->runtime, TFS_LOG_WARNING,
            "the files named *.aside* under %s are an earlier server's, and are kept until the "
            "cluster is whole without them; remove them yourself only if this disk needs the room",
            node->directory.text);
    return tfs_chore_start(&node->clearer, PAUSE_US, clear, error);
}

#include "cluster/node/measure.h"

#include "base/usage.h"
#include "cluster/node/parts.h"
#include "cluster/replica/measure.h"

static void measure_memory(struct tfs_runtime *runtime, uint64_t *slots)
{
    struct tfs_cache_usage cache = tfs_cache_usage(runtime->cache);
    slots[TFS_METER_CACHE_HITS] = cache.hits;
    slots[TFS_METER_CACHE_MISSES] = cache.misses;
    slots[TFS_METER_CACHE_BYTES] = cache.used_bytes;
    slots[TFS_METER_CACHE_LIMIT] = cache.limit_bytes;
    slots[TFS_METER_STORES_BYTES] = runtime->stores.used_bytes;
    slots[TFS_METER_STORES_LIMIT] = runtime->stores.limit_bytes;
    slots[TFS_METER_WORK_BYTES] = runtime->work.used_bytes;
    slots[TFS_METER_WORK_LIMIT] = runtime->work.limit_bytes;
    slots[TFS_METER_RESIDENT_BYTES] = tfs_resident_bytes();
}

static void measure_masters(struct tfs_node *node, uint64_t *slots)
{
    slots[TFS_METER_CUT_OFF] = node->beater_complaint != 0 || node->keeper_complaint == ESTALE;
    if (!node->is_master)
        return;
    struct tfs_group *group = tfs_master_group(node->steward.master);
    slots[TFS_METER_MASTER_LEADER] = tfs_group_leader(group) == node->id;
    slots[TFS_METER_MASTER_TERM] = tfs_group_status(group).term;
}

int tfs_node_measure(struct tfs_node *node, struct tfs_figures *figures, struct tfs_error *error)
{
    *figures = (struct tfs_figures){.server_id = node->id, .address = node->address, .up = true};
    TFS_TRY(tfs_server_measure(node->server, figures, error));
    measure_memory(node->runtime, figures->slots);
    measure_masters(node, figures->slots);
    return 0;
}

int tfs_node_serve_measure(struct tfs_node *node, struct tfs_buffer *reply, struct tfs_error *error)
{
    struct tfs_figures figures;
    TFS_TRY(tfs_node_measure(node, &figures, error));
    tfs_figures_encode(reply, &figures);
    return tfs_buffer_check(reply, error);
}

#include "cluster/replica/measure.h"

#include "cluster/replica/calls.h"

static uint64_t slowest_follower(struct tfs_replica *replica)
{
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return 0;
    struct tfs_membership members = tfs_group_members(group);
    tfs_replica_leave(replica);
    uint64_t lag = 0;
    for (size_t i = 0; i < members.count; i++) {
        if (members.items[i].id != replica->host->server_id)
            lag = TFS_MAX(lag, members.items[i].lag);
    }
    return lag;
}

static int count_damaged_blocks(struct tfs_replica *replica, uint64_t *count,
                                struct tfs_error *error)
{
    tfs_block_list blocks = {0};
    int code = tfs_tablet_list_blocks(replica->tablet, &blocks, error);
    for (size_t i = 0; i < blocks.count; i++)
        *count += tfs_block_is_suspect(blocks.items[i]);
    tfs_block_list_destroy(&blocks);
    return code;
}

static int add_replica(struct tfs_replica *replica, uint64_t *slots, struct tfs_error *error)
{
    slots[TFS_METER_REPLICAS]++;
    if (replica->failure.code != 0) {
        slots[TFS_METER_DAMAGED_REPLICAS]++;
        return 0;
    }
    struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
    slots[TFS_METER_STORED_BYTES] += stat.stored_bytes;
    slots[TFS_METER_UNFLUSHED_BYTES] += stat.active_bytes + stat.frozen_bytes;
    slots[TFS_METER_UNFLUSHED_ENTRIES] +=
        stat.applied_index - TFS_MIN(stat.saved_index, stat.applied_index);
    slots[TFS_METER_COMPACTIONS_DUE] += replica->compaction_due;
    slots[TFS_METER_OVERLAP] = TFS_MAX(slots[TFS_METER_OVERLAP], (uint64_t)stat.overlap);
    if (tfs_replica_term(replica) != 0) {
        uint64_t lag = slowest_follower(replica);
        slots[TFS_METER_LEADERS]++;
        slots[TFS_METER_ROWS] += stat.rows;
        slots[TFS_METER_LAG_ENTRIES] = TFS_MAX(slots[TFS_METER_LAG_ENTRIES], lag);
    }
    bool sound = replica->damage.condition == TFS_BLOCKS_SOUND;
    slots[TFS_METER_DAMAGED_REPLICAS] +=
        !sound || stat.broken || tfs_replica_log_status(replica).failed;
    return sound ? 0 : count_damaged_blocks(replica, &slots[TFS_METER_DAMAGED_BLOCKS], error);
}

int tfs_server_measure(struct tfs_server *server, struct tfs_figures *figures,
                       struct tfs_error *error)
{
    tfs_meters_read(&server->meters, figures);
    figures->slots[TFS_METER_DISK_FULL] =
        tfs_room_is_full(&server->room, tfs_room_measure(&server->room));
    tfs_replicas replicas = {0};
    int code = tfs_roster_list(&server->roster, &replicas, error);
    for (size_t i = 0; code == 0 && i < replicas.count; i++)
        code = add_replica(replicas.items[i], figures->slots, error);
    tfs_replicas_destroy(&replicas);
    return code;
}

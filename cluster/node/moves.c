/* Gives each group that this server leads the voters that the catalog wants for it. */
#include "cluster/node/parts.h"

#include <stdlib.h>

struct drive {
    struct tfs_node *node;
    const struct tfs_cluster *cluster; /* during a visit */
    size_t moving;                     /* of the groups that this server has a replica of */
    tfs_reports moved;
};

_Static_assert((int)TFS_MAX_PLACED <= (int)TFS_MAX_GROUP_SIZE, "every member may be lost");

static struct tfs_voters target_of(const struct tfs_cluster *cluster,
                                   const struct tfs_placement *placement)
{
    struct tfs_voters voters = {0};
    for (size_t i = 0; i < placement->count; i++) {
        const struct tfs_holder *member = &placement->members[i];
        const struct tfs_server_record *server = tfs_cluster_find(cluster, member->server_id);
        voters.revision = TFS_MAX(voters.revision, member->since);
        if (!member->leaving && voters.count < TFS_MAX_VOTERS)
            voters.ids[voters.count++] = member->server_id;
        if (member->leaving && (server == NULL || server->replaced))
            voters.lost_ids[voters.lost_count++] = member->server_id;
    }
    return voters;
}

static int set_voters(struct tfs_node *node, uint64_t group_id, struct tfs_voters voters,
                      struct tfs_error *error)
{
    if (group_id == TFS_CATALOG_GROUP_ID)
        return node->is_master
                   ? tfs_group_set_voters(tfs_master_group(node->steward.master), voters, 0, error)
                   : TFS_ELSEWHERE;
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_server_find(node->server, group_id, &replica, error));
    int code = tfs_replica_set_voters(replica, voters, error);
    tfs_replica_release(replica);
    return code;
}

static int count_move(struct drive *drive, uint64_t group_id, const struct tfs_placement *placement,
                      struct tfs_error *error)
{
    (void)group_id, (void)placement, (void)error;
    drive->moving++;
    return 0;
}

static int push_move(struct drive *drive, uint64_t group_id, const struct tfs_placement *placement,
                     struct tfs_error *error)
{
    if (set_voters(drive->node, group_id, target_of(drive->cluster, placement), error) != 0)
        return 0;
    struct tfs_report done = {.group_id = group_id, .generation = placement->generation};
    return TFS_PUSH(&drive->moved, done, error);
}

static bool concerns(const struct drive *drive, const struct tfs_placement *placement)
{
    return placement->moving && tfs_placement_find(placement, drive->node->id) != NULL;
}

static int visit_moves(struct drive *drive,
                       int (*visit)(struct drive *, uint64_t group_id, const struct tfs_placement *,
                                    struct tfs_error *),
                       struct tfs_error *error)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(&drive->node->mirror);
    int code = 0;
    drive->cluster = &catalog->cluster;
    if (concerns(drive, &catalog->cluster.masters))
        code = visit(drive, TFS_CATALOG_GROUP_ID, &catalog->cluster.masters, error);
    for (size_t i = 0; i < catalog->tables.by_id.count; i++) {
        const struct tfs_table *table = catalog->tables.by_id.items[i];
        for (size_t j = 0; code == 0 && j < table->tablet_count; j++)
            if (concerns(drive, &table->placements[j]))
                code = visit(drive, table->tablet_ids[j], &table->placements[j], error);
    }
    tfs_catalog_release(catalog);
    return code;
}

int tfs_node_drive_moves(struct tfs_node *node, int64_t deadline_us, struct tfs_error *error)
{
    struct drive drive = {.node = node};
    int code = visit_moves(&drive, count_move, error);
    /* An old placement could undo a move that has been completed since. */
    if (code == 0 && drive.moving > 0)
        code = tfs_mirror_fetch(&node->mirror, deadline_us, error);
    if (code == 0 && drive.moving > 0)
        code = visit_moves(&drive, push_move, error);
    tfs_reports_sort(&drive.moved);
    tfs_lock(&node->lock);
    free(node->moved.items);
    node->moved = drive.moved;
    tfs_unlock(&node->lock);
    if (drive.moved.count > 0)
        tfs_chore_poke(&node->beater);
    return code;
}

/* Our configurations, as libraft is to see them. A server that was removed may return empty, and
 * then catches up through configurations that name its earlier replica. If it acted as that voter,
 * whose log and votes it has forgotten, it could lead beside the true leader. So in those it has
 * the library's role of a spare, which neither stands nor votes. */
#include "raftlog/group/core.h"

static int role_of(const struct tfs_core *core, const struct tfs_membership *members, size_t index)
{
    if (members->items[index].id == core->raft.id && members->revision < core->born_revision)
        return RAFT_SPARE;
    return members->items[index].votes ? RAFT_VOTER : RAFT_STANDBY;
}

int tfs_core_translate(struct tfs_core *core, const struct tfs_membership *members,
                       struct raft_configuration *out, struct tfs_error *error)
{
    int result = 0;
    raft_configuration_init(out);
    for (size_t i = 0; result == 0 && i < members->count; i++) {
        uint64_t id = members->items[i].id;
        struct tfs_raft_address address = tfs_raft_address(id);
        result = raft_configuration_add(out, id, address.text, role_of(core, members, i));
    }
    if (result != 0)
        raft_configuration_close(out);
    core->revision = TFS_MAX(core->revision, members->revision);
    return tfs_raft_check(result, error);
}

int tfs_core_translate_stamp(struct tfs_core *core, const struct tfs_stamp *stamp,
                             struct raft_snapshot_metadata *metadata, struct tfs_error *error)
{
    metadata->index = stamp->index;
    metadata->term = stamp->term;
    metadata->configuration_index = stamp->configuration_index;
    struct tfs_membership members;
    tfs_configuration_decode(stamp->configuration, &members);
    return tfs_core_translate(core, &members, &metadata->configuration, error);
}

uint64_t tfs_core_configuration_index(const struct tfs_core *core)
{
    uint64_t pending = core->raft.configuration_uncommitted_index;
    return pending != 0 ? pending : core->raft.configuration_committed_index;
}

struct tfs_membership tfs_core_members(const struct tfs_core *core)
{
    const struct raft_configuration *configuration = &core->raft.configuration;
    struct tfs_membership members = {.index = tfs_core_configuration_index(core),
                                     .revision = core->revision,
                                     .committed = configuration->n > 0 &&
                                                  core->raft.configuration_uncommitted_index == 0,
                                     .count = configuration->n};
    for (size_t i = 0; i < members.count; i++) {
        members.items[i].id = configuration->servers[i].id;
        members.items[i].votes = configuration->servers[i].role == RAFT_VOTER;
        if (configuration->servers[i].role == RAFT_SPARE)
            members.revision = 0;
    }
    return members;
}

/* Keeping the log short. A machine's snapshot ends at a command, so none covers the barriers and
 * configurations that follow an idle group's last one. Those are written again instead. */
#include "raftlog/group/group.h"

#include <stdlib.h>

/* Past this, snapshots are asked for. It bounds the time to restart. */
#define LOG_BYTES (64 * TFS_MIB)

/* All of one group's entries, on their way to the end of the log. */
struct renewal {
    struct tfs_group *group;
    uint64_t floor_index, last_index, last_term;
    TFS_LIST(struct tfs_record) records;
    struct tfs_wal_append append;
    bool reserved;
};

struct trim {
    uint64_t unretained_segment, old_segment; /* the newest of each kind, or 0 */
    TFS_LIST(struct renewal) renewals;
    struct tfs_arena data;
    struct tfs_buffer recalled;
};

static bool is_all_saved(const struct tfs_group *group)
{
    return !group->failed && group->peers.tail.unsaved == NULL && group->peers.snapshot == NULL &&
           group->core.persisted_index == group->core.last_index;
}

/* With the group's lock. True if the machine should take a snapshot. */
static bool examine(struct trim *trim, struct tfs_group *group)
{
    struct tfs_error ignored;
    const struct tfs_core *core = &group->core;
    if (group->retains)
        tfs_group_release(group, trim->unretained_segment);
    uint64_t last_old = tfs_wal_last_in(group->log, trim->old_segment);
    /* A seeded group writes its first entry although its snapshot covers that. */
    if (last_old > 0 && core->floor_index == TFS_SEED_INDEX)
        tfs_wal_release(group->log, TFS_SEED_INDEX);
    if (last_old <= core->snapshot_index)
        return false;
    if (tfs_group_last_command(group, core->last_index) != 0)
        return true;
    if (!group->retains && is_all_saved(group)) {
        struct renewal renewal = {.group = group,
                                  .floor_index = core->floor_index,
                                  .last_index = core->last_index,
                                  .last_term = tfs_group_term_at(group, core->last_index)};
        (void)TFS_PUSH(&trim->renewals, renewal, &ignored); /* or at the next trim */
    }
    return false;
}

/* Memory has all of a barrier, and of the newest configuration. False for any other entry. */
static bool recall(struct tfs_group *group, uint64_t index, struct tfs_buffer *data,
                   struct tfs_record *entry)
{
    tfs_lock(&group->lock);
    bool known =
        is_all_saved(group) && index > group->core.floor_index && index <= group->core.last_index;
    if (known)
        *entry = tfs_group_outline(group, index);
    if (known && entry->kind != TFS_RECORD_BARRIER) {
        struct tfs_membership members = tfs_core_members(&group->core);
        known = entry->kind == TFS_RECORD_CONFIGURATION && members.index == index &&
                members.revision >= group->core.born_revision;
        data->size = 0;
        tfs_configuration_encode(data, &members);
        entry->data = tfs_buffer_slice(data);
    }
    tfs_unlock(&group->lock);
    return known && !data->failed;
}

static int read_entries(struct trim *trim, struct renewal *renewal, struct tfs_fetch *fetch,
                        size_t *bytes, struct tfs_error *error)
{
    for (uint64_t index = renewal->floor_index + 1; index <= renewal->last_index; index++) {
        struct tfs_record entry;
        int code = tfs_group_fetch(renewal->group, index, fetch, &entry, error);
        if (code != 0 && (code != EIO || !recall(renewal->group, index, &trim->recalled, &entry)))
            return code;
        char *copy = tfs_arena_array(&trim->data, entry.data.size + 1, 1);
        if (copy == NULL)
            return tfs_no_memory(error);
        if (entry.data.size > 0)
            entry.data.data = memcpy(copy, entry.data.data, entry.data.size);
        *bytes += entry.data.size;
        TFS_TRY(TFS_PUSH(&renewal->records, entry, error));
    }
    return 0;
}

static int prepare(struct trim *trim, struct renewal *renewal, struct tfs_error *error)
{
    struct tfs_fetch fetch = {0};
    size_t bytes = 0;
    int code = read_entries(trim, renewal, &fetch, &bytes, error);
    tfs_fetch_destroy(&fetch);
    if (code == ENOENT)
        return 0; /* the group has moved on */
    TFS_TRY(code);
    TFS_TRY(tfs_wal_reserve(renewal->group->log, renewal->records.count, bytes, &renewal->append,
                            error));
    renewal->reserved = true;
    return 0;
}

/* The first record replaces the rest, and all are in one write, so a crash leaves the same log. */
static void submit_if_unchanged(struct renewal *renewal)
{
    struct tfs_group *group = renewal->group;
    tfs_lock(&group->lock);
    renewal->reserved = is_all_saved(group) && group->core.floor_index == renewal->floor_index &&
                        group->core.last_index == renewal->last_index &&
                        tfs_group_term_at(group, renewal->last_index) == renewal->last_term;
    if (renewal->reserved)
        tfs_wal_submit(&renewal->append, renewal->records.items, renewal->records.count);
    else
        tfs_wal_cancel(&renewal->append);
    tfs_unlock(&group->lock);
}

/* All are submitted before any is waited for, so they share an fsync. */
static int renew(struct trim *trim, struct tfs_error *error)
{
    struct renewal *renewals = trim->renewals.items;
    int code = 0;
    for (size_t i = 0; code == 0 && i < trim->renewals.count; i++)
        code = prepare(trim, &renewals[i], error);
    for (size_t i = 0; i < trim->renewals.count; i++)
        if (renewals[i].reserved)
            submit_if_unchanged(&renewals[i]);
    for (size_t i = 0; i < trim->renewals.count; i++) {
        if (renewals[i].reserved && tfs_wal_wait(&renewals[i].append, error) != 0)
            code = EIO;
        free(renewals[i].records.items);
    }
    return code;
}

static void examine_groups(struct trim *trim, struct tfs_raftlog *raftlog)
{
    /* Entries are retained only for peers. */
    if (trim->old_segment == 0 && raftlog->network == NULL)
        return;
    tfs_lock(&raftlog->lock);
    for (struct tfs_group *group = raftlog->groups; group != NULL; group = group->hh.next) {
        if (!group->retains && trim->old_segment == 0)
            continue;
        tfs_lock(&group->lock);
        bool wants_snapshot = examine(trim, group);
        tfs_unlock(&group->lock);
        if (wants_snapshot)
            group->machine->snapshot(group->machine);
    }
    tfs_unlock(&raftlog->lock);
}

int tfs_raftlog_trim(struct tfs_raftlog *raftlog, struct tfs_error *error)
{
    struct tfs_error renewal_error;
    uint64_t retained_bytes =
        atomic_exchange(&raftlog->short_of_room, false) ? 0 : raftlog->retained_bytes;
    struct trim trim = {.unretained_segment = tfs_wal_excess(raftlog->wal, retained_bytes),
                        .old_segment = tfs_wal_excess(raftlog->wal, LOG_BYTES)};
    uint64_t condemned = tfs_wal_condemned(raftlog->wal);
    trim.unretained_segment = TFS_MAX(trim.unretained_segment, condemned);
    trim.old_segment = TFS_MAX(trim.old_segment, condemned);
    tfs_lock(&raftlog->trimming);
    examine_groups(&trim, raftlog);
    int code = renew(&trim, &renewal_error);
    tfs_unlock(&raftlog->trimming);
    free(trim.renewals.items);
    tfs_arena_destroy(&trim.data);
    tfs_buffer_destroy(&trim.recalled);
    /* Removing files is what makes room, so it is done even if renewing found none. */
    TFS_TRY(tfs_wal_trim(raftlog->wal, error));
    if (code != 0)
        *error = renewal_error;
    return code;
}

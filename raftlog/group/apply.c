/* From committed entries to the machine. */
#include "raftlog/group/group.h"

#include <inttypes.h>
#include <utlist.h>

int tfs_group_fetch(struct tfs_group *group, uint64_t index, struct tfs_fetch *fetch,
                    struct tfs_record *entry, struct tfs_error *error)
{
    tfs_held_release(fetch->held);
    tfs_lock(&group->lock);
    bool unwritten = group->unwritten;
    fetch->held = tfs_tail_find(&group->peers.tail, index);
    if (fetch->held != NULL) {
        tfs_reference_add(&fetch->held->references);
        *entry = fetch->held->record;
    }
    tfs_unlock(&group->lock);
    if (fetch->held != NULL)
        return 0;
    if (!unwritten)
        return tfs_wal_read(group->log, index, &fetch->reader, entry, error);
    struct tfs_record records[TFS_BOOTSTRAP_RECORDS];
    tfs_group_bootstrap(group, records);
    *entry = records[1];
    return 0;
}

void tfs_fetch_destroy(struct tfs_fetch *fetch)
{
    tfs_held_release(fetch->held);
    tfs_wal_reader_destroy(&fetch->reader);
}

static int apply_configuration(struct tfs_group *group, const struct tfs_record *entry,
                               struct tfs_error *error)
{
    group->configuration_index = entry->index;
    group->configuration.size = 0;
    tfs_buffer_put(&group->configuration, entry->data.data, entry->data.size);
    return tfs_buffer_check(&group->configuration, error);
}

static int apply_entry(struct tfs_group *group, const struct tfs_record *entry, void *reply,
                       struct tfs_error *error)
{
    if (entry->kind == TFS_RECORD_CONFIGURATION)
        return apply_configuration(group, entry, error);
    if (entry->kind == TFS_RECORD_BARRIER)
        return 0;
    struct tfs_stamp stamp = {entry->index, entry->term, group->configuration_index,
                              tfs_buffer_slice(&group->configuration)};
    group->stamp.size = 0;
    tfs_stamp_encode(&group->stamp, &stamp);
    TFS_TRY(tfs_buffer_check(&group->stamp, error));
    struct tfs_entry command = {entry->index, entry->term, entry->data,
                                tfs_buffer_slice(&group->stamp)};
    return group->machine->apply(group->machine, &command, reply, error);
}

static int fetch_and_apply(struct tfs_group *group, uint64_t index, struct tfs_fetch *fetch,
                           struct tfs_error *error)
{
    struct tfs_record entry;
    TFS_TRY(tfs_group_fetch(group, index, fetch, &entry, error));
    return apply_entry(group, &entry, NULL, error) == 0
               ? 0
               : tfs_context(error, "entry %" PRIu64, index);
}

/* The rest run with `lock`. */

/* A proposal of an earlier leadership may have been replaced by another entry at its index. */
static struct tfs_group_proposal *find_proposal(struct tfs_group *group, uint64_t index)
{
    uint64_t term = tfs_core_leading_term(&group->core);
    for (struct tfs_group_proposal *proposal = group->proposals; proposal != NULL;
         proposal = proposal->next) {
        const struct tfs_record *command = tfs_group_proposal_command(proposal);
        if (command->term == term && command->index >= index)
            return command->index == index ? proposal : NULL;
    }
    return NULL;
}

static int apply_proposal(struct tfs_group *group, struct tfs_group_proposal *proposal,
                          struct tfs_error *error)
{
    proposal->claimed = true;
    tfs_unlock(&group->lock);
    int code = apply_entry(group, tfs_group_proposal_command(proposal), proposal->reply, error);
    tfs_lock(&group->lock);
    proposal->claimed = false;
    TFS_TRY(code);
    proposal->applied = true;
    DL_DELETE(group->proposals, proposal);
    return 0;
}

static int apply_next(struct tfs_group *group, struct tfs_fetch *fetch, struct tfs_error *error)
{
    uint64_t index = group->applied_index + 1;
    struct tfs_group_proposal *proposal = find_proposal(group, index);
    if (proposal != NULL) {
        TFS_TRY(apply_proposal(group, proposal, error));
    } else {
        tfs_unlock(&group->lock);
        int code = fetch_and_apply(group, index, fetch, error);
        tfs_lock(&group->lock);
        TFS_TRY(code);
    }
    group->applied_index = index;
    tfs_wake_all(&group->lock);
    return 0;
}

int tfs_group_apply_committed(struct tfs_group *group, struct tfs_error *error)
{
    uint64_t last = tfs_core_applicable_index(&group->core);
    struct tfs_fetch fetch = {0};
    int code = 0;
    while (code == 0 && group->applied_index < last && !group->peers.closing) {
        code = apply_next(group, &fetch, error);
        if (code == 0 && !group->alone)
            tfs_group_tell(group);
    }
    tfs_fetch_destroy(&fetch);
    return code;
}

void tfs_group_tell(struct tfs_group *group)
{
    while (group->told_term != tfs_group_serving_term(group)) {
        /* Between two leaderships the machine hears that the first has ended. */
        uint64_t term = group->told_term != 0 ? 0 : tfs_group_serving_term(group);
        group->told_term = term;
        tfs_unlock(&group->lock);
        if (group->machine->lead != NULL)
            group->machine->lead(group->machine, term);
        tfs_lock(&group->lock);
    }
}

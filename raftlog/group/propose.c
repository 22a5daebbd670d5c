/* From a proposal to its result. A group has no thread: the first proposer back from the disk
 * applies all of that group's committed entries. It holds nothing of the log meanwhile, so a slow
 * machine delays only its own group. */
#include "raftlog/group/group.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

/* It lives on its proposer's stack. */
struct tfs_proposal {
    struct tfs_record records[TFS_BOOTSTRAP_RECORDS + 1]; /* the command is last */
    void *reply;
    struct tfs_wal_append append;
    struct tfs_proposal *prev, *next;
};

static struct tfs_record *command_of(struct tfs_proposal *proposal)
{
    return &proposal->records[TFS_BOOTSTRAP_RECORDS];
}

static int apply_configuration(struct tfs_group *group, const struct tfs_record *entry,
                               struct tfs_error *error)
{
    group->configuration_index = entry->index;
    group->configuration.size = 0;
    tfs_buffer_put(&group->configuration, entry->data.data, entry->data.size);
    TFS_TRY(tfs_buffer_check(&group->configuration, error));
    tfs_lock(&group->lock);
    int code = tfs_core_configured(&group->core, entry, error);
    tfs_unlock(&group->lock);
    return code;
}

int tfs_group_apply(struct tfs_group *group, const struct tfs_record *entry, void *reply,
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

/* The rest run with `lock`. */

static int check_alive(const struct tfs_group *group, struct tfs_error *error)
{
    if (!group->failed)
        return 0;
    return tfs_fail(error, EIO, "group %" PRIu64 " has stopped until a restart: %s", group->id,
                    group->failure != NULL ? group->failure->message : "out of memory");
}

/* The entry is in the log whatever the cause was, so proposers hear EIO and never ENOSPC. */
static void end_replica(struct tfs_group *group, const struct tfs_error *cause)
{
    group->failed = true;
    group->failure = malloc(sizeof *group->failure);
    if (group->failure != NULL)
        *group->failure = *cause;
    tfs_log(group->raftlog->runtime, TFS_LOG_ERROR, "group %" PRIu64 " has stopped: %s", group->id,
            cause->message);
}

static int submit(struct tfs_group *group, struct tfs_proposal *proposal, struct tfs_error *error)
{
    TFS_TRY(check_alive(group, error));
    TFS_TRY(tfs_core_submit(&group->core, command_of(proposal), error));
    DL_APPEND(group->proposals, proposal);
    if (group->unwritten) {
        tfs_group_bootstrap(group, proposal->records);
        tfs_wal_submit(&proposal->append, proposal->records, TFS_COUNT(proposal->records));
    } else {
        tfs_wal_submit(&proposal->append, command_of(proposal), 1);
    }
    group->unwritten = false;
    return 0;
}

/* It stops at what was durable when it began, so that one proposer is never kept for long. */
static int apply_committed(struct tfs_group *group, struct tfs_error *error)
{
    TFS_TRY(tfs_core_persisted(&group->core, tfs_wal_state(group->log).last_index, error));
    uint64_t last = tfs_core_applicable_index(&group->core);
    assert(last > group->applied_index); /* a sole voter commits what it has stored */
    while (group->applied_index < last) {
        struct tfs_proposal *proposal = group->proposals;
        assert(command_of(proposal)->index == group->applied_index + 1);
        tfs_unlock(&group->lock);
        int code = tfs_group_apply(group, command_of(proposal), proposal->reply, error);
        tfs_lock(&group->lock);
        TFS_TRY(code);
        DL_DELETE(group->proposals, proposal);
        group->applied_index++;
        tfs_wake_all(&group->lock);
    }
    return 0;
}

static int await_result(struct tfs_group *group, uint64_t index, struct tfs_error *error)
{
    while (group->applied_index < index) {
        TFS_TRY(check_alive(group, error));
        if (group->applying) {
            tfs_wait(&group->lock);
            continue;
        }
        group->applying = true;
        if (apply_committed(group, error) != 0)
            end_replica(group, error);
        group->applying = false;
        tfs_wake_all(&group->lock);
    }
    return 0;
}

int tfs_group_propose(struct tfs_group *group, struct tfs_slice data, void *reply,
                      struct tfs_error *error)
{
    if (data.size > TFS_MAX_ENTRY_BYTES)
        return tfs_fail(error, EFBIG, "a log entry of %zu bytes is past the limit of %zu",
                        data.size, TFS_MAX_ENTRY_BYTES);
    struct tfs_proposal proposal = {.reply = reply};
    struct tfs_record *command = command_of(&proposal);
    *command = (struct tfs_record){TFS_RECORD_COMMAND, group->id, .data = data};
    /* Raft cannot take an entry back, so a full disk must be met before Raft hears of it. */
    TFS_TRY(tfs_wal_reserve(group->log, TFS_COUNT(proposal.records),
                            data.size + group->first_configuration.size, &proposal.append, error));
    tfs_lock(&group->lock);
    int code = submit(group, &proposal, error);
    tfs_unlock(&group->lock);
    if (code != 0) {
        tfs_wal_cancel(&proposal.append);
        return code;
    }

    code = tfs_wal_wait(&proposal.append, error);
    tfs_lock(&group->lock);
    if (code == 0)
        code = await_result(group, command->index, error);
    if (code != 0)
        DL_DELETE(group->proposals, &proposal);
    tfs_unlock(&group->lock);
    return code;
}

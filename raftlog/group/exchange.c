#include "raftlog/group/exchange.h"

#include <assert.h>

enum {
    RAFT_MESSAGE_VERSION = 2 /* the first in which a vote's result says if it is a pre-vote's */
};

/* Acting on it would move the leader back past what the follower is known to have. */
static bool is_stale_rejection(const struct tfs_core *core, const struct tfs_message *result)
{
    uint64_t match = tfs_core_match_index(core, result->peer);
    return result->mark > 0 && (result->mark <= match || result->index < match);
}

/* The library crashes on entries from the very start once it has a snapshot, and rejects others
 * that the snapshot covers. Those are committed, so the leader has the snapshot's last entry. */
static void lift_to_snapshot(const struct tfs_core *core, struct tfs_message *append)
{
    if (append->index >= core->snapshot_index)
        return;
    append->index = core->snapshot_index;
    append->log_term = core->snapshot_term;
    append->count = 0;
}

bool tfs_exchange_admit(const struct tfs_core *core, struct tfs_message *message)
{
    bool leads = tfs_core_leading_term(core) == message->term;
    switch (message->kind) {
    case TFS_MESSAGE_APPEND:
        lift_to_snapshot(core, message);
        return !leads;
    case TFS_MESSAGE_APPENDED:
        return !leads || (TFS_MAX(message->index, message->mark) <= core->last_index &&
                          !is_stale_rejection(core, message));
    case TFS_MESSAGE_VOTED:
        /* The library reads a candidate's fields before it checks that it is one. */
        return core->raft.state == RAFT_CANDIDATE;
    case TFS_MESSAGE_TAKE_OVER:
        return message->term == raft_current_term(&core->raft);
    default:
        return message->kind == TFS_MESSAGE_VOTE;
    }
}

static struct raft_append_entries append_to_raft(const struct tfs_message *message, void *batch,
                                                 struct raft_entry *entries)
{
    struct tfs_cursor body = tfs_cursor_of(message->body);
    for (size_t i = 0; i < message->count; i++)
        entries[i] =
            (struct raft_entry){tfs_message_entry(&body).term, RAFT_COMMAND, .batch = batch};
    return (struct raft_append_entries){
        .term = message->term,
        .prev_log_index = message->index,
        .prev_log_term = message->log_term,
        .leader_commit = message->mark,
        .entries = entries,
        .n_entries = (unsigned)message->count,
    };
}

struct raft_message tfs_exchange_to_raft(const struct tfs_message *message, void *batch,
                                         struct raft_entry entries[TFS_MAX_MESSAGE_ENTRIES])
{
    struct raft_message out = {.server_id = message->peer, .server_address = ""};
    bool pre_vote = message->flags & TFS_MESSAGE_PRE_VOTE;
    switch (message->kind) {
    case TFS_MESSAGE_APPEND:
        out.type = RAFT_APPEND_ENTRIES;
        out.append_entries = append_to_raft(message, batch, entries);
        break;
    case TFS_MESSAGE_APPENDED:
        out.type = RAFT_APPEND_ENTRIES_RESULT;
        out.append_entries_result = (struct raft_append_entries_result){
            RAFT_MESSAGE_VERSION, message->term, .rejected = message->mark,
            .last_log_index = message->index};
        break;
    case TFS_MESSAGE_VOTE:
        out.type = RAFT_REQUEST_VOTE;
        out.request_vote = (struct raft_request_vote){RAFT_MESSAGE_VERSION, message->term,
                                                      message->peer,        message->index,
                                                      message->log_term,    .pre_vote = pre_vote};
        out.request_vote.disrupt_leader = message->flags & TFS_MESSAGE_INVITED;
        break;
    case TFS_MESSAGE_TAKE_OVER:
        out.type = RAFT_TIMEOUT_NOW;
        out.timeout_now = (struct raft_timeout_now){.term = message->term,
                                                    .last_log_index = message->index,
                                                    .last_log_term = message->log_term};
        break;
    default:
        assert(message->kind == TFS_MESSAGE_VOTED);
        out.type = RAFT_REQUEST_VOTE_RESULT;
        out.request_vote_result = (struct raft_request_vote_result){
            RAFT_MESSAGE_VERSION, message->term, message->flags & TFS_MESSAGE_GRANTED,
            .pre_vote = pre_vote};
    }
    return out;
}

/* The library echoes a pre-vote's term, so a candidate that is behind would never catch up. */
static uint64_t term_of_refusal(const struct tfs_core *core, uint64_t term)
{
    return TFS_MAX(term, raft_current_term(&core->raft));
}

/* The reply to such an append has an index that the library never set, and its sender may lead
 * the reply's term by the time it arrives. */
static bool is_from_past_leader(const struct tfs_core *core, const struct raft_event *cause)
{
    return cause->type == RAFT_RECEIVE && cause->receive.message->type == RAFT_APPEND_ENTRIES &&
           cause->receive.message->append_entries.term < raft_current_term(&core->raft);
}

static struct tfs_message translate(const struct tfs_core *core, const struct raft_event *cause,
                                    const struct raft_message *message)
{
    const struct raft_append_entries *append = &message->append_entries;
    const struct raft_append_entries_result *appended = &message->append_entries_result;
    const struct raft_request_vote *vote = &message->request_vote;
    const struct raft_request_vote_result *voted = &message->request_vote_result;
    switch (message->type) {
    case RAFT_APPEND_ENTRIES:
        return (struct tfs_message){
            TFS_MESSAGE_APPEND, .term = append->term, .index = append->prev_log_index,
            .log_term = append->prev_log_term, .mark = append->leader_commit};
    case RAFT_APPEND_ENTRIES_RESULT:
        if (is_from_past_leader(core, cause))
            return (struct tfs_message){TFS_MESSAGE_APPENDED, .term = appended->term};
        return (struct tfs_message){TFS_MESSAGE_APPENDED, .term = appended->term,
                                    .index = appended->last_log_index, .mark = appended->rejected};
    case RAFT_REQUEST_VOTE:
        return (struct tfs_message){TFS_MESSAGE_VOTE,
                                    (vote->pre_vote ? TFS_MESSAGE_PRE_VOTE : 0) |
                                        (vote->disrupt_leader ? TFS_MESSAGE_INVITED : 0),
                                    .term = vote->term, .index = vote->last_log_index,
                                    .log_term = vote->last_log_term};
    case RAFT_REQUEST_VOTE_RESULT:
        return (struct tfs_message){TFS_MESSAGE_VOTED,
                                    (voted->pre_vote ? TFS_MESSAGE_PRE_VOTE : 0) |
                                        (voted->vote_granted ? TFS_MESSAGE_GRANTED : 0),
                                    .term = term_of_refusal(core, voted->term)};
    default:
        assert(message->type == RAFT_INSTALL_SNAPSHOT);
        return (struct tfs_message){TFS_MESSAGE_SNAPSHOT, .term = message->install_snapshot.term,
                                    .index = message->install_snapshot.last_index,
                                    .log_term = message->install_snapshot.last_term};
    }
}

struct tfs_message tfs_exchange_from_raft(const struct tfs_core *core,
                                          const struct raft_event *cause,
                                          const struct raft_message *message)
{
    struct tfs_message out = translate(core, cause, message);
    out.peer = message->server_id;
    out.revision = core->revision;
    return out;
}

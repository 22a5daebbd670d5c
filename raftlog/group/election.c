/* When a replica stands, and for whom it votes. The library's own timer is random, and with a
 * thousand groups some would split their votes twice. So a lost leader's followers take turns. */
#include "raftlog/group/core.h"

enum {
    GRACE_MS = 2 * TFS_TICK_MS, /* in which the other followers give up the leader too */
    TURN_MS = 200,
    QUICK_TRIES = 2, /* the later ones wait for a whole timeout, in case the disks are slow */
};

/* The library refuses every vote while it knows a leader, and a learner's timer never clears it. */
static void forget_leader(struct tfs_core *core)
{
    core->raft.follower_state.current_leader.id = 0;
}

/* The order turns with the seed, so that one server does not inherit every group. */
static uint64_t turn_after(const struct tfs_core *core, uint64_t leader_id, uint64_t seed)
{
    struct tfs_membership members = tfs_core_members(core);
    uint64_t position = 0;
    uint64_t count = 0;
    for (size_t i = 0; i < members.count; i++) {
        if (members.items[i].id == core->raft.id)
            position = count;
        count += members.items[i].votes && members.items[i].id != leader_id;
    }
    uint64_t mixed = seed * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return count == 0 ? 0 : (position + mixed) % count;
}

/* The library adds a barrier only if it has entries that it does not know to be committed. */
static int begin_with_barrier(struct tfs_core *core, const struct raft_update *update,
                              struct tfs_error *error)
{
    if (update->flags & RAFT_UPDATE_ENTRIES)
        raft_free(update->entries.batch[0].batch);
    else
        TFS_TRY(tfs_core_submit(core, &(struct tfs_record){.kind = TFS_RECORD_BARRIER}, error));
    core->barrier_index = core->last_index;
    core->owes_barrier = true;
    return 0;
}

static int step(struct tfs_core *core, struct raft_event event, struct raft_update *update,
                struct tfs_error *error)
{
    bool led = core->raft.state == RAFT_LEADER;
    TFS_TRY(tfs_core_step(core, &event, update, error));
    return !led && core->raft.state == RAFT_LEADER ? begin_with_barrier(core, update, error) : 0;
}

static int time_out(struct tfs_core *core, struct tfs_error *error)
{
    struct raft_update update;
    return step(core, (struct raft_event){.type = RAFT_TIMEOUT}, &update, error);
}

static void plan_retry(struct tfs_core *core)
{
    bool quick = core->raft.state == RAFT_CANDIDATE && core->tries <= QUICK_TRIES;
    core->stand_ms = quick ? core->now_ms + (raft_timeout(&core->raft) - core->now_ms) / 3 : 0;
}

int tfs_core_stand(struct tfs_core *core, struct tfs_error *error)
{
    struct raft *raft = &core->raft;
    if (raft->state == RAFT_CANDIDATE) {
        /* Once past its pre-vote, a candidate would raise its term at every timeout. */
        raft->candidate_state.in_pre_vote = true;
        raft->candidate_state.disrupt_leader = false;
        raft->candidate_state.randomized_election_timeout = 0;
    } else {
        raft->follower_state.randomized_election_timeout = 0;
    }
    TFS_TRY(time_out(core, error));
    core->tries += core->tries <= QUICK_TRIES && !tfs_core_is_eager(core);
    plan_retry(core);
    return 0;
}

bool tfs_core_is_eager(const struct tfs_core *core)
{
    return core->now_ms < core->eager_until_ms && core->raft.state == RAFT_CANDIDATE &&
           core->raft.candidate_state.in_pre_vote;
}

int tfs_core_tick(struct tfs_core *core, uint64_t elapsed_ms, bool may_stand, uint64_t seed,
                  struct tfs_error *error)
{
    struct raft *raft = &core->raft;
    core->now_ms += elapsed_ms;
    if (raft->state == RAFT_LEADER)
        return core->now_ms >= raft_timeout(raft) ? time_out(core, error) : 0;
    uint64_t leader_id = tfs_core_leader(core);
    if (leader_id != 0) {
        if (core->now_ms - raft->election_timer_start >= TFS_ELECTION_MS) {
            core->stand_ms = core->now_ms + GRACE_MS + turn_after(core, leader_id, seed) * TURN_MS;
            forget_leader(core);
        }
        return 0;
    }
    if (!may_stand) {
        core->stand_ms += core->stand_ms != 0 ? elapsed_ms : 0;
        return 0;
    }
    uint64_t due_ms = core->stand_ms != 0 ? core->stand_ms : raft_timeout(raft);
    return core->now_ms >= due_ms || tfs_core_is_eager(core) ? tfs_core_stand(core, error) : 0;
}

int tfs_core_resign(struct tfs_core *core, struct tfs_error *error)
{
    struct raft_update update;
    struct raft_message later = {RAFT_APPEND_ENTRIES_RESULT, core->raft.id, "",
                                 .append_entries_result.term = raft_current_term(&core->raft) + 1};
    return tfs_core_hear(core, &later, &update, error);
}

/* The library gives a learner no vote. But a candidate asks only those whom it takes for voters,
 * and one that was promoted may hear of that only from the leader that it must help to elect. */
static int vote_even_as_learner(struct tfs_core *core, struct raft_event event,
                                struct raft_update *update, struct tfs_error *error)
{
    struct raft_server *self = NULL;
    for (unsigned i = 0; i < core->raft.configuration.n; i++)
        if (core->raft.configuration.servers[i].id == core->raft.id)
            self = &core->raft.configuration.servers[i];
    if (self == NULL || self->role != RAFT_STANDBY)
        return step(core, event, update, error);
    self->role = RAFT_VOTER;
    int code = step(core, event, update, error);
    self->role = RAFT_STANDBY;
    return code;
}

/* Nor does the library give a vote to one that has no configuration. */
static int vote_while_empty(struct tfs_core *core, struct raft_event event,
                            struct raft_update *update, struct tfs_error *error)
{
    struct raft_configuration none = core->raft.configuration;
    struct raft_server self = {.id = core->raft.id, .role = RAFT_VOTER};
    core->raft.configuration = (struct raft_configuration){&self, 1};
    int code = step(core, event, update, error);
    core->raft.configuration = none;
    return code;
}

static int answer_candidate(struct tfs_core *core, struct raft_event event,
                            struct raft_update *update, struct tfs_error *error)
{
    uint64_t term = raft_current_term(&core->raft);
    bool empty = core->votes_while_empty && core->raft.configuration.n == 0;
    TFS_TRY((empty ? vote_while_empty : vote_even_as_learner)(core, event, update, error));
    if (core->raft.state != RAFT_FOLLOWER)
        return 0;
    if (raft_current_term(&core->raft) != term)
        forget_leader(core);
    if (update->messages.batch[0].request_vote_result.vote_granted && core->stand_ms != 0) {
        /* It gives up its turn to the one that it has backed. */
        core->stand_ms = 0;
        core->raft.election_timer_start = core->now_ms;
    }
    return 0;
}

int tfs_core_hear(struct tfs_core *core, struct raft_message *message, struct raft_update *update,
                  struct tfs_error *error)
{
    struct raft_event event = {.type = RAFT_RECEIVE, .receive = {message}};
    if (message->type == RAFT_REQUEST_VOTE)
        return answer_candidate(core, event, update, error);
    uint64_t term = raft_current_term(&core->raft);
    TFS_TRY(step(core, event, update, error));
    if (tfs_core_leader(core) != 0)
        core->stand_ms = core->eager_until_ms = core->tries = 0;
    else if (raft_current_term(&core->raft) != term)
        plan_retry(core);
    return 0;
}

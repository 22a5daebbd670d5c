/* Hands each request to its batch's session. */
#include "cluster/replica/succession.h"
#include "cluster/replica/writes_state.h"
#include "engine/bulk/piece.h"
#include "engine/store/edit.h"

#include <stdlib.h>

/* The resolver finds those that do not fit, as it does those of a writer that died. */
enum {
    MAX_SPENT_DECISIONS = 4096
};

/* A request on the leader that it is for. */
struct visit {
    struct tfs_writes *writes;
    struct tfs_write_request request;
    struct tfs_replica *replica;
    struct tfs_proposal *proposal;
    struct tfs_write_answer *answer;
};

int tfs_writes_create(const struct tfs_writes_options *options, struct tfs_writes **out,
                      struct tfs_error *error)
{
    struct tfs_writes *writes = calloc(1, sizeof *writes);
    if (writes == NULL)
        return tfs_no_memory(error);
    writes->options = *options;
    writes->runtime = options->server->host.home.runtime;
    tfs_sessions_init(&writes->sessions, writes->runtime);
    tfs_monitor_init(&writes->monitor, writes->runtime->env);
    tfs_chore_init(&writes->resolver, writes->runtime->env, "resolver", writes);
    *out = writes;
    return 0;
}

void tfs_writes_destroy(struct tfs_writes *writes)
{
    if (writes == NULL)
        return;
    tfs_chore_stop(&writes->resolver);
    tfs_sessions_destroy(&writes->sessions);
    free(writes->spent.items);
    free(writes);
}

void tfs_writes_let_go(struct tfs_writes *writes)
{
    tfs_sessions_sweep(&writes->sessions, true);
}

void tfs_writes_collect_spent(struct tfs_writes *writes, uint64_t tablet_id, struct tfs_buffer *out)
{
    tfs_lock(&writes->monitor);
    for (size_t i = writes->spent.count; i-- > 0;) {
        if (writes->spent.items[i].tablet_id != tablet_id)
            continue;
        tfs_batch_id_put(out, writes->spent.items[i].batch_id);
        writes->spent.items[i] = writes->spent.items[--writes->spent.count];
    }
    tfs_unlock(&writes->monitor);
    if (out->failed)
        tfs_buffer_destroy(out);
}

static int64_t deadline(const struct visit *visit)
{
    return tfs_router_deadline(visit->writes->options.server->router);
}

static int take_keys(struct visit *visit, struct tfs_error *error)
{
    return tfs_proposal_take(visit->proposal, &visit->request, visit->answer, error);
}

static int stage(struct visit *visit, struct tfs_error *error)
{
    const struct tfs_command *command = &visit->request.command;
    if (command->batch.size > 0)
        return tfs_replica_stage(visit->replica, command->batch_id, command->batch, deadline(visit),
                                 error);
    return tfs_replica_open_batch(visit->replica, command->batch_id, command->epoch,
                                  deadline(visit), error);
}

static int recall(struct visit *visit, struct tfs_error *error)
{
    const struct tfs_command *command = &visit->request.command;
    struct tfs_cursor cursor = tfs_cursor_of(command->batch);
    struct tfs_slice key = tfs_cursor_slice(&cursor);
    struct tfs_piece_place from = {.number = tfs_cursor_varint(&cursor)};
    struct tfs_staged *staged = NULL;
    from.index = tfs_cursor_varint(&cursor);
    TFS_TRY(tfs_cursor_check(&cursor, "a request for a piece", error));
    TFS_TRY(tfs_tablet_staged(visit->replica->tablet, command, &staged, error));
    int code = tfs_staged_recall_piece(staged, key, from, visit->request.piece, error);
    tfs_staged_release(staged);
    return code;
}

static int log_batch(struct visit *visit, struct tfs_error *error)
{
    struct tfs_buffer spent = {0};
    tfs_writes_collect_spent(visit->writes, visit->replica->id, &spent);
    visit->request.command.forget = tfs_buffer_slice(&spent);
    int code = tfs_proposal_log(visit->proposal, &visit->request, visit->answer, error);
    tfs_buffer_destroy(&spent);
    return code;
}

static int release(struct visit *visit, struct tfs_error *error)
{
    (void)error;
    if (!visit->proposal->prepared)
        tfs_proposal_withdraw(visit->proposal);
    return 0;
}

static int end(struct visit *visit, struct tfs_error *error)
{
    return tfs_proposal_end(visit->proposal, &visit->request, error);
}

static int decide(struct visit *visit, struct tfs_error *error)
{
    return tfs_proposal_decide(visit->proposal, &visit->request, visit->answer, error);
}

static int forget(struct visit *visit, struct tfs_error *error)
{
    struct tfs_writes *writes = visit->writes;
    struct tfs_spent_decision spent = {visit->replica->id, visit->request.command.batch_id};
    tfs_lock(&writes->monitor);
    if (writes->spent.count == MAX_SPENT_DECISIONS)
        writes->spent.count = 0;
    int code = TFS_PUSH(&writes->spent, spent, error);
    tfs_unlock(&writes->monitor);
    return code;
}

static const struct {
    int (*run)(struct visit *visit, struct tfs_error *error);
    bool in_session;
    bool judges; /* it may refuse the batch for what the tablet holds */
} steps[TFS_STEPS_END] = {
    [TFS_STEP_CHECK] = {take_keys, true, true}, [TFS_STEP_STAGE] = {stage, false, false},
    [TFS_STEP_LOCK] = {take_keys, true, true},  [TFS_STEP_READY] = {take_keys, true, true},
    [TFS_STEP_LOG] = {log_batch, true, true},   [TFS_STEP_RELEASE] = {release, true, false},
    [TFS_STEP_END] = {end, true, false},        [TFS_STEP_DECIDE] = {decide, true, false},
    [TFS_STEP_FORGET] = {forget, false, false}, [TFS_STEP_ABANDON] = {release, true, false},
    [TFS_STEP_RECALL] = {recall, false, true},
};

/* A writer in this process cannot die without it, so its lease has no end. */
static int run_in_session(struct visit *visit, uint64_t term, bool own, struct tfs_error *error)
{
    const struct tfs_write_request *request = &visit->request;
    struct tfs_sessions *sessions = &visit->writes->sessions;
    struct tfs_session_key key = {request->command.batch_id, request->tablet_id, term};
    struct tfs_session *session = NULL;
    TFS_TRY(tfs_sessions_enter(sessions, visit->replica, key, &session, &visit->answer->progress,
                               error));
    if (session == NULL)
        return 0;
    visit->proposal = &session->proposal;
    if (request->claim == TFS_CLAIM_INSIST && !visit->proposal->firm)
        tfs_sessions_evict(sessions, request->tablet_id);
    int code = steps[request->step].run(visit, error);
    bool waits = visit->answer->progress != TFS_PROGRESS_DONE;
    int64_t lease_us =
        own ? TFS_NO_DEADLINE : tfs_monotonic_us(sessions->runtime) + TFS_BATCH_LEASE_US;
    bool given_up = request->step == TFS_STEP_ABANDON || request->step == TFS_STEP_END;
    tfs_sessions_leave(sessions, session, given_up ? 0 : lease_us);
    if (waits)
        tfs_sessions_sweep(sessions, false);
    if (request->step == TFS_STEP_ABANDON)
        tfs_chore_poke(&visit->writes->resolver);
    return code;
}

static int run_on_leader(struct visit *visit, bool own, struct tfs_error *error)
{
    struct tfs_replica *replica = visit->replica;
    struct tfs_write_answer *answer = visit->answer;
    enum tfs_write_step step = visit->request.step;
    uint64_t term = 0;
    TFS_TRY(tfs_sessions_lead(&visit->writes->sessions, replica, &term, error));
    if (step == TFS_STEP_CHECK && tfs_succession_is_open(replica, term)) {
        answer->progress = TFS_PROGRESS_WORKING;
        return 0;
    }
    int code = steps[step].in_session ? run_in_session(visit, term, own, error)
                                      : steps[step].run(visit, error);
    /* A leader that has been deposed would refuse a batch for rows that are out of date. */
    if (steps[step].judges && tfs_is_refusal(code)) {
        struct tfs_error refusal = *error;
        TFS_TRY(tfs_replica_confirm(replica, deadline(visit), error));
        *error = refusal;
    }
    TFS_TRY(code);
    if (step == TFS_STEP_CHECK && answer->progress == TFS_PROGRESS_DONE)
        TFS_TRY(tfs_succession_confirm(replica, deadline(visit), error));
    if (step != TFS_STEP_DECIDE) {
        struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
        answer->version = answer->version != 0 ? answer->version : stat.version;
        answer->clock = stat.clock;
        answer->rows = stat.rows;
    }
    return 0;
}

static int take(struct tfs_writes *writes, const struct tfs_write_request *request, bool own,
                struct tfs_write_answer *answer, struct tfs_error *error)
{
    struct visit visit = {.writes = writes, .request = *request, .answer = answer};
    *answer = (struct tfs_write_answer){0};
    TFS_TRY(tfs_server_find_for(writes->options.server, request->tablet_id, !own, &visit.replica,
                                error));
    if (request->command.epoch == 0)
        visit.request.command.epoch = tfs_tablet_stat(visit.replica->tablet).epoch;
    int code = tfs_replica_excuse(visit.replica, run_on_leader(&visit, own, error), error);
    code = tfs_server_unless_moved(!own, code, error);
    tfs_replica_release(visit.replica);
    return code;
}

int tfs_writes_take(struct tfs_writes *writes, const struct tfs_write_request *request,
                    struct tfs_write_answer *answer, struct tfs_error *error)
{
    return take(writes, request, true, answer, error);
}

int tfs_writes_lead(struct tfs_writes *writes, struct tfs_replica *replica, uint64_t *term,
                    struct tfs_error *error)
{
    return tfs_sessions_lead(&writes->sessions, replica, term, error);
}

/* Followers note it too, so that the next leader does not take a staged batch for abandoned. */
static void renew(struct tfs_writes *writes, const struct tfs_write_request *request)
{
    const struct tfs_command *command = &request->command;
    for (struct tfs_cursor cursor = tfs_cursor_of(command->participants); cursor.left > 0;) {
        struct tfs_replica *replica = NULL;
        struct tfs_error absent;
        if (tfs_server_find(writes->options.server, tfs_cursor_varint(&cursor), &replica,
                            &absent) != 0)
            continue;
        struct tfs_session_key key = {command->batch_id, replica->id, tfs_replica_term(replica)};
        if (!tfs_sessions_renew(&writes->sessions, key) && request->claim == TFS_CLAIM_INSIST)
            tfs_succession_hear(replica);
        replica->renewed_us = tfs_monotonic_us(writes->runtime);
        if (command->kind == TFS_COMMAND_COMMIT)
            tfs_tablet_renew(replica->tablet, command->batch_id);
        tfs_replica_release(replica);
    }
}

int tfs_writes_serve(struct tfs_writes *writes, const struct tfs_wire_request *call,
                     struct tfs_buffer *reply, struct tfs_error *error)
{
    struct tfs_write_request request;
    struct tfs_write_answer answer = {0};
    TFS_TRY(tfs_write_request_decode(call->body, &request, error));
    struct tfs_buffer piece = {0};
    int code = 0;
    request.piece = &piece;
    if (request.step == TFS_STEP_RENEW)
        renew(writes, &request);
    else
        code = take(writes, &request, call->sender == writes->options.server->id, &answer, error);
    if (code == 0) {
        tfs_write_answer_encode(reply, &answer);
        tfs_buffer_put(reply, piece.data, piece.size);
    }
    tfs_buffer_destroy(&piece);
    return code;
}

/* Finishes what writers left undone. A prepared batch whose lease has run out ends as its decider
 * says, and a decision is forgotten once every tablet has been told of it. */
#include "cluster/replica/writes_state.h"

#include <inttypes.h>
#include <stdlib.h>

#define TICK_US (200 * TFS_MILLISECOND_US)
#define TIDY_EVERY_US (5 * TFS_SECOND_US)
/* Enough to pass over a silent server. A tablet with no majority is tried again in a later round.
 */
#define PATIENCE_US (3 * TFS_SECOND_US)

static struct tfs_write_request request_for(enum tfs_write_step step, uint64_t tablet_id,
                                            struct tfs_batch_id batch_id, uint64_t version)
{
    return (struct tfs_write_request){
        .step = step,
        .tablet_id = tablet_id,
        .command = {.kind = TFS_COMMAND_WRITE, .batch_id = batch_id, .version = version}};
}

static int ask_decider(struct tfs_writes *writes, const struct tfs_orphan *orphan,
                       uint64_t *version, struct tfs_error *error)
{
    const struct tfs_writes_options *options = &writes->options;
    struct tfs_router *router = options->server->router;
    *version = 0;
    if (orphan->decider == options->catalog_id)
        return options->bar(options->context, orphan->table_id, orphan->tablet_id, orphan->batch_id,
                            version, tfs_monotonic_us(writes->runtime) + PATIENCE_US, error);
    if (orphan->decider_servers.count > 0 && tfs_router_members(router, orphan->decider).count == 0)
        TFS_TRY(tfs_router_learn_group(router, orphan->decider, &orphan->decider_servers, error));
    struct tfs_write_request request =
        request_for(TFS_STEP_DECIDE, orphan->decider, orphan->batch_id, 0);
    struct tfs_write_answer answer;
    TFS_TRY(tfs_write_ask(writes->runtime, router, &request, PATIENCE_US, &answer, error));
    *version = answer.version;
    return 0;
}

static int end_orphan(struct tfs_writes *writes, const struct tfs_orphan *orphan, uint64_t version,
                      struct tfs_error *error)
{
    struct tfs_write_request request =
        request_for(TFS_STEP_END, orphan->tablet_id, orphan->batch_id, version);
    struct tfs_write_answer answer;
    return tfs_writes_take(writes, &request, &answer, error);
}

/* Its decider is damaged, and no other replica can answer for that. */
static void give_up(struct tfs_writes *writes, const struct tfs_orphan *orphan, bool starting,
                    struct tfs_error *cause)
{
    struct tfs_server *server = writes->options.server;
    struct tfs_replica *replica = NULL;
    struct tfs_error absent;
    if (tfs_server_find(server, orphan->tablet_id, &replica, &absent) != 0)
        return;
    tfs_error_prefix(cause, "it waits for a decision of tablet %" PRIu64, orphan->decider);
    tfs_tablet_break(replica->tablet);
    struct tfs_session_key key = {orphan->batch_id, replica->id, tfs_replica_term(replica)};
    struct tfs_session *session = NULL;
    enum tfs_progress progress;
    if (tfs_sessions_enter(&writes->sessions, replica, key, &session, &progress, &absent) == 0 &&
        session != NULL) {
        tfs_proposal_withdraw(&session->proposal);
        tfs_sessions_leave(&writes->sessions, session, 0);
    }
    if (starting)
        tfs_server_give_up(server, replica, cause);
    tfs_replica_release(replica);
}

/* `starting` is for a lone node, which has no writer yet. */
static void resolve_orphans(struct tfs_writes *writes, bool starting)
{
    tfs_orphans orphans = {0};
    struct tfs_error error;
    int64_t by_us = starting ? TFS_NO_DEADLINE : tfs_monotonic_us(writes->runtime);
    tfs_sessions_orphans(&writes->sessions, by_us, &orphans, &error);
    for (size_t i = 0; i < orphans.count; i++) {
        const struct tfs_orphan *orphan = &orphans.items[i];
        uint64_t decider = orphan->decider;
        uint64_t version = 0;
        if (decider == 0)
            continue;
        int code = ask_decider(writes, orphan, &version, &error);
        /* It had no decision, and there is nobody for the abort to bar. */
        if (code == ENOSPC && starting)
            code = 0;
        if (code == 0)
            code = end_orphan(writes, orphan, version, &error);
        if (code != 0 && code != ENOSPC && (starting || (code == EIO && writes->lone)))
            give_up(writes, orphan, starting, &error);
        for (size_t later = i; code == ETIMEDOUT && later < orphans.count; later++) {
            if (orphans.items[later].decider == decider)
                orphans.items[later].decider = 0;
        }
    }
    free(orphans.items);
}

static int tell_participants(struct tfs_writes *writes, const struct tfs_pending *decision,
                             struct tfs_error *error)
{
    const struct tfs_command *command = &decision->command;
    for (struct tfs_cursor cursor = tfs_cursor_of(command->participants); cursor.left > 0;) {
        struct tfs_write_request request = request_for(TFS_STEP_END, tfs_cursor_varint(&cursor),
                                                       command->batch_id, decision->version);
        struct tfs_write_answer answer;
        int code = tfs_write_ask(writes->runtime, writes->options.server->router, &request,
                                 PATIENCE_US, &answer, error);
        if (code != 0 && code != ENOENT)
            return code;
    }
    return 0;
}

static int log_spent(struct tfs_writes *writes, struct tfs_replica *replica,
                     struct tfs_buffer *spent, struct tfs_error *error)
{
    struct tfs_command carrier = {.kind = TFS_COMMAND_ADVANCE, .forget = tfs_buffer_slice(spent)};
    struct tfs_verdict verdict;
    int code = tfs_buffer_check(spent, error);
    if (code == 0 && spent->size > 0)
        code =
            tfs_replica_propose(replica, &carrier, NULL,
                                tfs_monotonic_us(writes->runtime) + PATIENCE_US, &verdict, error);
    tfs_buffer_destroy(spent);
    return code;
}

static int forget_decisions(struct tfs_writes *writes, struct tfs_replica *replica,
                            struct tfs_error *error)
{
    struct tfs_buffer spent = {0};
    tfs_writes_collect_spent(writes, replica->id, &spent);
    TFS_TRY(log_spent(writes, replica, &spent, error));
    struct tfs_arena arena = {0};
    struct tfs_pending *decisions = NULL;
    size_t count = 0;
    int code = tfs_tablet_list_decisions(replica->tablet, &arena, &decisions, &count, error);
    for (size_t i = 0; code == 0 && i < count; i++) {
        code = tell_participants(writes, &decisions[i], error);
        if (code == 0)
            tfs_batch_id_put(&spent, decisions[i].command.batch_id);
    }
    tfs_arena_destroy(&arena);
    struct tfs_error unlogged;
    log_spent(writes, replica, &spent, &unlogged);
    return code;
}

/* A new leader that nobody writes to must still end its prepared batches, for its readers. */
static void visit_leaders(struct tfs_writes *writes, bool tidy)
{
    struct tfs_round round =
        tfs_round_begin(&writes->options.server->roster, TFS_ROUND_RESOLVER, TFS_PATROL_REPLICAS);
    for (struct tfs_replica *replica; (replica = tfs_round_next(&round)) != NULL;) {
        struct tfs_error error;
        uint64_t term = tfs_replica_term(replica);
        bool leads = term != 0;
        bool adopted = leads && tfs_sessions_lead(&writes->sessions, replica, &term, &error) == 0;
        bool untidy = adopted && tfs_tablet_stat(replica->tablet).decisions > 0;
        if (untidy && tidy)
            tidy = forget_decisions(writes, replica, &error) != ETIMEDOUT;
        tfs_round_leave(&round, replica, untidy || (leads && !adopted));
    }
}

static void run(void *context)
{
    struct tfs_writes *writes = context;
    bool tidy = tfs_monotonic_us(writes->runtime) >= writes->tidy_at_us;
    tfs_sessions_sweep(&writes->sessions, false);
    visit_leaders(writes, tidy && !writes->options.manual_upkeep);
    resolve_orphans(writes, false);
    if (tidy)
        writes->tidy_at_us = tfs_monotonic_us(writes->runtime) + TIDY_EVERY_US;
}

int tfs_writes_start(struct tfs_writes *writes, bool lone, struct tfs_error *error)
{
    writes->lone = lone;
    writes->tidy_at_us = tfs_monotonic_us(writes->runtime) + TIDY_EVERY_US;
    if (lone) {
        visit_leaders(writes, false);
        resolve_orphans(writes, true);
    }
    return tfs_chore_start(&writes->resolver, TICK_US, run, error);
}

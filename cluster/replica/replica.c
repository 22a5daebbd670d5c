/* A replica's life, and the machine that its group drives. */
#include "cluster/replica/calls.h"
#include "cluster/replica/scheduler.h"

#include <inttypes.h>
#include <stdlib.h>

static struct tfs_replica *replica_of(struct tfs_machine *machine)
{
    return TFS_CONTAINER(machine, struct tfs_replica, machine);
}

/* The tablet still hears of the entry's index, so that a snapshot can cover it. */
static int apply_void(struct tfs_replica *replica, const struct tfs_entry *entry,
                      struct tfs_verdict *verdict, struct tfs_error *error)
{
    struct tfs_buffer nothing = {0};
    tfs_command_encode(&nothing, &(struct tfs_command){.kind = TFS_COMMAND_ADVANCE}, NULL);
    int code = tfs_buffer_check(&nothing, error);
    if (code == 0)
        code = tfs_tablet_apply(replica->tablet, entry->index, entry->stamp,
                                tfs_buffer_slice(&nothing), verdict, error);
    tfs_buffer_destroy(&nothing);
    tfs_error_set(&verdict->refusal, TFS_ELSEWHERE, "tablet %" PRIu64 " has had an election",
                  replica->id);
    return code;
}

/* A replica that was made later meets the entry only in catching up, and never had the heir. */
static bool is_founder(const struct tfs_replica *replica, const struct tfs_split *split)
{
    bool listed = false;
    for (size_t i = 0; i < split->voter_count; i++)
        listed |= split->voters[i] == replica->host->server_id;
    return listed && tfs_tablet_origin(replica->tablet)->revision <= split->revision;
}

/* The heir is durable before the parent lets go of its keys, so a crash between replays the rest.
 */
static int apply_split(struct tfs_replica *replica, const struct tfs_entry *entry,
                       const struct tfs_command *command, struct tfs_verdict *verdict,
                       struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(command->batch);
    struct tfs_split split = tfs_split_decode(&cursor);
    TFS_TRY(tfs_cursor_check(&cursor, "a split", error));
    if (tfs_tablet_stat(replica->tablet).epoch != command->epoch)
        return apply_void(replica, entry, verdict, error);
    *verdict = (struct tfs_verdict){0};
    if (is_founder(replica, &split))
        TFS_TRY(replica->host->bear(replica->host, replica, &split, command->participants, error));
    return tfs_tablet_narrow(replica->tablet, &split, entry->index, entry->stamp, error);
}

static int apply_command(struct tfs_replica *replica, const struct tfs_entry *entry, void *reply,
                         struct tfs_error *error)
{
    struct tfs_verdict unheard;
    struct tfs_verdict *verdict = reply != NULL ? reply : &unheard;
    struct tfs_command command;
    TFS_TRY(tfs_command_decode(entry->data, &command, error));
    if (command.term != 0 && command.term != entry->term)
        return apply_void(replica, entry, verdict, error);
    if (command.kind == TFS_COMMAND_SPLIT)
        return apply_split(replica, entry, &command, verdict, error);
    /* A proposer has been admitted. Nothing holds back what comes from a leader, or a replay. */
    if (reply == NULL && command.kind == TFS_COMMAND_WRITE)
        tfs_scheduler_make_room(replica->scheduler, replica);
    TFS_TRY(
        tfs_tablet_apply(replica->tablet, entry->index, entry->stamp, entry->data, verdict, error));
    if (command.kind != TFS_COMMAND_FENCE && command.kind != TFS_COMMAND_ADVANCE)
        tfs_scheduler_written(replica->scheduler, replica);
    return 0;
}

static int apply(struct tfs_machine *machine, const struct tfs_entry *entry, void *reply,
                 struct tfs_error *error)
{
    int code = apply_command(replica_of(machine), entry, reply, error);
    tfs_rounds_mark(replica_of(machine));
    return code;
}

void tfs_replica_request_flush(struct tfs_replica *replica)
{
    replica->flush_requested = true;
    tfs_rounds_mark(replica);
}

static void request_snapshot(struct tfs_machine *machine)
{
    tfs_replica_request_flush(replica_of(machine));
}

static void lead(struct tfs_machine *machine, uint64_t term)
{
    struct tfs_replica *replica = replica_of(machine);
    if (term != 0) {
        tfs_fence_promise(&replica->fence, tfs_tablet_safe_version(replica->tablet));
        replica->led_us = tfs_monotonic_us(replica->runtime);
        tfs_meter_add(replica->host->meters, TFS_METER_ELECTIONS, 1);
    }
    replica->term = term;
    tfs_rounds_mark(replica);
}

static int give(struct tfs_machine *machine, struct tfs_buffer *stamp, struct tfs_buffer *state,
                struct tfs_error *error)
{
    struct tfs_replica *replica = replica_of(machine);
    return tfs_copier_give(&replica->copier, replica->tablet, stamp, state, error);
}

static int install(struct tfs_machine *machine, uint64_t server_id, struct tfs_slice stamp,
                   struct tfs_slice state, struct tfs_error *error)
{
    struct tfs_replica *replica = replica_of(machine);
    struct tfs_copy_source source = {replica->host->router, server_id, &replica->stopped};
    (void)stamp; /* the manifest has it */
    int code = tfs_copier_install(&replica->copier, replica->tablet, source, state, error);
    tfs_rounds_mark(replica);
    /* So that the giver finds its damage, and makes way for a sound replica. */
    if (code == EBADMSG)
        tfs_replica_ask_to_vouch(replica, server_id, NULL);
    TFS_TRY(code);
    tfs_log(replica->runtime, TFS_LOG_INFO, "tablet %" PRIu64 " was copied from server %" PRIu64,
            replica->id, server_id);
    return 0;
}

int tfs_replica_create(const struct tfs_replica_host *host, uint64_t id, struct tfs_replica **out,
                       struct tfs_error *error)
{
    struct tfs_runtime *runtime = host->home.runtime;
    struct tfs_replica *replica = calloc(1, sizeof *replica);
    if (replica == NULL)
        return tfs_no_memory(error);
    replica->id = id;
    replica->host = host;
    replica->runtime = runtime;
    replica->scheduler = host->scheduler;
    replica->machine = (struct tfs_machine){.apply = apply,
                                            .snapshot = request_snapshot,
                                            .lead = lead,
                                            .give = give,
                                            .install = install};
    replica->references = 1;
    replica->written_us = tfs_monotonic_us(runtime);
    tfs_monitor_init(&replica->locks.monitor, runtime->env);
    tfs_monitor_init(&replica->fence.monitor, runtime->env);
    tfs_monitor_init(&replica->copier.lock, runtime->env);
    tfs_monitor_init(&replica->damage.lock, runtime->env);
    tfs_monitor_init(&replica->log_lock, runtime->env);
    int code = tfs_tablet_create(&host->home, id, &replica->tablet, error);
    if (code == 0)
        *out = replica;
    else
        free(replica);
    return code;
}

struct tfs_replica *tfs_replica_retain(struct tfs_replica *replica)
{
    tfs_reference_add(&replica->references);
    return replica;
}

void tfs_replica_release(struct tfs_replica *replica)
{
    if (replica == NULL || !tfs_reference_drop(&replica->references))
        return;
    tfs_replica_stop(replica);
    tfs_tablet_destroy(replica->tablet);
    free(replica);
}

int tfs_replica_start(struct tfs_replica *replica, struct tfs_error *error)
{
    const struct tfs_tablet_origin *origin = tfs_tablet_origin(replica->tablet);
    struct tfs_voters voters = {.count = origin->voter_count};
    if (voters.count == 0 && !origin->late_founder)
        voters.revision = origin->revision;
    for (size_t i = 0; i < voters.count; i++)
        voters.ids[i] = origin->voters[i];
    struct tfs_buffer stamp = {0};
    struct tfs_group *group = NULL;
    replica->alone = voters.count == 1;
    replica->reported_index = tfs_tablet_saved_stamp(replica->tablet, &stamp);
    int code = tfs_buffer_check(&stamp, error);
    if (code == 0)
        code = tfs_group_open_among(replica->host->raftlog, replica->id, voters,
                                    tfs_buffer_slice(&stamp), &replica->machine, &group, error);
    tfs_buffer_destroy(&stamp);
    TFS_TRY(code);
    if (voters.count > 1 && voters.ids[0] == replica->host->server_id)
        tfs_group_stand(group);
    if (origin->late_founder)
        tfs_group_vote_while_empty(group);
    if (tfs_group_is_alone(group))
        tfs_tablet_end_recovery(replica->tablet);
    tfs_lock(&replica->log_lock);
    replica->group = group;
    tfs_unlock(&replica->log_lock);
    return 0;
}

void tfs_replica_stop(struct tfs_replica *replica)
{
    tfs_lock(&replica->log_lock);
    replica->stopped = true;
    if (replica->group != NULL)
        tfs_group_interrupt(replica->group);
    while (replica->callers > 0)
        tfs_wait(&replica->log_lock);
    struct tfs_group *group = replica->group;
    replica->group = NULL;
    tfs_unlock(&replica->log_lock);
    tfs_group_close(group);
    replica->term = 0;
    tfs_copier_expire(&replica->copier, TFS_NO_DEADLINE);
}

struct tfs_group *tfs_replica_enter(struct tfs_replica *replica)
{
    tfs_lock(&replica->log_lock);
    struct tfs_group *group = replica->stopped ? NULL : replica->group;
    replica->callers += group != NULL;
    tfs_unlock(&replica->log_lock);
    return group;
}

void tfs_replica_leave(struct tfs_replica *replica)
{
    tfs_lock(&replica->log_lock);
    if (--replica->callers == 0 && replica->stopped)
        tfs_wake_all(&replica->log_lock);
    tfs_unlock(&replica->log_lock);
}

bool tfs_replica_is_alone(struct tfs_replica *replica)
{
    tfs_lock(&replica->log_lock);
    if (replica->group != NULL)
        replica->alone = tfs_group_is_alone(replica->group);
    bool alone = replica->alone;
    tfs_unlock(&replica->log_lock);
    return alone;
}

int tfs_replica_report(struct tfs_replica *replica, struct tfs_error *error)
{
    tfs_rounds_mark(replica);
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return 0;
    struct tfs_buffer stamp = {0};
    uint64_t index = tfs_tablet_saved_stamp(replica->tablet, &stamp);
    int code = tfs_buffer_check(&stamp, error);
    if (code == 0 && index > replica->reported_index)
        code = tfs_group_snapshot_taken(group, tfs_buffer_slice(&stamp), error);
    if (code == 0)
        replica->reported_index = index;
    tfs_buffer_destroy(&stamp);
    tfs_replica_leave(replica);
    return code;
}

struct tfs_group_status tfs_replica_log_status(struct tfs_replica *replica)
{
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return (struct tfs_group_status){0};
    struct tfs_group_status status = tfs_group_status(group);
    tfs_replica_leave(replica);
    return status;
}

int tfs_replica_read_log(struct tfs_replica *replica,
                         int (*visit)(void *context, const struct tfs_entry *, struct tfs_error *),
                         void *context, struct tfs_error *error)
{
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return 0;
    int code = tfs_group_read(group, visit, context, error);
    tfs_replica_leave(replica);
    return code;
}

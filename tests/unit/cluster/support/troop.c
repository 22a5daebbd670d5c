/* The servers of a troop. */
#include "unit/cluster/support/troop.h"

#include "format/sql/sql.h"

#include <stdio.h>
#include <unistd.h>

#define PATIENCE_US (60 * TFS_SECOND_US)

static int serve_raft(void *context, const struct tfs_wire_request *request,
                      struct tfs_buffer *reply, struct tfs_error *error)
{
    struct member *member = context;
    (void)reply;
    return member->open
               ? tfs_raftlog_receive(member->raftlog, request->sender, request->body, error)
               : 0;
}

static int serve_copy(void *context, const struct tfs_wire_request *request,
                      struct tfs_buffer *reply, struct tfs_error *error)
{
    struct member *member = context;
    if (!member->open || ++member->copy_requests == member->failing_copy)
        return tfs_fail(error, TFS_ELSEWHERE, "not now");
    return tfs_server_serve_copy(member->server, request->body, reply, error);
}

static tfs_wire_handler *const handlers[TFS_SERVICE_COUNT] = {
    [TFS_SERVICE_RAFT] = serve_raft,
    [TFS_SERVICE_COPY] = serve_copy,
};

static void send_packet(struct tfs_transport *transport, uint64_t server_id, enum tfs_lane lane,
                        struct tfs_slice packet)
{
    struct member *member = TFS_CONTAINER(transport, struct member, transport);
    tfs_router_send(member->router, server_id, TFS_SERVICE_RAFT, lane, packet);
}

static void tick(void *member)
{
    tfs_raftlog_tick(((struct member *)member)->raftlog);
}

static void introduce(const struct member *member, const struct member *to)
{
    struct tfs_error error;
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%u", tfs_wire_port(member->wire));
    OK(tfs_router_learn_server(to->router, member->id, address, &error));
}

static void connect_member(struct troop *troop, struct member *member)
{
    struct tfs_error error;
    struct tfs_runtime *runtime = member->world->runtime;
    struct tfs_router_options routing = {runtime, PATIENCE_US, member->id, handlers,
                                         .context = member};
    struct tfs_wire_options wiring = {.sender = member->id,
                                      .listen = "127.0.0.1:0",
                                      .handlers = handlers,
                                      .handler_count = TFS_SERVICE_COUNT,
                                      .context = member};
    OK(tfs_router_create(&routing, &member->router, &error));
    OK(tfs_wire_create(runtime->env, &wiring, &member->wire, &error));
    tfs_router_connect(member->router, member->wire);
    for (size_t i = 0; i < troop->count; i++) {
        if (troop->members[i].open) {
            introduce(member, &troop->members[i]);
            introduce(&troop->members[i], member);
        }
    }
}

void troop_start(struct troop *troop, struct member *member)
{
    struct tfs_error error;
    struct tfs_runtime *runtime = member->world->runtime;
    char path[sizeof member->world->directory + 8];
    connect_member(troop, member);
    snprintf(path, sizeof path, "%s/wal", member->world->directory);
    OK(tfs_raftlog_open(runtime, path, member->id, &member->raftlog, &error));
    member->transport.send = send_packet;
    OK(tfs_raftlog_connect(member->raftlog, &member->transport, &error));
    OK(tfs_server_open(runtime, member->raftlog, member->router, member->id,
                       member->world->directory, 4 * TFS_MIB, &member->server, &error));
    tfs_raftlog_retain(member->raftlog, 0);
    OK(tfs_server_replay(member->server, &error));
    if (!troop->manual_upkeep)
        OK(tfs_scheduler_start(member->server->scheduler, &error));
    member->replica = tfs_roster_find(&member->server->roster, TROOP_TABLET);
    if (member->replica != NULL && member->replica->failure.code != 0 && !troop->behind_rafts_back)
        fail_msg("%s", member->replica->failure.message);
    tfs_chore_init(&member->ticker, runtime->env, "ticker", member);
    OK(tfs_chore_start(&member->ticker, TFS_TICK_MS * TFS_MILLISECOND_US, tick, &error));
    member->open = true;
}

void troop_crash(struct member *member)
{
    if (!member->open)
        return;
    member->open = member->failing_power = false;
    faulty_disk_cut_power(member->machine->disk, 1);
    tfs_router_stop(member->router);
    tfs_wire_stop(member->wire);
    tfs_replica_release(member->replica);
    tfs_server_destroy(member->server);
    tfs_chore_stop(&member->ticker);
    tfs_raftlog_destroy(member->raftlog);
    tfs_router_destroy(member->router);
    tfs_wire_destroy(member->wire);
    member->server = NULL;
    member->replica = NULL;
    faulty_disk_crash(member->machine->disk);
}

struct troop *troop_create(size_t count, size_t founders, uint64_t seed)
{
    struct tfs_error error;
    struct troop *troop = calloc(1, sizeof *troop);
    if (troop == NULL)
        abort();
    troop->count = count;
    troop->seed = seed;
    bool incomplete;
    OK(tfs_sql_parse(tfs_slice_of("CREATE TABLE (id bigint PRIMARY KEY, n bigint, note text)"),
                     &troop->schema, &incomplete, &error));
    for (size_t i = 0; i < count; i++) {
        struct member *member = &troop->members[i];
        member->id = i + 1;
        member->machine = machine_create(unit_random(&troop->seed), true);
        member->world = unit_world_create(128 * TFS_MIB, 0);
        member->world->runtime->env = &member->machine->env;
        troop_start(troop, member);
    }
    troop->version = 1000;
    for (size_t i = count; i-- > 0;) {
        struct member *member = &troop->members[i];
        struct tfs_tablet_origin origin = {1, troop->schema, troop->version,
                                           i < founders ? founders : 0, .voters = {1, 2, 3, 4, 5}};
        OK(tfs_server_add(member->server, &(uint64_t){TROOP_TABLET}, &origin, 1, &error));
        OK(tfs_server_find(member->server, TROOP_TABLET, &member->replica, &error));
    }
    return troop;
}

void troop_destroy(struct troop *troop)
{
    for (size_t i = 0; i < troop->count; i++) {
        struct member *member = &troop->members[i];
        troop_crash(member);
        member->world->runtime->env = &member->world->env;
        unit_world_destroy(member->world);
        machine_destroy(member->machine);
    }
    tfs_schema_release(troop->schema);
    free(troop);
}

int64_t troop_now_us(struct troop *troop)
{
    return tfs_monotonic_us(troop->members[0].world->runtime);
}

void troop_pause(struct troop *troop, int64_t since_us)
{
    if (troop_now_us(troop) - since_us > PATIENCE_US)
        fail_msg("the troop has made no progress");
    usleep(2000);
}

static bool proves_lead(struct troop *troop, struct member *member)
{
    struct tfs_error error;
    return member->open &&
           tfs_replica_confirm(member->replica, troop_now_us(troop) + TFS_SECOND_US, &error) == 0;
}

void troop_restart(struct troop *troop, struct member *member)
{
    troop_crash(member);
    troop_start(troop, member);
}

uint64_t troop_live_bytes(const struct member *member)
{
    struct tfs_error error;
    struct tfs_arena arena = {0};
    struct tfs_container_info *containers;
    size_t count;
    uint64_t bytes = 0;
    OK(tfs_blocks_containers(member->server->home.blocks, &arena, &containers, &count, &error));
    for (size_t i = 0; i < count; i++)
        bytes += containers[i].live_bytes;
    tfs_arena_destroy(&arena);
    return bytes;
}

struct member *troop_leader(struct troop *troop)
{
    for (int64_t start_us = troop_now_us(troop);; troop_pause(troop, start_us)) {
        for (size_t i = 0; i < troop->count; i++) {
            struct member *member = &troop->members[i];
            if (member->open && member->failing_power &&
                faulty_disk_counts(member->machine->disk).faults > 0) {
                troop_crash(member);
                troop_start(troop, member);
            }
        }
        for (size_t i = 0; i < troop->count; i++) {
            if (proves_lead(troop, &troop->members[i]))
                return &troop->members[i];
        }
    }
}

struct member *troop_follower(struct troop *troop)
{
    return &troop->members[troop_leader(troop)->id % troop->count];
}

void troop_elect(struct troop *troop, struct member *member)
{
    struct tfs_error ignored;
    struct member *leader;
    for (int64_t start_us = troop_now_us(troop); (leader = troop_leader(troop)) != member;
         troop_pause(troop, start_us))
        tfs_replica_transfer(leader->replica, member->id, troop_now_us(troop) + TFS_SECOND_US,
                             &ignored);
}

void troop_trim(struct troop *troop)
{
    struct tfs_error error;
    for (size_t i = 0; i < troop->count; i++) {
        struct member *member = &troop->members[i];
        if (!member->open)
            continue;
        OK(tfs_scheduler_run(member->server->scheduler, member->replica, false, &error));
        OK(tfs_scheduler_sweep(member->server->scheduler, &error));
    }
}

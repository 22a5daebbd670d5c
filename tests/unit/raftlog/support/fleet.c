#include "fleet.h"

#include <unistd.h>
#include <utlist.h>

enum {
    STEP_MS = 10,
    PAUSE_US = 100 /* of real time, in which the servers' threads can run */
};

/* An env has no room for a context. */
static _Atomic int64_t clock_us = TFS_SECOND_US;

int64_t fleet_now_us(void)
{
    return clock_us;
}

int64_t fleet_real_us(void)
{
    struct tfs_env real = tfs_env_system();
    return real.monotonic_us(&real);
}

static int64_t read_clock(struct tfs_env *env)
{
    (void)env;
    return clock_us;
}

static void wait_briefly(struct tfs_monitor *monitor, int64_t deadline_us)
{
    if (deadline_us != TFS_NO_DEADLINE)
        deadline_us = fleet_real_us() + TFS_MILLISECOND_US;
    tfs_env_system().wait(monitor, deadline_us);
}

static void send_packet(struct tfs_transport *transport, uint64_t to, enum tfs_lane lane,
                        struct tfs_slice bytes)
{
    struct server *server = TFS_CONTAINER(transport, struct server, transport);
    struct fleet *fleet = server->fleet;
    const struct weather *weather = &fleet->weather;
    pthread_mutex_lock(&fleet->mutex);
    fleet->sent[lane]++;
    fleet->sent_bytes[lane] += bytes.size;
    bool lost = weather->cut[server->id][to] || (weather->bulk_cut && lane == TFS_LANE_BULK) ||
                unit_below(&fleet->seed, 100) < weather->drop_percent;
    int copies = lost ? 0 : 1 + (unit_below(&fleet->seed, 100) < weather->repeat_percent);
    for (int i = 0; i < copies; i++) {
        /* A repeat may come from several terms ago. */
        uint64_t delay_ms = unit_below(&fleet->seed, i > 0 ? 4000 : weather->max_delay_ms + 1);
        struct packet *packet = malloc(sizeof *packet);
        MUST(packet != NULL);
        *packet = (struct packet){server->id, to, lane,
                                  .due_us = clock_us + (int64_t)delay_ms * TFS_MILLISECOND_US};
        tfs_buffer_put(&packet->bytes, bytes.data, bytes.size);
        DL_APPEND(fleet->packets, packet);
    }
    pthread_mutex_unlock(&fleet->mutex);
}

struct fleet *fleet_create(uint64_t seed, size_t server_count, size_t group_count)
{
    struct fleet *fleet = malloc(sizeof *fleet);
    MUST(fleet != NULL);
    *fleet = (struct fleet){{.count = server_count},
                            .group_count = group_count,
                            .server_count = server_count,
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .seed = seed};
    fleet->histories = calloc(group_count, sizeof *fleet->histories);
    for (uint64_t id = 1; id <= server_count; id++) {
        struct server *server = &fleet->servers[id];
        fleet->founders.ids[id - 1] = id;
        *server = (struct server){{send_packet},
                                  fleet,
                                  id,
                                  unit_world_create(TFS_MIB, 0),
                                  .disk = faulty_disk_create(seed + id)};
        struct tfs_env *env = server->world->runtime->env = faulty_disk_env(server->disk);
        env->monotonic_us = read_clock;
        env->wait = wait_briefly;
        server->chains = calloc(group_count, sizeof *server->chains);
        for (size_t i = 0; i < group_count; i++)
            server->chains[i] = (struct chain){.server = server, .number = i};
    }
    return fleet;
}

static void deliver(struct fleet *fleet, int64_t until_us)
{
    struct tfs_error error;
    struct packet *due = NULL;
    pthread_mutex_lock(&fleet->mutex);
    for (struct packet *packet = fleet->packets, *next; packet != NULL; packet = next) {
        next = packet->next;
        if (packet->due_us <= until_us && !fleet->servers[packet->to].frozen) {
            DL_DELETE(fleet->packets, packet);
            DL_APPEND(due, packet);
        }
    }
    pthread_mutex_unlock(&fleet->mutex);
    for (struct packet *packet = due, *next; packet != NULL; packet = next) {
        next = packet->next;
        struct tfs_raftlog *raftlog = fleet->servers[packet->to].raftlog;
        if (raftlog != NULL)
            OK(tfs_raftlog_receive(raftlog, packet->from, tfs_buffer_slice(&packet->bytes),
                                   &error));
        tfs_buffer_destroy(&packet->bytes);
        free(packet);
    }
}

void fleet_destroy(struct fleet *fleet)
{
    for (uint64_t id = 1; id <= fleet->server_count; id++) {
        struct server *server = &fleet->servers[id];
        server->frozen = false;
        if (server->raftlog != NULL)
            server_crash(server);
        unit_world_destroy(server->world);
        faulty_disk_destroy(server->disk);
        free(server->chains);
    }
    deliver(fleet, INT64_MAX);
    for (size_t i = 0; i < fleet->group_count; i++)
        free(fleet->histories[i].digests.items);
    free(fleet->histories);
    free(fleet);
}

void fleet_jump(struct fleet *fleet, int64_t duration_ms)
{
    int64_t tick_us = TFS_TICK_MS * TFS_MILLISECOND_US;
    int64_t end_us = clock_us + duration_ms * TFS_MILLISECOND_US;
    for (int64_t next_us; (next_us = (clock_us / tick_us + 1) * tick_us) <= end_us;) {
        clock_us = next_us;
        for (uint64_t id = 1; id <= fleet->server_count; id++)
            if (fleet->servers[id].raftlog != NULL && !fleet->servers[id].frozen)
                tfs_raftlog_tick(fleet->servers[id].raftlog);
    }
    clock_us = end_us;
}

static void take_snapshots(struct fleet *fleet)
{
    for (struct server *server = fleet->servers; server <= fleet->servers + fleet->server_count;
         server++)
        for (size_t i = 0; i < fleet->group_count && server->raftlog != NULL; i++)
            if (server->chains[i].asked && atomic_exchange(&server->chains[i].asked, false))
                chain_save(&server->chains[i]);
}

void fleet_step(struct fleet *fleet)
{
    if (!fleet->scripted) {
        fleet_jump(fleet, STEP_MS);
        deliver(fleet, clock_us);
        take_snapshots(fleet);
    }
    usleep(PAUSE_US);
}

void fleet_deliver(struct fleet *fleet)
{
    deliver(fleet, clock_us);
    usleep(PAUSE_US);
}

void fleet_run(struct fleet *fleet, int64_t duration_ms)
{
    for (int64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += STEP_MS)
        fleet_step(fleet);
}

void fleet_set_weather(struct fleet *fleet, struct weather weather)
{
    pthread_mutex_lock(&fleet->mutex);
    fleet->weather = weather;
    pthread_mutex_unlock(&fleet->mutex);
}

void fleet_isolate(struct fleet *fleet, uint64_t server_id)
{
    struct weather weather = {0};
    for (uint64_t id = 1; id <= fleet->server_count; id++)
        weather.cut[id][server_id] = weather.cut[server_id][id] = true;
    fleet_set_weather(fleet, weather);
}

uint64_t fleet_sent(struct fleet *fleet, enum tfs_lane lane)
{
    pthread_mutex_lock(&fleet->mutex);
    uint64_t count = fleet->sent[lane];
    pthread_mutex_unlock(&fleet->mutex);
    return count;
}

uint64_t fleet_sent_bytes(struct fleet *fleet, enum tfs_lane lane)
{
    pthread_mutex_lock(&fleet->mutex);
    uint64_t bytes = fleet->sent_bytes[lane];
    pthread_mutex_unlock(&fleet->mutex);
    return bytes;
}

uint64_t fleet_leader(struct fleet *fleet, size_t group, uint64_t but_id)
{
    for (uint64_t id = 1; id <= fleet->server_count; id++)
        if (id != but_id && fleet->servers[id].chains[group].leading_term != 0)
            return id;
    return 0;
}

uint64_t fleet_applied(struct fleet *fleet, size_t group)
{
    pthread_mutex_lock(&fleet->mutex);
    uint64_t count = fleet->histories[group].digests.count;
    pthread_mutex_unlock(&fleet->mutex);
    return count;
}

bool fleet_agrees(struct fleet *fleet)
{
    for (uint64_t id = 1; id <= fleet->server_count; id++)
        for (size_t i = 0; i < fleet->group_count && fleet->servers[id].raftlog != NULL; i++)
            if (chain_count(&fleet->servers[id].chains[i]) != fleet_applied(fleet, i))
                return false;
    return true;
}

/* Returns how many calls are running. */
static size_t set_serving(struct server *server, bool serving)
{
    pthread_mutex_lock(&server->fleet->mutex);
    server->serving = serving;
    size_t calls = server->calls;
    pthread_mutex_unlock(&server->fleet->mutex);
    return calls;
}

struct fleet *fleet_start(struct fleet *fleet)
{
    for (uint64_t id = 1; id <= fleet->server_count; id++)
        server_start(&fleet->servers[id]);
    return fleet;
}

/* Leaders may change at any time on a busy machine, so it tries until one succeeds. */
uint64_t fleet_add(struct fleet *fleet, size_t group, size_t size, uint64_t but_id)
{
    struct tfs_error error;
    uint64_t id = 0;
    bool added = false;
    AWAIT(fleet, added || (added = (id = fleet_leader(fleet, group, but_id)) != 0 &&
                                   call_make(&fleet->servers[id].chains[group], size, LONG_MS,
                                             &error) == 0));
    return id;
}

bool fleet_try_voters(struct fleet *fleet, size_t group, struct tfs_voters voters)
{
    struct tfs_error error;
    bool done = false;
    voters.revision = fleet->revision;
    for (uint64_t id = 1; id <= fleet->server_count; id++) {
        struct server *server = &fleet->servers[id];
        if (server->raftlog == NULL || server->frozen)
            continue;
        int code = tfs_group_set_voters(server->chains[group].group, voters, 0, &error);
        MUST(code == 0 || code == EINPROGRESS || code == EREMOTE || code == EIO);
        done |= code == 0;
    }
    return done;
}

static void open_chain(struct chain *chain)
{
    struct tfs_error error;
    struct server *server = chain->server;
    struct tfs_voters founders = server->fleet->founders;
    founders.revision = chain->revision;
    if (server->id > founders.count || chain->revision != 0)
        founders.count = 0;
    chain_init(chain);
    struct tfs_slice stamp = {chain->saved.stamp, chain->saved.stamp_size};
    OK(tfs_group_open_among(server->raftlog, chain->number + 1, founders, stamp, &chain->machine,
                            &chain->group, &error));
}

void chain_wipe(struct chain *chain)
{
    struct server *server = chain->server;
    AWAIT(server->fleet, set_serving(server, false) == 0);
    tfs_group_close(chain->group);
    tfs_raftlog_forget(server->raftlog, chain->number + 1);
    chain->saved = (struct chain_state){0};
    chain->leading_term = 0;
    chain->revision = ++server->fleet->revision;
    open_chain(chain);
    set_serving(server, true);
}

void server_start(struct server *server)
{
    struct tfs_error error;
    OK(tfs_raftlog_open(server->world->runtime, server->world->directory, server->id,
                        &server->raftlog, &error));
    OK(tfs_raftlog_connect(server->raftlog, &server->transport, &error));
    tfs_raftlog_retain(server->raftlog, server->fleet->retained_bytes);
    for (size_t i = 0; i < server->fleet->group_count; i++)
        open_chain(&server->chains[i]);
    set_serving(server, true);
}

void server_crash(struct server *server)
{
    faulty_disk_cut_power(server->disk, 1);
    AWAIT(server->fleet, set_serving(server, false) == 0);
    for (size_t i = 0; i < server->fleet->group_count; i++) {
        tfs_group_close(server->chains[i].group);
        server->chains[i].leading_term = 0;
    }
    tfs_raftlog_destroy(server->raftlog);
    server->raftlog = NULL;
    faulty_disk_crash(server->disk);
}

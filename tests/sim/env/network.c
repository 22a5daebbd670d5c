#include "sim/env/network.h"

#include "cluster/wire/parts.h"

#include <stdlib.h>
#include <utlist.h>

#define GIVE_UP_US (10 * TFS_SECOND_US)
#define WINDOW_BYTES TFS_MIB
/* The wire cuts a packet only at the end of a send that is larger than this. */
#define WHOLE_BYTES (64 * TFS_KIB)

struct segment {
    struct segment *prev, *next;
    int64_t due_us;
    size_t size; /* 0 for the end of the stream */
    char bytes[];
};

enum state {
    CONNECTING,
    UNACCEPTED,
    OPEN,
    FAILED, /* its owner has been told */
    CLOSED
};

struct tfs_stream {
    struct tfs_stream *prev, *next;
    struct tfs_stream *prev_busy, *next_busy; /* NULL unless it is among its network's `busy` */
    struct network *network;
    struct tfs_stream *peer; /* or NULL */
    size_t far;              /* the number of the machine at the other end */
    void *owner;
    enum state state;
    int failure; /* that its owner is yet to hear of */
    bool dialled, paused, owes_writable, one_way;
    int64_t connect_us;
    size_t last_send_bytes;
    struct segment *inbound;
    size_t inbound_bytes;
    struct segment *echo; /* to be sent again, before some later send */
};

struct network {
    struct tfs_network calls;
    struct network *prev, *next;
    struct sim_process *process;
    const struct tfs_network_events *events;
    void *context;
    struct tfs_stream *streams;
    struct tfs_stream *busy;   /* those that a poll must look at */
    struct tfs_thread *poller; /* while it waits */
    bool woken, listens;
};

struct sim_weather sim_weather;
static struct sim_machine *machines[SIM_MAX_MACHINES];
static struct network *networks;

static struct network *network_of(struct tfs_network *calls)
{
    return TFS_CONTAINER(calls, struct network, calls);
}

static size_t near(const struct tfs_stream *stream)
{
    return stream->network->process->machine->number;
}

static bool passes(size_t from, size_t to)
{
    return sim_weather.cuts[from][to] == 0 && machines[from] != NULL && !machines[from]->off &&
           machines[to] != NULL && !machines[to]->off;
}

static int64_t arrival_us(void)
{
    return sim.now_us + 1 + (int64_t)sim_below((uint64_t)sim_weather.latency_us);
}

static void alert(const struct network *network, int64_t when_us)
{
    if (network->poller != NULL)
        sim_wake_by(network->poller, when_us);
}

void sim_network_changed(void)
{
    for (const struct network *network = networks; network != NULL; network = network->next)
        alert(network, 0);
}

static void stir(struct tfs_stream *stream)
{
    if (stream->prev_busy == NULL)
        DL_APPEND2(stream->network->busy, stream, prev_busy, next_busy);
}

static void leave_busy(struct tfs_stream *stream)
{
    if (stream->prev_busy != NULL)
        DL_DELETE2(stream->network->busy, stream, prev_busy, next_busy);
    stream->prev_busy = stream->next_busy = NULL;
}

static struct segment *make_segment(struct tfs_slice bytes)
{
    struct segment *segment = sim_reallocate(NULL, sizeof *segment + bytes.size);
    segment->size = bytes.size;
    memcpy(segment->bytes, bytes.data, bytes.size);
    return segment;
}

static void post(struct tfs_stream *to, struct segment *segment, int64_t due_us)
{
    segment->due_us = due_us;
    DL_APPEND(to->inbound, segment);
    to->inbound_bytes += segment->size;
    stir(to);
    alert(to->network, due_us);
}

static void drop_inbound(struct tfs_stream *stream)
{
    for (struct segment *segment = stream->inbound, *next; segment != NULL; segment = next) {
        next = segment->next;
        free(segment);
    }
    stream->inbound = NULL;
    stream->inbound_bytes = 0;
}

/* The other end hears of it after the bytes that are on their way, unless those are `lost`. */
static void hang_up(struct tfs_stream *stream, bool lost)
{
    struct tfs_stream *peer = stream->peer;
    drop_inbound(stream);
    if (peer == NULL)
        return;
    stream->peer = peer->peer = NULL;
    if (lost)
        drop_inbound(peer);
    post(peer, make_segment(tfs_slice_of("")), arrival_us());
}

static void sever(struct tfs_stream *stream, int code, bool lost)
{
    hang_up(stream, lost);
    stream->failure = code;
    stir(stream);
    alert(stream->network, 0);
}

static struct tfs_stream *add_stream(struct network *network, size_t far, enum state state)
{
    struct tfs_stream *stream = sim_allocate(sizeof *stream);
    *stream = (struct tfs_stream){.network = network, .far = far, .state = state};
    DL_APPEND(network->streams, stream);
    stir(stream);
    return stream;
}

static int listen_on(struct tfs_network *calls, const struct tfs_address *address, uint16_t *port)
{
    struct network *network = network_of(calls);
    *port = (uint16_t)(SIM_FIRST_PORT + network->process->machine->number);
    network->listens = !network->process->dead;
    return address->port == *port ? 0 : EADDRNOTAVAIL;
}

static int connect_to(struct tfs_network *calls, const struct tfs_address *address, void *owner,
                      struct tfs_stream **out)
{
    size_t far = (size_t)address->port - SIM_FIRST_PORT;
    if (far >= SIM_MAX_MACHINES || network_of(calls)->process->dead)
        return ENETUNREACH;
    *out = add_stream(network_of(calls), far, CONNECTING);
    (*out)->owner = owner;
    (*out)->dialled = true;
    (*out)->connect_us = arrival_us();
    return 0;
}

static void transmit(struct tfs_stream *stream, struct tfs_slice bytes, bool whole)
{
    int64_t due_us = arrival_us();
    if (sim_one_in(sim_weather.delay_one_in)) {
        sim_count(SIM_DELAYED);
        due_us += sim_spread(TFS_MILLISECOND_US, 2 * TFS_SECOND_US);
    }
    if (whole && stream->echo != NULL && sim_one_in(2)) {
        sim_count(SIM_REPEATED);
        post(stream->peer, stream->echo, due_us);
        stream->echo = NULL;
    }
    if (whole && stream->echo == NULL && sim_one_in(sim_weather.repeat_one_in))
        stream->echo = make_segment(bytes);
    if (whole && stream->one_way && sim_one_in(sim_weather.drop_one_in)) {
        sim_count(SIM_DROPPED);
        return;
    }
    bool resets = sim_one_in(sim_weather.reset_one_in);
    if (resets && sim_one_in(2))
        bytes.size = 1 + sim_below(bytes.size);
    post(stream->peer, make_segment(bytes), due_us);
    if (resets) {
        sim_count(SIM_RESET);
        sever(stream, ECONNRESET, sim_one_in(2));
    }
}

static int send_bytes(struct tfs_stream *stream, struct tfs_slice bytes)
{
    struct sim_process *process = stream->network->process;
    bool greets = stream->last_send_bytes == 0;
    bool whole = !greets && stream->last_send_bytes < WHOLE_BYTES && bytes.size < WHOLE_BYTES;
    if (greets && stream->dialled) /* a handshake ends with its channel */
        stream->one_way = !tfs_channel_has_calls((uint8_t)bytes.data[bytes.size - 1]);
    stream->last_send_bytes = bytes.size;
    stream->owes_writable = true;
    stir(stream);
    sim_trace_bytes(bytes.data, bytes.size);
    if (!stream->one_way)
        sim_process_age(process, &process->sends_to_live);
    if (stream->peer != NULL)
        transmit(stream, bytes, whole);
    return 0;
}

static int pause_stream(struct tfs_stream *stream, bool paused)
{
    stream->paused = paused;
    return 0;
}

/* It is freed by a later poll, since this may be an event of the present one. */
static void close_stream(struct tfs_stream *stream)
{
    hang_up(stream, false);
    stream->state = CLOSED;
    stir(stream);
}

static void reach_listener(struct tfs_stream *stream)
{
    struct network *listener = networks;
    while (listener != NULL &&
           !(listener->listens && listener->process->machine->number == stream->far))
        listener = listener->next;
    if (listener == NULL) {
        stream->failure = ECONNREFUSED;
        return;
    }
    stream->peer = add_stream(listener, near(stream), UNACCEPTED);
    stream->peer->peer = stream;
    stream->state = OPEN;
    stream->owes_writable = true;
    alert(listener, 0);
}

static bool receive(struct tfs_stream *stream, int64_t *next_us)
{
    struct segment *segment = stream->inbound;
    bool passing = passes(stream->far, near(stream));
    int64_t due_us = segment->due_us + (passing ? 0 : GIVE_UP_US);
    if (due_us > sim.now_us) {
        *next_us = TFS_MIN(*next_us, due_us);
        return false;
    }
    if (!passing || segment->size == 0) {
        if (stream->peer != NULL)
            sever(stream->peer, ETIMEDOUT, true);
        sever(stream, passing ? ECONNRESET : ETIMEDOUT, true);
        return true;
    }
    DL_DELETE(stream->inbound, segment);
    if (stream->inbound_bytes >= WINDOW_BYTES && stream->peer != NULL)
        alert(stream->peer->network, 0);
    stream->inbound_bytes -= segment->size;
    stream->network->events->received(stream->owner,
                                      (struct tfs_slice){segment->bytes, segment->size});
    free(segment);
    return true;
}

/* Gives one event, or else brings `next_us` forward to when there may be one. */
static bool step(struct tfs_stream *stream, int64_t *next_us)
{
    const struct network *network = stream->network;
    if (stream->state == CONNECTING && stream->failure == 0) {
        if (stream->connect_us > sim.now_us)
            *next_us = TFS_MIN(*next_us, stream->connect_us);
        else if (passes(near(stream), stream->far) && passes(stream->far, near(stream)))
            reach_listener(stream);
    }
    if (stream->state == UNACCEPTED) {
        stream->state = OPEN;
        stream->owner = network->events->accepted(network->context, stream);
        if (stream->owner == NULL)
            close_stream(stream);
        return true;
    }
    if (stream->state < FAILED && stream->failure != 0) {
        stream->state = FAILED;
        network->events->failed(stream->owner, stream->failure);
        return true;
    }
    if (stream->state != OPEN)
        return false;
    if (stream->owes_writable &&
        (stream->peer == NULL || stream->peer->inbound_bytes < WINDOW_BYTES)) {
        stream->owes_writable = false;
        network->events->writable(stream->owner);
        return true;
    }
    return stream->inbound != NULL && !stream->paused && receive(stream, next_us);
}

static void free_stream(struct tfs_stream *stream)
{
    leave_busy(stream);
    DL_DELETE(stream->network->streams, stream);
    free(stream->echo);
    free(stream);
}

static void poll_events(struct tfs_network *calls, int64_t deadline_us)
{
    struct network *network = network_of(calls);
    int64_t until_us = sim_world_time(network->process, deadline_us);
    for (;;) {
        int64_t next_us = until_us;
        bool eventful = false;
        for (struct tfs_stream *stream = network->busy, *next; stream != NULL; stream = next) {
            while (step(stream, &next_us))
                eventful = true;
            next = stream->next_busy;
            if (stream->state == CLOSED)
                free_stream(stream);
            else if (stream->state == OPEN && !stream->owes_writable && stream->inbound == NULL)
                leave_busy(stream);
        }
        if (eventful || network->woken || sim.now_us >= until_us)
            break;
        network->poller = sim_thread();
        sim_park(next_us);
        network->poller = NULL;
    }
    network->woken = false;
}

static void wake(struct tfs_network *calls)
{
    network_of(calls)->woken = true;
    alert(network_of(calls), 0);
}

static void destroy(struct tfs_network *calls)
{
    struct network *network = network_of(calls);
    for (struct tfs_stream *stream = network->streams, *next; stream != NULL; stream = next) {
        next = stream->next;
        if (stream->state != CLOSED && stream->state != UNACCEPTED)
            sim_fail("a network is destroyed with a stream open");
        hang_up(stream, false);
        free_stream(stream);
    }
    DL_DELETE(networks, network);
    free(network);
}

int sim_network_open(struct tfs_env *env, const struct tfs_network_events *events, void *context,
                     struct tfs_network **out)
{
    struct network *network = sim_allocate(sizeof *network);
    *network = (struct network){
        .calls = {listen_on, connect_to, send_bytes, pause_stream, close_stream, poll_events, wake,
                  destroy},
        .process = sim_process_of(env),
        .events = events,
        .context = context,
    };
    DL_APPEND(networks, network);
    *out = &network->calls;
    return 0;
}

void sim_network_plug(size_t number, struct sim_machine *machine)
{
    machines[number] = machine;
}

void sim_network_let_go(struct sim_process *process)
{
    for (struct network *network = networks; network != NULL; network = network->next) {
        if (network->process != process)
            continue;
        network->listens = false;
        for (struct tfs_stream *stream = network->streams; stream != NULL; stream = stream->next)
            sever(stream, ENETDOWN, process->machine->off);
    }
}

void sim_network_expect_closed(const struct sim_process *process)
{
    for (const struct network *network = networks; network != NULL; network = network->next) {
        if (network->process == process)
            sim_fail("%s has left its network open", process->machine->name);
    }
}

/* What the files of cluster/wire share: wire.c is the callers' side, loop.c and link.c the loop's,
 * and crew.c the handlers'. The wire's lock is taken before a call's, and never with a crew's. */
#pragma once

#include "base/monitor.h"
#include "base/network.h"
#include "cluster/wire/packet.h"
#include "cluster/wire/tls.h"
#include "cluster/wire/wire.h"

#define TFS_GREETING_US (3 * TFS_SECOND_US)
#define TFS_PROBE_US (100 * TFS_MILLISECOND_US)

/* A channel is a lane's messages, or its calls. */
enum {
    TFS_CHANNEL_COUNT = 2 * TFS_LANE_COUNT
};

static inline uint8_t tfs_channel_of(enum tfs_lane lane, bool calls)
{
    return (uint8_t)(2 * lane + calls);
}

/* Its handler never waits, so it is always being read. */
#define TFS_PROBE_CHANNEL tfs_channel_of(TFS_LANE_CONTROL, false)

static inline bool tfs_channel_has_calls(uint8_t channel)
{
    return channel % 2 == 1;
}

/* Bounds both a link's unsent messages and a crew's unfinished requests. */
static inline size_t tfs_channel_queue_bytes(uint8_t channel)
{
    return channel / 2 == TFS_LANE_CONTROL ? 2 * TFS_MIB : 16 * TFS_MIB;
}

/* On its caller's stack. The wire's lock guards it, and `done` is set under both. */
struct tfs_call {
    struct tfs_call *prev, *next;
    struct tfs_monitor monitor;
    struct tfs_link *link;
    bool done;
    uint64_t id;               /* given as it is sent, so that ids ascend on a connection */
    struct tfs_packet *unsent; /* NULL once the loop has taken it; in the queue unless done */
    struct tfs_packet *answer;
    struct tfs_error *error; /* set if it is done with no answer */
};

/* The state of one stream, which only the loop touches. */
struct tfs_connection {
    struct tfs_stream *stream;
    struct tfs_tls *tls;
    bool writable, paused, greeted;
    bool refused; /* it closes once the peer has been sent enough to see why */
    int64_t greet_by_us;
    size_t stranger_bytes; /* received before the greeting */
    uint64_t last_call_id; /* sent, if dialled, or else received */
    struct tfs_inbox inbox;
    struct tfs_packet *current; /* partly sent */
    size_t current_offset;
    struct tfs_buffer output; /* lent to the stream */
};

/* One channel between two processes. Requests flow from the one that dialled, and its link outlives
 * its connections. Only the loop frees a link, once nothing refers to it. */
struct tfs_link {
    struct tfs_link *next;
    struct tfs_wire *wire;
    bool dialled;
    struct tfs_address address; /* if dialled */
    uint8_t channel;

    /* The loop's. */
    struct tfs_link *next_due;
    struct tfs_connection connection;
    struct tfs_wire_hello peer;
    int64_t backoff_us, redial_at_us;

    /* Under the wire's lock. */
    struct tfs_packet *queue;
    size_t queue_bytes;
    struct tfs_call *calls;
    size_t job_count;  /* requests that a crew holds */
    size_t owed_count; /* calls whose answer is not yet on its way */
    bool lost_answer;  /* for want of memory; closing tells the caller */
    int64_t probed_us;
    size_t unanswered_probes;
};

/* The threads that handle one channel's requests, started as they are needed. */
struct tfs_crew {
    struct tfs_wire *wire;
    size_t max_threads;
    atomic_size_t held_bytes;
    struct tfs_monitor monitor; /* guards the rest */
    struct tfs_crew_job *jobs;
    size_t job_count; /* queued or running */
    bool stopping;
    size_t thread_count;
    struct tfs_thread *threads[TFS_MAX_CREW_THREADS];
};

struct tfs_wire {
    struct tfs_env *env;
    uint64_t sender;
    _Atomic uint64_t cluster;
    tfs_wire_handler *const *handlers;
    size_t handler_count;
    void *context;
    struct tfs_tls_key *key;
    uint16_t port;
    struct tfs_thread *loop;
    struct tfs_crew crews[TFS_CHANNEL_COUNT];

    struct tfs_monitor monitor;
    struct tfs_network *network; /* other threads wake it under the lock, and not once stopping */
    struct tfs_link *links;
    bool stopping;
};

extern const struct tfs_network_events tfs_link_events;

/* The loop's thread. When the wire is stopping, it closes every link and returns. */
void tfs_links_run(void *context);

/* Gives a message to what a call of the network returned. */
static inline int tfs_wire_check(int code, struct tfs_error *error)
{
    return code == 0 ? 0 : tfs_fail(error, code, "%s", strerrordesc_np(code));
}

/* These are for the loop, which disconnects the link if one fails. */
int tfs_link_greet(struct tfs_link *link, struct tfs_error *error);
int tfs_link_receive(struct tfs_link *link, struct tfs_slice bytes, struct tfs_error *error);
/* Delivers the packets that have arrived, and reads on only if there is room for more. */
int tfs_link_take_packets(struct tfs_link *link, struct tfs_error *error);
/* Hands a writable stream the next of what is due. */
int tfs_link_send(struct tfs_link *link, struct tfs_error *error);
/* Ends the connection, and with it every call and packet that was waiting for it. */
void tfs_link_disconnect(struct tfs_link *link, const struct tfs_error *reason);

/* These need the wire's lock, and a link of the probe channel. The first is for a peer that keeps a
 * call waiting, and is true if it has long been silent. The second probes only such a peer. */
bool tfs_link_probe(struct tfs_link *link, int64_t now_us);
bool tfs_link_was_just_silent(struct tfs_link *link, int64_t now_us);
/* While this peer is falling silent, finds out which others are, so that they cost no second wait.
 */
void tfs_link_probe_others(const struct tfs_link *link, int64_t now_us);
void tfs_link_take_probe(struct tfs_link *link);

/* These need the wire's lock. Enqueuing takes the packet, and wakes the loop. */
void tfs_link_enqueue(struct tfs_link *link, struct tfs_packet *packet);
void tfs_link_dequeue(struct tfs_link *link, struct tfs_packet *packet);
void tfs_link_drop_queue(struct tfs_link *link);

void tfs_crew_init(struct tfs_crew *crew, struct tfs_wire *wire, uint8_t channel);
/* Takes the packet, even if it fails. */
int tfs_crew_submit(struct tfs_crew *crew, struct tfs_link *link, struct tfs_packet *packet,
                    struct tfs_error *error);
/* Waits for the requests that have begun, and drops the rest. */
void tfs_crew_stop(struct tfs_crew *crew);

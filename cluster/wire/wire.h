/* Messages and calls between the processes of a cluster. README.md has the protocol. */
#pragma once

#include "base/buffer.h"
#include "base/network.h"

/* The most that a message, a request or a reply may hold. */
#define TFS_WIRE_MAX_BODY_BYTES (64 * TFS_MIB)

/* It lasts until the handler returns. */
struct tfs_wire_request {
    uint64_t cluster; /* as in the sender's options when it connected */
    uint64_t sender;
    int64_t deadline_us; /* the caller has given up by then; a message has TFS_NO_DEADLINE */
    struct tfs_slice body;
    uint8_t kind;
};

/* Appends its answer to `reply`, which is empty, or fails; for a message both are thrown away. It
 * may block, and may use the wire. Calls are handled many at a time, in any order. The messages of
 * a lane are handled one at a time, as they arrived. */
typedef int tfs_wire_handler(void *context, const struct tfs_wire_request *request,
                             struct tfs_buffer *reply, struct tfs_error *error);

enum {
    TFS_MAX_CREW_THREADS = 64 /* that handle the calls of the bulk lane */
};

struct tfs_wire_options {
    uint64_t cluster;     /* 0, for a process that does not know it yet, matches any */
    uint64_t sender;      /* how this process names itself to handlers */
    const char *listen;   /* HOST:PORT, or NULL to make connections only */
    const char *key_file; /* NULL for no TLS */
    bool insecure;        /* allows listening beyond loopback without a key */
    /* By kind. The table must outlive the wire, and may have gaps. */
    tfs_wire_handler *const *handlers;
    size_t handler_count;
    void *context;
};

/* Safe from any thread, but for stop and destroy. */
struct tfs_wire;

/* Sets `*out` before any handler runs. EPERM for an unprotected address beyond loopback. */
int tfs_wire_create(struct tfs_env *env, const struct tfs_wire_options *options,
                    struct tfs_wire **out, struct tfs_error *error);
/* Closes every connection, fails present and later calls with ESHUTDOWN, and waits for the
 * handlers that are running. Not for a handler to call. */
void tfs_wire_stop(struct tfs_wire *wire);
/* Stops it if need be. No other thread may still be using it. */
void tfs_wire_destroy(struct tfs_wire *wire);

/* The port that it listens on, or 0. */
uint16_t tfs_wire_port(const struct tfs_wire *wire);
/* Names the cluster in later handshakes. */
void tfs_wire_set_cluster(struct tfs_wire *wire, uint64_t cluster);

/* What to send. It is copied. */
struct tfs_wire_message {
    const char *to; /* HOST:PORT */
    enum tfs_lane lane;
    uint8_t kind;
    struct tfs_slice body;
};

/* Never blocks. The message arrives at most once, and is lost if the connection fails. ENOBUFS if
 * the queue for that peer and lane is full, and EMSGSIZE if the body is too large. */
int tfs_wire_send(struct tfs_wire *wire, const struct tfs_wire_message *message,
                  struct tfs_error *error);

/* How far a call got. */
enum tfs_delivery {
    TFS_NOT_DELIVERED,   /* no handler has seen it, or ever will */
    TFS_MAYBE_DELIVERED, /* a handler may have run, or may yet */
    TFS_ANSWERED         /* the result is the peer's own */
};

/* Waits until the monotonic deadline (ETIMEDOUT) for the reply, and appends it to `reply`. It never
 * sends a request twice, and fails as soon as the peer has been silent for about a second
 * (ETIMEDOUT) or the connection fails: with EACCES for a wrong key,
 * EXDEV for another cluster, and ENOTSUP for another version of the protocol. */
int tfs_wire_call(struct tfs_wire *wire, const struct tfs_wire_message *message,
                  int64_t deadline_us, struct tfs_buffer *reply, enum tfs_delivery *delivery,
                  struct tfs_error *error);

/* The env's network: streams of bytes, which a test may replace to cut and delay links. */
#pragma once

#include "base/env.h"
#include "base/error.h"
#include "base/slice.h"

enum {
    TFS_HOST_BYTES = 256
};

struct tfs_address {
    char host[TFS_HOST_BYTES]; /* a name, or an IPv4 or IPv6 number */
    uint16_t port;
};

/* Reads HOST:PORT or [IPV6]:PORT, and looks nothing up; "localhost" becomes 127.0.0.1. */
int tfs_address_parse(const char *text, struct tfs_address *address, struct tfs_error *error);

/* False for every name, because what a name means can change. */
bool tfs_address_is_loopback(const struct tfs_address *address);

/* Traffic in one lane never waits for the other's: they share no connection, queue or thread. */
enum tfs_lane {
    TFS_LANE_CONTROL, /* votes and heartbeats: small, and soon handled */
    TFS_LANE_BULK,
    TFS_LANE_COUNT
};

struct tfs_stream;

/* Events happen only inside `poll`, and may use the network. A closed stream has no more. */
struct tfs_network_events {
    /* Returns the owner of a new stream, which is writable, or NULL to have it closed. */
    void *(*accepted)(void *context, struct tfs_stream *stream);
    /* The stream has connected, or has finished with the bytes of the last `send`. */
    void (*writable)(void *owner);
    void (*received)(void *owner, struct tfs_slice bytes);
    /* It could not connect, broke, or was closed by the peer. The owner must close it. */
    void (*failed)(void *owner, int code);
};

/* One thread at a time uses it, but for `wake`. Calls that return int give 0 or an errno. */
struct tfs_network {
    /* At most once. Port 0 asks for a free one; `port` is set to the one in use. */
    int (*listen)(struct tfs_network *, const struct tfs_address *address, uint16_t *port);
    int (*connect)(struct tfs_network *, const struct tfs_address *address, void *owner,
                   struct tfs_stream **stream);
    /* Once for each `writable`. The bytes must last until the next one, or the close. */
    int (*send)(struct tfs_stream *, struct tfs_slice bytes);
    /* Stops or resumes `received`, on a stream that has connected. */
    int (*pause)(struct tfs_stream *, bool paused);
    void (*close)(struct tfs_stream *);
    /* Waits for events, a `wake` or the monotonic deadline. It may return early. */
    void (*poll)(struct tfs_network *, int64_t deadline_us);
    /* Makes the present or next `poll` return. Safe from any thread. */
    void (*wake)(struct tfs_network *);
    /* Every stream must have been closed. */
    void (*destroy)(struct tfs_network *);
};

/* TCP, the `open_network` of tfs_env_system. Send and poll on a thread that the env spawned: those
 * block SIGPIPE. */
int tfs_network_open_system(struct tfs_env *env, const struct tfs_network_events *events,
                            void *context, struct tfs_network **out);

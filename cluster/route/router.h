/* Takes a request to a server, or to whichever replica of a Raft group will answer it. It remembers
 * where servers and groups are, so the masters stay off the data path. Safe from any thread. */
#pragma once

#include "base/runtime.h"
#include "cluster/route/service.h"

enum {
    TFS_MAX_MEMBERS = 7
};

/* The servers that hold a group's replicas. */
struct tfs_members {
    size_t count;
    uint64_t ids[TFS_MAX_MEMBERS];
};

struct tfs_router;

struct tfs_router_options {
    struct tfs_runtime *runtime;
    int64_t timeout_us;
    /* The node in this process, or 0 and NULL. There are TFS_SERVICE_COUNT handlers. */
    uint64_t server_id;
    tfs_wire_handler *const *handlers;
    /* Finds a group that is unknown or has not answered, and teaches the router its members and
     * their addresses. ENOENT, for one that is gone, ends the request; other failures do not. */
    int (*locate)(void *context, uint64_t group_id, int64_t deadline_us, struct tfs_error *error);
    void *context; /* for the handlers and `locate` */
};

int tfs_router_create(const struct tfs_router_options *options, struct tfs_router **out,
                      struct tfs_error *error);
/* Lets it reach other processes. Call it once, before any request. The wire must outlive it. */
void tfs_router_connect(struct tfs_router *router, struct tfs_wire *wire);
/* Makes requests that are waiting to try again, and later ones, fail with ESHUTDOWN. */
void tfs_router_stop(struct tfs_router *router);
void tfs_router_destroy(struct tfs_router *router);

int tfs_router_learn_server(struct tfs_router *router, uint64_t server_id, const char *address,
                            struct tfs_error *error);
/* Keeps its guess at the leader, if that is still a member. */
int tfs_router_learn_group(struct tfs_router *router, uint64_t group_id,
                           const struct tfs_members *members, struct tfs_error *error);
/* Makes a member the first to be asked. */
void tfs_router_prefer(struct tfs_router *router, uint64_t group_id, uint64_t server_id);
void tfs_router_forget_group(struct tfs_router *router, uint64_t group_id);

/* HOST:PORT. */
struct tfs_address_text {
    char text[TFS_HOST_BYTES + sizeof "[]:65535"];
};

/* False if it is unknown. */
bool tfs_router_address(struct tfs_router *router, uint64_t server_id,
                        struct tfs_address_text *address);
/* Each known server's, as `turn` counts up. False if none is known. */
bool tfs_router_address_in_turn(struct tfs_router *router, size_t turn,
                                struct tfs_address_text *address);
/* The one that answered last comes first. None if the group is unknown. */
struct tfs_members tfs_router_members(struct tfs_router *router, uint64_t group_id);

/* The monotonic time at which a request that begins now has waited `timeout=`. */
int64_t tfs_router_deadline(const struct tfs_router *router);

struct tfs_request {
    enum tfs_service service;
    enum tfs_lane lane;            /* TFS_LANE_CONTROL only if the handler is small and soon done */
    const struct tfs_buffer *body; /* ENOMEM if a write to it had failed */
    int64_t deadline_us;           /* 0 for tfs_router_deadline */

    struct tfs_buffer reply; /* emptied for each attempt; the caller destroys it */
    uint64_t server_id;      /* the last one that was asked */
    bool answered;           /* the result is that server's own */
    bool in_doubt;           /* some attempt may have been handled, though no answer came */
};

/* One attempt. It fails in about a second if the server is silent, however far off the deadline. */
int tfs_router_ask_server(struct tfs_router *router, uint64_t server_id,
                          struct tfs_request *request, struct tfs_error *error);

/* Asks the members in turn until one answers with anything but TFS_ELSEWHERE, so the request must
 * be safe to repeat. ETIMEDOUT at the deadline, with the last cause. */
int tfs_router_ask_group(struct tfs_router *router, uint64_t group_id, struct tfs_request *request,
                         struct tfs_error *error);

/* A one-way message to another process, which may be lost. It never blocks. */
void tfs_router_send(struct tfs_router *router, uint64_t server_id, enum tfs_service service,
                     enum tfs_lane lane, struct tfs_slice body);

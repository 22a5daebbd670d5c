#include "cluster/route/router.h"

#include "base/hash.h"
#include "base/monitor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_PAUSE_US (2 * TFS_MILLISECOND_US)
#define MAX_PAUSE_US (50 * TFS_MILLISECOND_US)
/* The masters may be down while the group is only electing, so they get little of its time. */
#define RELOCATE_PATIENCE_US (250 * TFS_MILLISECOND_US)
#define RELOCATE_EVERY_US TFS_SECOND_US

/* Servers and groups have their own tables of these. */
struct place {
    uint64_t id;
    UT_hash_handle hh;
    union {
        char *address;
        struct tfs_members members;
    };
};

struct tfs_router {
    struct tfs_router_options options;
    struct tfs_wire *wire;
    struct tfs_monitor monitor; /* guards the rest */
    struct place *servers;
    struct place *groups;
    bool stopping;
};

int tfs_router_create(const struct tfs_router_options *options, struct tfs_router **out,
                      struct tfs_error *error)
{
    struct tfs_router *router = calloc(1, sizeof *router);
    if (router == NULL)
        return tfs_no_memory(error);
    router->options = *options;
    tfs_monitor_init(&router->monitor, options->runtime->env);
    *out = router;
    return 0;
}

void tfs_router_connect(struct tfs_router *router, struct tfs_wire *wire)
{
    router->wire = wire;
}

void tfs_router_stop(struct tfs_router *router)
{
    tfs_lock(&router->monitor);
    router->stopping = true;
    tfs_wake_all(&router->monitor);
    tfs_unlock(&router->monitor);
}

static void destroy_places(struct place *table, bool servers)
{
    struct place *place = table;
    HASH_CLEAR(hh, table);
    for (struct place *next; place != NULL; place = next) {
        next = place->hh.next;
        if (servers)
            free(place->address);
        free(place);
    }
}

void tfs_router_destroy(struct tfs_router *router)
{
    if (router == NULL)
        return;
    destroy_places(router->servers, true);
    destroy_places(router->groups, false);
    free(router);
}

static struct place *find(struct place *table, uint64_t id)
{
    struct place *place = NULL;
    HASH_FIND(hh, table, &id, sizeof id, place);
    return place;
}

/* NULL if memory runs out. */
static struct place *find_or_add(struct place **table, uint64_t id)
{
    struct place *place = find(*table, id);
    if (place != NULL || (place = calloc(1, sizeof *place)) == NULL)
        return place;
    place->id = id;
    HASH_ADD(hh, *table, id, sizeof id, place);
    if (TFS_HASH_ADDED(place->hh))
        return place;
    free(place);
    return NULL;
}

int tfs_router_learn_server(struct tfs_router *router, uint64_t server_id, const char *address,
                            struct tfs_error *error)
{
    char *copy = strdup(address);
    tfs_lock(&router->monitor);
    struct place *place = copy == NULL ? NULL : find_or_add(&router->servers, server_id);
    char *unused = place != NULL ? place->address : copy;
    if (place != NULL)
        place->address = copy;
    tfs_unlock(&router->monitor);
    free(unused);
    return place != NULL ? 0 : tfs_no_memory(error);
}

static void put_first(struct tfs_members *members, uint64_t server_id)
{
    for (size_t i = 1; i < members->count; i++) {
        if (members->ids[i] == server_id) {
            members->ids[i] = members->ids[0];
            members->ids[0] = server_id;
        }
    }
}

int tfs_router_learn_group(struct tfs_router *router, uint64_t group_id,
                           const struct tfs_members *members, struct tfs_error *error)
{
    tfs_lock(&router->monitor);
    struct place *place = find_or_add(&router->groups, group_id);
    if (place != NULL) {
        uint64_t leader = place->members.ids[0];
        place->members = *members;
        put_first(&place->members, leader);
    }
    tfs_unlock(&router->monitor);
    return place != NULL ? 0 : tfs_no_memory(error);
}

void tfs_router_prefer(struct tfs_router *router, uint64_t group_id, uint64_t server_id)
{
    tfs_lock(&router->monitor);
    struct place *place = find(router->groups, group_id);
    if (place != NULL)
        put_first(&place->members, server_id);
    tfs_unlock(&router->monitor);
}

void tfs_router_forget_group(struct tfs_router *router, uint64_t group_id)
{
    tfs_lock(&router->monitor);
    struct place *place = find(router->groups, group_id);
    if (place != NULL)
        HASH_DEL(router->groups, place);
    tfs_unlock(&router->monitor);
    free(place);
}

bool tfs_router_address(struct tfs_router *router, uint64_t server_id,
                        struct tfs_address_text *address)
{
    tfs_lock(&router->monitor);
    const struct place *place = find(router->servers, server_id);
    if (place != NULL)
        snprintf(address->text, sizeof address->text, "%s", place->address);
    tfs_unlock(&router->monitor);
    return place != NULL;
}

bool tfs_router_address_in_turn(struct tfs_router *router, size_t turn,
                                struct tfs_address_text *address)
{
    tfs_lock(&router->monitor);
    const struct place *place = router->servers;
    for (size_t left = place != NULL ? turn % HASH_COUNT(place) : 0; left > 0; left--)
        place = place->hh.next;
    if (place != NULL)
        snprintf(address->text, sizeof address->text, "%s", place->address);
    tfs_unlock(&router->monitor);
    return place != NULL;
}

struct tfs_members tfs_router_members(struct tfs_router *router, uint64_t group_id)
{
    tfs_lock(&router->monitor);
    const struct place *place = find(router->groups, group_id);
    struct tfs_members members = place != NULL ? place->members : (struct tfs_members){0};
    tfs_unlock(&router->monitor);
    return members;
}

int64_t tfs_router_deadline(const struct tfs_router *router)
{
    return tfs_monotonic_us(router->options.runtime) + router->options.timeout_us;
}

static int ask_own_node(const struct tfs_router_options *options, struct tfs_request *request,
                        struct tfs_error *error)
{
    struct tfs_wire_request call = {.sender = options->server_id,
                                    .deadline_us = request->deadline_us,
                                    .body = tfs_buffer_slice(request->body)};
    request->answered = true;
    TFS_TRY(options->handlers[request->service](options->context, &call, &request->reply, error));
    request->answered = !request->reply.failed;
    request->in_doubt |= request->reply.failed;
    return tfs_buffer_check(&request->reply, error);
}

int tfs_router_ask_server(struct tfs_router *router, uint64_t server_id,
                          struct tfs_request *request, struct tfs_error *error)
{
    request->server_id = server_id;
    request->answered = request->reply.failed = false;
    request->reply.size = 0;
    if (request->deadline_us == 0)
        request->deadline_us = tfs_router_deadline(router);
    TFS_TRY(tfs_buffer_check(request->body, error));
    if (server_id == router->options.server_id)
        return ask_own_node(&router->options, request, error);

    struct tfs_address_text address;
    if (router->wire == NULL || !tfs_router_address(router, server_id, &address))
        return tfs_fail(error, EHOSTUNREACH, "server %" PRIu64 " has no known address", server_id);
    struct tfs_wire_message message = {address.text, request->lane, (uint8_t)request->service,
                                       tfs_buffer_slice(request->body)};
    enum tfs_delivery delivery;
    int code = tfs_wire_call(router->wire, &message, request->deadline_us, &request->reply,
                             &delivery, error);
    request->answered = delivery == TFS_ANSWERED;
    request->in_doubt |= delivery == TFS_MAYBE_DELIVERED;
    return code;
}

static bool is_final(const struct tfs_request *request, int code)
{
    if (request->answered)
        return code != TFS_ELSEWHERE;
    return code == ENOMEM || code == EMSGSIZE || code == ESHUTDOWN;
}

/* TFS_ELSEWHERE if no member would answer. */
static int ask_members(struct tfs_router *router, uint64_t group_id, struct tfs_request *request,
                       struct tfs_error *error)
{
    struct tfs_members members = tfs_router_members(router, group_id);
    for (size_t i = 0; i < members.count; i++) {
        if (tfs_monotonic_us(router->options.runtime) >= request->deadline_us && i > 0)
            break;
        int code = tfs_router_ask_server(router, members.ids[i], request, error);
        if (!is_final(request, code))
            continue;
        if (i > 0 && request->answered)
            tfs_router_prefer(router, group_id, members.ids[i]);
        return code;
    }
    return TFS_ELSEWHERE;
}

static int relocate(struct tfs_router *router, uint64_t group_id, int64_t deadline_us,
                    struct tfs_error *error)
{
    const struct tfs_router_options *options = &router->options;
    bool known = tfs_router_members(router, group_id).count > 0;
    if (known)
        deadline_us =
            TFS_MIN(deadline_us, tfs_monotonic_us(options->runtime) + RELOCATE_PATIENCE_US);
    struct tfs_error cause;
    int code = options->locate(options->context, group_id, deadline_us, &cause);
    if (code == ENOENT)
        tfs_router_forget_group(router, group_id);
    if (code == ENOENT || (code != 0 && !known))
        *error = cause;
    return code;
}

static int pause_until(struct tfs_router *router, int64_t time_us, struct tfs_error *error)
{
    tfs_lock(&router->monitor);
    if (!router->stopping)
        tfs_wait_until(&router->monitor, time_us);
    bool stopping = router->stopping;
    tfs_unlock(&router->monitor);
    return stopping ? tfs_fail(error, ESHUTDOWN, "this process is stopping") : 0;
}

int tfs_router_ask_group(struct tfs_router *router, uint64_t group_id, struct tfs_request *request,
                         struct tfs_error *error)
{
    const struct tfs_runtime *runtime = router->options.runtime;
    if (request->deadline_us == 0)
        request->deadline_us = tfs_router_deadline(router);
    int64_t relocate_at_us = 0;
    for (int64_t pause_us = FIRST_PAUSE_US;; pause_us = TFS_MIN(2 * pause_us, MAX_PAUSE_US)) {
        int code = ask_members(router, group_id, request, error);
        if (code != TFS_ELSEWHERE)
            return code;
        int64_t now_us = tfs_monotonic_us(runtime);
        if (now_us >= request->deadline_us && relocate_at_us != 0) {
            request->answered = false;
            error->code = ETIMEDOUT;
            return tfs_context(error, "no majority answered in time");
        }
        code = EAGAIN;
        if (now_us >= relocate_at_us) {
            code = relocate(router, group_id, request->deadline_us, error);
            relocate_at_us = tfs_monotonic_us(runtime) + RELOCATE_EVERY_US;
        }
        if (code == ENOENT)
            return code;
        if (code != 0)
            TFS_TRY(pause_until(router, TFS_MIN(now_us + pause_us, request->deadline_us), error));
    }
}

void tfs_router_send(struct tfs_router *router, uint64_t server_id, enum tfs_service service,
                     enum tfs_lane lane, struct tfs_slice body)
{
    struct tfs_address_text address;
    struct tfs_wire_message message = {address.text, lane, (uint8_t)service, body};
    struct tfs_error lost;
    if (router->wire != NULL && tfs_router_address(router, server_id, &address))
        tfs_wire_send(router->wire, &message, &lost);
}

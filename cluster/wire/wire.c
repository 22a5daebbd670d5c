#include "cluster/wire/parts.h"

#include <stdlib.h>
#include <utlist.h>

static int start(struct tfs_wire *wire, const struct tfs_wire_options *options,
                 struct tfs_error *error)
{
    struct tfs_env *env = wire->env;
    struct tfs_address address;
    if (options->listen != NULL) {
        TFS_TRY(tfs_address_parse(options->listen, &address, error));
        if (!tfs_address_is_loopback(&address) && options->key_file == NULL && !options->insecure)
            return tfs_fail(error, EPERM,
                            "listening on %s would open the tables to anyone who can reach it; "
                            "give key_file=, or insecure to allow that",
                            options->listen);
    }
    if (options->key_file != NULL)
        TFS_TRY(tfs_tls_key_load(env, options->key_file, &wire->key, error));
    int code = env->open_network(env, &tfs_link_events, wire, &wire->network);
    if (code != 0)
        return tfs_fail(error, code, "cannot use the network: %s", strerrordesc_np(code));
    if (options->listen != NULL)
        code = wire->network->listen(wire->network, &address, &wire->port);
    if (code != 0)
        return tfs_fail(error, code, "cannot listen on %s: %s", options->listen,
                        strerrordesc_np(code));
    code = env->spawn(env, "wire", tfs_links_run, wire, &wire->loop);
    if (code != 0)
        return tfs_fail(error, code, "cannot start a thread: %s", strerrordesc_np(code));
    return 0;
}

int tfs_wire_create(struct tfs_env *env, const struct tfs_wire_options *options,
                    struct tfs_wire **out, struct tfs_error *error)
{
    struct tfs_wire *wire = calloc(1, sizeof *wire);
    if (wire == NULL)
        return tfs_no_memory(error);
    wire->env = env;
    wire->sender = options->sender;
    wire->cluster = options->cluster;
    wire->handlers = options->handlers;
    wire->handler_count = options->handler_count;
    wire->context = options->context;
    tfs_monitor_init(&wire->monitor, env);
    for (unsigned channel = 0; channel < TFS_CHANNEL_COUNT; channel++)
        tfs_crew_init(&wire->crews[channel], wire, (uint8_t)channel);
    *out = wire;
    int code = start(wire, options, error);
    if (code != 0) {
        tfs_wire_destroy(wire);
        *out = NULL;
    }
    return code;
}

void tfs_wire_stop(struct tfs_wire *wire)
{
    tfs_lock(&wire->monitor);
    bool running = !wire->stopping && wire->network != NULL;
    wire->stopping = true;
    tfs_unlock(&wire->monitor);
    if (!running)
        return;
    wire->network->wake(wire->network);
    if (wire->loop != NULL)
        wire->env->join(wire->env, wire->loop);
    wire->network->destroy(wire->network);
    for (size_t channel = 0; channel < TFS_CHANNEL_COUNT; channel++)
        tfs_crew_stop(&wire->crews[channel]);
}

void tfs_wire_destroy(struct tfs_wire *wire)
{
    if (wire == NULL)
        return;
    tfs_wire_stop(wire);
    for (struct tfs_link *link = wire->links, *next; link != NULL; link = next) {
        next = link->next;
        tfs_link_drop_queue(link);
        free(link);
    }
    tfs_tls_key_destroy(wire->key);
    free(wire);
}

uint16_t tfs_wire_port(const struct tfs_wire *wire)
{
    return wire->port;
}

void tfs_wire_set_cluster(struct tfs_wire *wire, uint64_t cluster)
{
    atomic_store(&wire->cluster, cluster);
}

/* Finds or adds it, under the wire's lock. */
static int find_link(struct tfs_wire *wire, const struct tfs_address *address, uint8_t channel,
                     struct tfs_link **out, struct tfs_error *error)
{
    if (wire->stopping)
        return tfs_fail(error, ESHUTDOWN, "this process is stopping");
    struct tfs_link *link = wire->links;
    while (link != NULL &&
           !(link->dialled && link->channel == channel && link->address.port == address->port &&
             strcmp(link->address.host, address->host) == 0))
        link = link->next;
    if (link == NULL) {
        link = malloc(sizeof *link);
        if (link == NULL)
            return tfs_no_memory(error);
        *link = (struct tfs_link){
            .wire = wire, .dialled = true, .address = *address, .channel = channel};
        LL_PREPEND(wire->links, link);
    }
    *out = link;
    return 0;
}

/* Queues a message, or a call, which is bounded by its caller's waiting instead of by bytes. */
static int post(struct tfs_wire *wire, const struct tfs_wire_message *message,
                struct tfs_packet_head head, struct tfs_call *call, struct tfs_error *error)
{
    struct tfs_address address;
    struct tfs_packet *packet;
    struct tfs_link *link = NULL;
    uint8_t channel = tfs_channel_of(message->lane, call != NULL);
    TFS_TRY(tfs_address_parse(message->to, &address, error));
    TFS_TRY(tfs_packet_create(head, message->body, &packet, error));
    tfs_lock(&wire->monitor);
    int code = find_link(wire, &address, channel, &link, error);
    if (code == 0 && call == NULL && link->queue_bytes >= tfs_channel_queue_bytes(channel))
        code = tfs_fail(error, ENOBUFS, "%s is not keeping up with its messages", message->to);
    struct tfs_link *prober = NULL;
    if (code == 0 && call != NULL)
        code = find_link(wire, &address, TFS_PROBE_CHANNEL, &prober, error);
    if (prober != NULL && tfs_link_was_just_silent(prober, wire->env->monotonic_us(wire->env)))
        code = tfs_fail(error, ETIMEDOUT, "%s: it is silent", message->to);
    if (code == 0 && call != NULL) {
        call->link = link;
        call->unsent = packet;
        DL_APPEND(link->calls, call);
    }
    if (code == 0)
        tfs_link_enqueue(link, packet);
    tfs_unlock(&wire->monitor);
    if (code != 0)
        tfs_packet_destroy(packet);
    return code;
}

int tfs_wire_send(struct tfs_wire *wire, const struct tfs_wire_message *message,
                  struct tfs_error *error)
{
    struct tfs_packet_head head = {.type = TFS_PACKET_MESSAGE, .kind = message->kind};
    return post(wire, message, head, NULL, error);
}

static bool await_answer(struct tfs_env *env, struct tfs_call *call, int64_t deadline_us)
{
    tfs_lock(&call->monitor);
    while (!call->done && env->monotonic_us(env) < deadline_us)
        tfs_wait_until(&call->monitor, deadline_us);
    bool done = call->done;
    tfs_unlock(&call->monitor);
    return done;
}

static bool peer_is_silent(struct tfs_wire *wire, const struct tfs_call *call, int64_t now_us)
{
    struct tfs_link *link = NULL;
    struct tfs_error error;
    tfs_lock(&wire->monitor);
    bool silent = !call->done &&
                  find_link(wire, &call->link->address, TFS_PROBE_CHANNEL, &link, &error) == 0 &&
                  tfs_link_probe(link, now_us);
    if (link != NULL)
        tfs_link_probe_others(link, now_us);
    tfs_unlock(&wire->monitor);
    return silent;
}

/* Afterwards, nothing refers to the call. */
static void await_call(struct tfs_wire *wire, struct tfs_call *call, int64_t deadline_us)
{
    struct tfs_env *env = wire->env;
    bool silent = false;
    int64_t now_us = env->monotonic_us(env);
    for (size_t round = 0; !silent && now_us < deadline_us; round++) {
        if (await_answer(env, call, TFS_MIN(deadline_us, now_us + TFS_PROBE_US)))
            break;
        now_us = env->monotonic_us(env);
        /* A peer that was silent before this call gets one probe to show that it is back. */
        silent = peer_is_silent(wire, call, now_us) && round > 0;
    }

    tfs_lock(&wire->monitor);
    if (!call->done) {
        DL_DELETE(call->link->calls, call);
        if (call->unsent != NULL) {
            tfs_link_dequeue(call->link, call->unsent);
            tfs_packet_destroy(call->unsent);
        }
        tfs_error_set(call->error, ETIMEDOUT, silent ? "it is silent" : "no answer in time");
    }
    tfs_unlock(&wire->monitor);
}

int tfs_wire_call(struct tfs_wire *wire, const struct tfs_wire_message *message,
                  int64_t deadline_us, struct tfs_buffer *reply, enum tfs_delivery *delivery,
                  struct tfs_error *error)
{
    *delivery = TFS_NOT_DELIVERED;
    int64_t now_us = wire->env->monotonic_us(wire->env);
    if (deadline_us <= now_us)
        return tfs_fail(error, ETIMEDOUT, "%s: no time is left to ask", message->to);
    int64_t patience_ms = (deadline_us - now_us) / TFS_MILLISECOND_US + 1;
    struct tfs_call call = {.error = error};
    struct tfs_packet_head head = {TFS_PACKET_CALL, message->kind, 0,
                                   (uint32_t)TFS_MIN(patience_ms, (int64_t)UINT32_MAX)};
    tfs_monitor_init(&call.monitor, wire->env);
    TFS_TRY(post(wire, message, head, &call, error));
    await_call(wire, &call, deadline_us);
    if (call.answer == NULL) {
        *delivery = call.unsent != NULL ? TFS_NOT_DELIVERED : TFS_MAYBE_DELIVERED;
        return tfs_context(error, "%s", message->to);
    }
    int code = tfs_packet_read_answer(call.answer, reply, error);
    /* A reply that there is no memory for must not pass for the peer's refusal. */
    bool lost = code != 0 && call.answer->head.type == TFS_PACKET_REPLY;
    *delivery = lost ? TFS_MAYBE_DELIVERED : TFS_ANSWERED;
    tfs_packet_destroy(call.answer);
    return code;
}

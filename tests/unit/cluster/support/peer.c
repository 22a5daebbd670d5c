#include "peer.h"

#include <inttypes.h>
#include <stdio.h>

static int echo(void *context, const struct tfs_wire_request *request, struct tfs_buffer *reply,
                struct tfs_error *error)
{
    struct peer *peer = context;
    tfs_lock(&peer->monitor);
    peer->begun[PEER_ECHO]++;
    tfs_unlock(&peer->monitor);
    tfs_buffer_put(reply, request->body.data, request->body.size);
    return tfs_buffer_check(reply, error);
}

static int refuse(void *context __attribute__((unused)), const struct tfs_wire_request *request,
                  struct tfs_buffer *reply, struct tfs_error *error)
{
    tfs_buffer_put_u8(reply, 1);
    return tfs_fail(error, EDOM, "%.*s", (int)request->body.size, request->body.data);
}

static int block(void *context, const struct tfs_wire_request *request, struct tfs_buffer *reply,
                 struct tfs_error *error)
{
    struct peer *peer = context;
    tfs_lock(&peer->monitor);
    peer->begun[PEER_BLOCK]++;
    tfs_wake_all(&peer->monitor);
    while (!peer->gate_open)
        tfs_wait(&peer->monitor);
    tfs_unlock(&peer->monitor);
    tfs_buffer_put(reply, request->body.data, request->body.size);
    return tfs_buffer_check(reply, error);
}

static int record(void *context, const struct tfs_wire_request *request,
                  struct tfs_buffer *reply __attribute__((unused)),
                  struct tfs_error *error __attribute__((unused)))
{
    struct peer *peer = context;
    tfs_lock(&peer->monitor);
    peer->begun[PEER_RECORD]++;
    tfs_buffer_put(&peer->recorded, request->body.data, request->body.size);
    tfs_wake_all(&peer->monitor);
    tfs_unlock(&peer->monitor);
    return 0;
}

static int who(void *context __attribute__((unused)), const struct tfs_wire_request *request,
               struct tfs_buffer *reply, struct tfs_error *error)
{
    tfs_buffer_printf(reply, "%" PRIu64 " %" PRIu64, request->cluster, request->sender);
    return tfs_buffer_check(reply, error);
}

static tfs_wire_handler *const handlers[PEER_KIND_COUNT] = {
    [PEER_ECHO] = echo,     [PEER_FAIL] = refuse, [PEER_BLOCK] = block,
    [PEER_RECORD] = record, [PEER_WHO] = who,
};

static int64_t skewed_clock(struct tfs_env *env)
{
    return tfs_env_system().monotonic_us(env) + TFS_CONTAINER(env, struct peer, env)->skew_us;
}

struct peer *peer_start(struct tfs_wire_options options)
{
    struct tfs_error error;
    struct peer *peer = calloc(1, sizeof *peer);
    if (peer == NULL)
        abort();
    peer->env = tfs_env_system();
    peer->env.monotonic_us = skewed_clock;
    tfs_monitor_init(&peer->monitor, &peer->env);
    if (options.listen == NULL)
        options.listen = "127.0.0.1:0";
    options.handlers = handlers;
    options.handler_count = PEER_KIND_COUNT;
    options.context = peer;
    OK(tfs_wire_create(&peer->env, &options, &peer->wire, &error));
    snprintf(peer->address, sizeof peer->address, "127.0.0.1:%d", tfs_wire_port(peer->wire));
    return peer;
}

void peer_destroy(struct peer *peer)
{
    peer_open_gate(peer);
    tfs_wire_destroy(peer->wire);
    tfs_buffer_destroy(&peer->recorded);
    free(peer);
}

void peer_open_gate(struct peer *peer)
{
    tfs_lock(&peer->monitor);
    peer->gate_open = true;
    tfs_wake_all(&peer->monitor);
    tfs_unlock(&peer->monitor);
}

void peer_await(struct peer *peer, enum peer_kind kind, size_t count)
{
    int64_t deadline_us = skewed_clock(&peer->env) + PEER_PATIENCE_US;
    tfs_lock(&peer->monitor);
    while (peer->begun[kind] < count && skewed_clock(&peer->env) < deadline_us)
        tfs_wait_until(&peer->monitor, deadline_us);
    tfs_unlock(&peer->monitor);
    assert_true(peer_begun(peer, kind) >= count);
}

size_t peer_begun(struct peer *peer, enum peer_kind kind)
{
    tfs_lock(&peer->monitor);
    size_t count = peer->begun[kind];
    tfs_unlock(&peer->monitor);
    return count;
}

int peer_echo(struct peer *from, const char *to, enum tfs_lane lane, struct tfs_slice body,
              struct tfs_error *error)
{
    struct tfs_buffer reply = {0};
    enum tfs_delivery delivery;
    int code = tfs_wire_call(from->wire, &(struct tfs_wire_message){to, lane, PEER_ECHO, body},
                             skewed_clock(&from->env) + PEER_PATIENCE_US, &reply, &delivery, error);
    assert_int_equal(delivery, code == 0 ? TFS_ANSWERED : TFS_NOT_DELIVERED);
    assert_true(code != 0 || tfs_slice_equal(tfs_buffer_slice(&reply), body));
    tfs_buffer_destroy(&reply);
    return code;
}

/* Messages and calls between wires that agree. */
#include "support/peer.h"

#include <stdio.h>

static const struct tfs_slice hi = {"hi", 2};

/* A call on a thread of its own. */
struct caller {
    struct peer *from;
    struct tfs_wire_message message;
    int64_t deadline_us;
    struct tfs_thread *thread;
    int code;
    enum tfs_delivery delivery;
    struct tfs_buffer reply;
    struct tfs_error error;
};

static void run_caller(void *context)
{
    struct caller *caller = context;
    caller->code = tfs_wire_call(caller->from->wire, &caller->message, caller->deadline_us,
                                 &caller->reply, &caller->delivery, &caller->error);
}

static void begin_call(struct caller *caller, struct peer *from, struct tfs_wire_message message,
                       int64_t patience_us)
{
    struct tfs_env *env = &from->env;
    *caller = (struct caller){
        .from = from, .message = message, .deadline_us = env->monotonic_us(env) + patience_us};
    assert_int_equal(env->spawn(env, "caller", run_caller, caller, &caller->thread), 0);
}

/* `expected` is the whole reply, or part of the failure's message. */
static void end_call(struct caller *caller, int code, enum tfs_delivery delivery,
                     const char *expected)
{
    caller->from->env.join(&caller->from->env, caller->thread);
    assert_int_equal(caller->code, code);
    assert_int_equal(caller->delivery, delivery);
    assert_true(
        tfs_slice_equal(tfs_buffer_slice(&caller->reply), tfs_slice_of(code ? "" : expected)));
    assert_true(code == 0 || strstr(caller->error.message, expected) != NULL);
    tfs_buffer_destroy(&caller->reply);
}

static struct tfs_wire_message bulk(const struct peer *to, uint8_t kind, struct tfs_slice body)
{
    return (struct tfs_wire_message){to->address, TFS_LANE_BULK, kind, body};
}

struct pair {
    struct peer *client, *server;
};

static int start_pair(void **state)
{
    struct pair *pair = test_malloc(sizeof *pair);
    pair->client = peer_start((struct tfs_wire_options){.cluster = 7, .sender = 42});
    pair->server = peer_start((struct tfs_wire_options){.cluster = 7, .sender = 1});
    *state = pair;
    return 0;
}

static int destroy_pair(void **state)
{
    struct pair *pair = *state;
    peer_destroy(pair->client);
    peer_destroy(pair->server);
    test_free(pair);
    return 0;
}

#define PAIR_TEST(name)                                                \
    static void name##_body(struct peer *client, struct peer *server); \
    static void name(void **state)                                     \
    {                                                                  \
        const struct pair *pair = *state;                              \
        name##_body(pair->client, pair->server);                       \
    }                                                                  \
    static void name##_body(struct peer *client, struct peer *server)

PAIR_TEST(bodies_up_to_the_limit_come_back_whole_and_larger_ones_are_refused)
{
    static const size_t sizes[] = {0, 1, 65536, 65537, 300000, TFS_WIRE_MAX_BODY_BYTES, 5};
    struct tfs_error error;
    uint64_t seed = 1;
    uint64_t *words = test_malloc(TFS_WIRE_MAX_BODY_BYTES + 1);
    for (size_t i = 0; i < TFS_WIRE_MAX_BODY_BYTES / sizeof *words; i++)
        words[i] = unit_random(&seed);
    struct tfs_slice body = {(const char *)words, TFS_WIRE_MAX_BODY_BYTES + 1};
    REFUSED(peer_echo(client, server->address, TFS_LANE_BULK, body, &error), EMSGSIZE, "67108864");
    for (size_t i = 0; i < TFS_COUNT(sizes); i++) {
        body.size = sizes[i];
        OK(peer_echo(client, server->address, TFS_LANE_BULK, body, &error));
    }
    test_free(words);
}

PAIR_TEST(handler_learns_the_sender_and_its_failure_reaches_the_caller)
{
    struct caller caller;
    begin_call(&caller, client, bulk(server, PEER_WHO, hi), PEER_PATIENCE_US);
    end_call(&caller, 0, TFS_ANSWERED, "7 42");
    begin_call(&caller, client, bulk(server, PEER_FAIL, tfs_slice_of("no such row")),
               PEER_PATIENCE_US);
    end_call(&caller, EDOM, TFS_ANSWERED, "no such row");
    begin_call(&caller, client, bulk(server, 200, hi), PEER_PATIENCE_US);
    end_call(&caller, ENOSYS, TFS_ANSWERED, "kind 200");
}

PAIR_TEST(host_that_is_no_plain_number_is_looked_up)
{
    struct tfs_error error;
    char address[32]; /* the resolver reads this short form of 127.0.0.1 without asking anyone */
    snprintf(address, sizeof address, "127.1:%d", tfs_wire_port(server->wire));
    OK(peer_echo(client, address, TFS_LANE_CONTROL, hi, &error));
}

PAIR_TEST(messages_are_handled_in_order)
{
    struct tfs_error error;
    uint32_t numbers[3000];
    for (uint32_t i = 0; i < TFS_COUNT(numbers); i++) {
        numbers[i] = i;
        struct tfs_wire_message message =
            bulk(server, PEER_RECORD, (struct tfs_slice){(const char *)&i, sizeof i});
        OK(tfs_wire_send(client->wire, &message, &error));
    }
    peer_await(server, PEER_RECORD, TFS_COUNT(numbers));
    assert_int_equal(server->recorded.size, sizeof numbers);
    assert_memory_equal(server->recorded.data, numbers, sizeof numbers);
}

PAIR_TEST(blocked_calls_use_bounded_threads_hold_up_nothing_else_and_get_their_own_replies)
{
    enum {
        CALLERS = 150,
        THREADS = 64
    };
    struct tfs_error error;
    struct caller *callers = test_malloc(CALLERS * sizeof *callers);
    char names[CALLERS][8];
    for (size_t i = 0; i < CALLERS; i++) {
        snprintf(names[i], sizeof names[i], "%zu", i);
        begin_call(&callers[i], client, bulk(server, PEER_BLOCK, tfs_slice_of(names[i])),
                   PEER_PATIENCE_US);
    }
    peer_await(server, PEER_BLOCK, THREADS);
    OK(peer_echo(client, server->address, TFS_LANE_CONTROL, hi, &error));
    struct tfs_wire_message message = bulk(server, PEER_RECORD, hi);
    OK(tfs_wire_send(client->wire, &message, &error));
    peer_await(server, PEER_RECORD, 1);
    assert_int_equal(peer_begun(server, PEER_BLOCK), THREADS);
    peer_open_gate(server);
    for (size_t i = 0; i < CALLERS; i++)
        end_call(&callers[i], 0, TFS_ANSWERED, names[i]);
    test_free(callers);
}

PAIR_TEST(stuck_handler_fills_bounded_queues_and_the_control_lane_goes_on)
{
    /* Of a MiB each: both queues, and ample room for what the kernel holds. */
    enum {
        MOST_HELD = 16 + 16 + 64,
        TRIES = 130
    };
    struct tfs_error error;
    char *bytes = test_calloc(TFS_MIB, 1);
    struct tfs_wire_message message = bulk(server, PEER_BLOCK, (struct tfs_slice){bytes, TFS_MIB});
    size_t accepted = 0;
    for (size_t i = 0; i < TRIES; i++) {
        int code = tfs_wire_send(client->wire, &message, &error);
        assert_true(code == 0 || code == ENOBUFS);
        accepted += code == 0;
        for (size_t turn = 0; turn < 3; turn++)
            OK(peer_echo(client, server->address, TFS_LANE_CONTROL, hi, &error));
    }
    assert_in_range(accepted, 16, MOST_HELD);
    message = (struct tfs_wire_message){server->address, TFS_LANE_CONTROL, PEER_RECORD, hi};
    OK(tfs_wire_send(client->wire, &message, &error));
    peer_await(server, PEER_RECORD, 1);
    peer_open_gate(server);
    peer_await(server, PEER_BLOCK, accepted);
    test_free(bytes);
}

PAIR_TEST(late_reply_goes_to_no_other_call)
{
    struct tfs_error error;
    struct caller caller;
    OK(peer_echo(client, server->address, TFS_LANE_BULK, hi, &error));
    for (bool sent = false; !sent;) {
        begin_call(&caller, client, bulk(server, PEER_BLOCK, tfs_slice_of("late")),
                   20 * TFS_MILLISECOND_US);
        client->env.join(&client->env, caller.thread);
        assert_int_equal(caller.code, ETIMEDOUT);
        sent = caller.delivery == TFS_MAYBE_DELIVERED;
    }
    peer_await(server, PEER_BLOCK, 1);
    peer_open_gate(server);
    for (size_t i = 0; i < 20; i++)
        OK(peer_echo(client, server->address, TFS_LANE_BULK, hi, &error));
    assert_int_equal(peer_begun(server, PEER_BLOCK), 1);
}

PAIR_TEST(stopping_fails_present_and_later_calls)
{
    struct tfs_error error;
    struct caller caller;
    begin_call(&caller, client, bulk(server, PEER_BLOCK, hi), PEER_PATIENCE_US);
    peer_await(server, PEER_BLOCK, 1);
    tfs_wire_stop(client->wire);
    end_call(&caller, ESHUTDOWN, TFS_MAYBE_DELIVERED, "stopping");
    REFUSED(peer_echo(client, server->address, TFS_LANE_BULK, hi, &error), ESHUTDOWN, "stopping");
}

static void stop_wire(void *wire)
{
    tfs_wire_stop(wire);
}

PAIR_TEST(lost_connection_fails_its_calls_at_once)
{
    struct caller caller;
    struct tfs_thread *stopper;
    begin_call(&caller, client, bulk(server, PEER_BLOCK, hi), PEER_PATIENCE_US);
    peer_await(server, PEER_BLOCK, 1);
    assert_int_equal(server->env.spawn(&server->env, "stop", stop_wire, server->wire, &stopper), 0);
    end_call(&caller, ECONNRESET, TFS_MAYBE_DELIVERED, server->address);
    peer_open_gate(server);
    server->env.join(&server->env, stopper);
}

#define WITH_PAIR(name) cmocka_unit_test_setup_teardown(name, start_pair, destroy_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PAIR(bodies_up_to_the_limit_come_back_whole_and_larger_ones_are_refused),
        WITH_PAIR(handler_learns_the_sender_and_its_failure_reaches_the_caller),
        WITH_PAIR(host_that_is_no_plain_number_is_looked_up),
        WITH_PAIR(messages_are_handled_in_order),
        WITH_PAIR(blocked_calls_use_bounded_threads_hold_up_nothing_else_and_get_their_own_replies),
        WITH_PAIR(stuck_handler_fills_bounded_queues_and_the_control_lane_goes_on),
        WITH_PAIR(late_reply_goes_to_no_other_call),
        WITH_PAIR(stopping_fails_present_and_later_calls),
        WITH_PAIR(lost_connection_fails_its_calls_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

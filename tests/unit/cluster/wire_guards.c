/* What a wire refuses. Its other end here is often a plain socket of the test's, on loopback. */
#include "base/file.h"
#include "base/frame.h"
#include "support/peer.h"

#include <netinet/in.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <unistd.h>

static const struct tfs_slice hi = {"hi", 2};
static const char key_text[] = "0123456789abcdef0123456789abcdef";

static int open_socket(uint16_t port, int (*attach)(int, __CONST_SOCKADDR_ARG, socklen_t))
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct timeval patience = {.tv_sec = PEER_PATIENCE_US / TFS_SECOND_US};
    int handle = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(setsockopt(handle, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    assert_int_equal(attach(handle, (struct sockaddr *)&address, sizeof address), 0);
    return handle;
}

static int dial(const struct peer *server, struct tfs_slice bytes)
{
    int handle = open_socket(tfs_wire_port(server->wire), connect);
    assert_int_equal(send(handle, bytes.data, bytes.size, MSG_NOSIGNAL), bytes.size);
    return handle;
}

/* A socket that holds a port, and refuses connections until it listens. */
static int hold_port(char address[32])
{
    int handle = open_socket(0, bind);
    struct sockaddr_in bound = {0};
    socklen_t size = sizeof bound;
    assert_int_equal(getsockname(handle, (struct sockaddr *)&bound, &size), 0);
    snprintf(address, 32, "127.0.0.1:%d", ntohs(bound.sin_port));
    return handle;
}

/* Returns how many bytes came before the other end closed. */
static size_t await_close(int handle)
{
    char bytes[256];
    size_t total = 0;
    ssize_t size;
    while ((size = read(handle, bytes, sizeof bytes)) > 0)
        total += (size_t)size;
    assert_true(size == 0 || errno == ECONNRESET);
    close(handle);
    return total;
}

/* These two follow the README, and not the wire's own encoder. */
static void put_hello(struct tfs_buffer *out, uint32_t version, uint8_t channel)
{
    tfs_header_put(out, &(struct tfs_format){"TFSWIRE\n", version, ""});
    size_t start = tfs_frame_begin(out);
    tfs_buffer_put_u64(out, 0);
    tfs_buffer_put_u64(out, 9);
    tfs_buffer_put_u8(out, channel);
    tfs_frame_end(out, start);
}

static void put_packet(struct tfs_buffer *out, uint8_t type, uint64_t id)
{
    size_t start = tfs_frame_begin(out);
    tfs_buffer_put_u8(out, type);
    tfs_buffer_put_u8(out, PEER_RECORD);
    tfs_buffer_put_u64(out, id);
    tfs_buffer_put_u32(out, 0);
    tfs_buffer_put(out, hi.data, hi.size);
    tfs_frame_end(out, start);
}

TEST(any_cut_or_flipped_byte_closes_that_connection_and_nothing_else)
{
    struct tfs_error error;
    struct peer *server = peer_start((struct tfs_wire_options){0});
    struct tfs_buffer bytes = {0};
    put_hello(&bytes, 1, 0);
    put_packet(&bytes, 0, 0);
    int sound = dial(server, tfs_buffer_slice(&bytes));
    peer_await(server, PEER_RECORD, 1);
    for (size_t i = 0; i < 2 * bytes.size; i++) {
        size_t at = i / 2;
        bool flip = i % 2 == 1;
        bytes.data[at] ^= 0x10;
        int handle = dial(server, (struct tfs_slice){bytes.data, flip ? bytes.size : at});
        bytes.data[at] ^= 0x10;
        shutdown(handle, SHUT_WR);
        await_close(handle);
    }
    bytes.size = 0;
    put_packet(&bytes, 0, 0);
    assert_int_equal(write(sound, bytes.data, bytes.size), bytes.size);
    peer_await(server, PEER_RECORD, 2);
    OK(peer_echo(server, server->address, TFS_LANE_BULK, hi, &error));
    assert_int_equal(peer_begun(server, PEER_RECORD), 2);
    close(sound);
    tfs_buffer_destroy(&bytes);
    peer_destroy(server);
}

static void expect_hang_up(const struct peer *server, struct tfs_buffer *bytes)
{
    await_close(dial(server, tfs_buffer_slice(bytes)));
    tfs_buffer_destroy(bytes);
}

TEST(oversized_length_or_misplaced_packet_is_hung_up_on)
{
    struct peer *server = peer_start((struct tfs_wire_options){0});
    struct tfs_buffer bytes = {0};
    put_hello(&bytes, 1, 0);
    tfs_buffer_put_u32(&bytes, TFS_WIRE_MAX_BODY_BYTES + 15);
    expect_hang_up(server, &bytes);
    put_hello(&bytes, 1, 4);
    put_packet(&bytes, 0, 0);
    expect_hang_up(server, &bytes);
    static const uint8_t misplaced[] = {1, 2, 3, 5, 6};
    for (size_t i = 0; i < TFS_COUNT(misplaced); i++) {
        put_hello(&bytes, 1, 0);
        put_packet(&bytes, misplaced[i], 1);
        expect_hang_up(server, &bytes);
    }
    assert_int_equal(peer_begun(server, PEER_RECORD), 0);
    peer_destroy(server);
}

TEST(a_call_that_arrives_twice_runs_once)
{
    static const uint64_t ids[] = {1, 1, 2, 4, 2, 1, 4, 5};
    enum {
        DISTINCT = 4,
        REPLY_BYTES = TFS_FRAME_BYTES + 14
    };
    struct peer *server = peer_start((struct tfs_wire_options){0});
    struct tfs_buffer bytes = {0};
    put_hello(&bytes, 1, 1);
    size_t expected = bytes.size + (size_t)DISTINCT * REPLY_BYTES;
    for (size_t i = 0; i < TFS_COUNT(ids); i++)
        put_packet(&bytes, 1, ids[i]);
    int handle = dial(server, tfs_buffer_slice(&bytes));
    assert_int_equal(recv(handle, bytes.data, expected, MSG_WAITALL), expected);
    tfs_wire_stop(server->wire);
    assert_int_equal(peer_begun(server, PEER_RECORD), DISTINCT);
    close(handle);
    tfs_buffer_destroy(&bytes);
    peer_destroy(server);
}

TEST(silent_stranger_is_hung_up_on)
{
    struct tfs_error error;
    struct peer *server = peer_start((struct tfs_wire_options){0});
    int handle = dial(server, hi);
    char first;
    assert_int_equal(read(handle, &first, 1), 1);
    server->skew_us = 3 * TFS_SECOND_US;
    OK(peer_echo(server, server->address, TFS_LANE_BULK, hi, &error));
    await_close(handle);
    peer_destroy(server);
}

static void greet_as_version_2(void *context)
{
    struct tfs_buffer bytes = {0};
    put_hello(&bytes, 2, 0);
    int handle = accept(*(int *)context, NULL, NULL);
    send(handle, bytes.data, bytes.size, MSG_NOSIGNAL);
    tfs_buffer_destroy(&bytes);
    await_close(handle);
}

TEST(other_cluster_or_version_is_refused_by_name)
{
    struct tfs_error error;
    struct peer *server = peer_start((struct tfs_wire_options){.cluster = 0xaa});
    struct peer *client = peer_start((struct tfs_wire_options){0});
    OK(peer_echo(client, server->address, TFS_LANE_CONTROL, hi, &error));
    tfs_wire_set_cluster(client->wire, 0xbb);
    REFUSED(peer_echo(client, server->address, TFS_LANE_BULK, hi, &error), EXDEV,
            "cluster 00000000000000aa, and this is cluster 00000000000000bb");

    char address[32];
    int listener = hold_port(address);
    struct tfs_thread *thread;
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(client->env.spawn(&client->env, "v2", greet_as_version_2, &listener, &thread),
                     0);
    REFUSED(peer_echo(client, address, TFS_LANE_BULK, hi, &error), ENOTSUP, "version 2");
    client->env.join(&client->env, thread);
    close(listener);
    peer_destroy(client);
    peer_destroy(server);
}

TEST(absent_peer_is_tried_ever_less_often_and_reached_once_it_is_there)
{
    struct tfs_error error;
    struct peer *client = peer_start((struct tfs_wire_options){0});
    char address[32];
    int holder = hold_port(address);
    int64_t began_us = client->env.monotonic_us(&client->env);
    for (size_t i = 0; i < 4; i++)
        REFUSED(peer_echo(client, address, TFS_LANE_BULK, hi, &error), ECONNREFUSED, address);
    assert_true(client->env.monotonic_us(&client->env) - began_us >=
                (10 + 20 + 40) * TFS_MILLISECOND_US);
    close(holder);
    struct peer *server = peer_start((struct tfs_wire_options){.listen = address});
    OK(peer_echo(client, address, TFS_LANE_BULK, hi, &error));
    assert_int_equal(peer_begun(server, PEER_ECHO), 1);
    peer_destroy(client);
    peer_destroy(server);
}

static const char *write_key(struct unit_world *world, const char *name, const char *text,
                             struct tfs_path *path)
{
    struct tfs_error error;
    OK(tfs_path_format(path, &error, "%s/%s", world->directory, name));
    OK(tfs_file_replace(&world->env, path->text, tfs_slice_of(text), &error));
    return path->text;
}

TEST(only_a_peer_with_the_same_key_gets_anything)
{
    struct tfs_error error;
    struct tfs_path path;
    struct unit_world *world = unit_world_create(TFS_MIB, 0);
    struct tfs_wire_options options = {.key_file = write_key(world, "key", key_text, &path)};
    struct peer *server = peer_start(options);
    struct peer *same = peer_start(options);
    options.key_file = write_key(world, "other", "0123456789abcdef0123456789abcdeF", &path);
    struct peer *other = peer_start(options);
    struct peer *plain = peer_start((struct tfs_wire_options){0});
    REFUSED(peer_echo(other, server->address, TFS_LANE_BULK, hi, &error), EACCES, "same key file");
    REFUSED(peer_echo(plain, server->address, TFS_LANE_BULK, hi, &error), ECONNRESET, "key file");
    REFUSED(peer_echo(same, plain->address, TFS_LANE_BULK, hi, &error), EACCES, "same key file");
    struct tfs_buffer bytes = {0};
    put_hello(&bytes, 1, 0);
    put_packet(&bytes, 0, 0);
    assert_in_range(await_close(dial(server, tfs_buffer_slice(&bytes))), 0, 7); /* an alert */
    assert_int_equal(peer_begun(server, PEER_ECHO) + peer_begun(server, PEER_RECORD), 0);
    assert_int_equal(peer_begun(plain, PEER_ECHO), 0);

    for (uint64_t seed = 1; bytes.size < 3 * TFS_MIB;)
        tfs_buffer_put_u64(&bytes, unit_random(&seed));
    OK(peer_echo(same, server->address, TFS_LANE_BULK, tfs_buffer_slice(&bytes), &error));
    tfs_buffer_destroy(&bytes);
    peer_destroy(plain);
    peer_destroy(other);
    peer_destroy(same);
    peer_destroy(server);
    unit_world_destroy(world);
}

static unsigned give_key(SSL *ssl __attribute__((unused)), const char *hint __attribute__((unused)),
                         char *identity, unsigned identity_room, unsigned char *key, unsigned room)
{
    /* The README's derivation from `key_text`, by Python's hmac module. */
    static const char hex[] = "1136365046b6492ed1ca36640310ba6b63ad730f18f31791fd128df454a6816e";
    size_t size = 0;
    snprintf(identity, identity_room, "tabletfs");
    OPENSSL_hexstr2buf_ex(key, room, &size, hex, '\0');
    return (unsigned)size;
}

TEST(stock_client_with_the_derived_key_gets_tls_1_3_with_a_key_exchange)
{
    struct tfs_path path;
    struct unit_world *world = unit_world_create(TFS_MIB, 0);
    struct peer *server =
        peer_start((struct tfs_wire_options){.key_file = write_key(world, "key", key_text, &path)});
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_psk_client_callback(context, give_key);
    SSL_CTX_set1_groups_list(context, "X25519"); /* a second ClientHello would pass the limit */
    SSL_CTX_set_options(context, SSL_OP_ALLOW_NO_DHE_KEX);
    SSL *ssl = SSL_new(context);
    int handle = dial(server, tfs_slice_of(""));
    SSL_set_fd(ssl, handle);
    assert_int_equal(SSL_connect(ssl), 1);
    assert_int_equal(SSL_version(ssl), TLS1_3_VERSION);
    EVP_PKEY *share = NULL;
    assert_int_equal(SSL_get_peer_tmp_key(ssl, &share), 1);
    assert_true(EVP_PKEY_is_a(share, "X25519"));
    assert_null(SSL_get0_peer_certificate(ssl));
    char magic[8];
    assert_int_equal(SSL_read(ssl, magic, sizeof magic), sizeof magic);
    assert_memory_equal(magic, "TFSWIRE\n", sizeof magic);
    EVP_PKEY_free(share);
    SSL_free(ssl);
    SSL_CTX_free(context);
    close(handle);
    peer_destroy(server);
    unit_world_destroy(world);
}

TEST(stranger_that_sends_too_much_is_hung_up_on)
{
    struct tfs_error error;
    struct tfs_path path;
    struct unit_world *world = unit_world_create(TFS_MIB, 0);
    struct peer *server =
        peer_start((struct tfs_wire_options){.key_file = write_key(world, "key", key_text, &path)});
    int handle = dial(server, tfs_slice_of(""));
    /* Once it has been accepted, the clock goes back, so that only its bytes can count. */
    OK(peer_echo(server, server->address, TFS_LANE_BULK, hi, &error));
    server->skew_us = -2 * PEER_PATIENCE_US;
    static const char start_of_long_record[768] = {0x16, 3, 1, 0x30, 0};
    send(handle, start_of_long_record, sizeof start_of_long_record, MSG_NOSIGNAL);
    assert_int_equal(await_close(handle), 0);
    peer_destroy(server);
    unit_world_destroy(world);
}

struct keyless_server {
    int listener;
    bool trusted;
};

static void serve_with_certificate(void *argument)
{
    struct keyless_server *server = argument;
    EVP_PKEY *pair = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, pair);
    X509_sign(certificate, pair, NULL);
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_cert_and_key(context, certificate, pair, NULL, 1);
    SSL *ssl = SSL_new(context);
    int handle = accept(server->listener, NULL, NULL);
    SSL_set_fd(ssl, handle);
    server->trusted = SSL_accept(ssl) == 1;
    close(handle);
    SSL_free(ssl);
    SSL_CTX_free(context);
    X509_free(certificate);
    EVP_PKEY_free(pair);
}

TEST(certificate_is_no_substitute_for_the_key)
{
    struct tfs_error error;
    struct tfs_path path;
    struct unit_world *world = unit_world_create(TFS_MIB, 0);
    struct peer *client =
        peer_start((struct tfs_wire_options){.key_file = write_key(world, "key", key_text, &path)});
    char address[32];
    struct keyless_server server = {.listener = hold_port(address)};
    struct tfs_thread *thread;
    assert_int_equal(listen(server.listener, 1), 0);
    assert_int_equal(world->env.spawn(&world->env, "tls", serve_with_certificate, &server, &thread),
                     0);
    REFUSED(peer_echo(client, address, TFS_LANE_BULK, hi, &error), EACCES, "certificate verify");
    world->env.join(&world->env, thread);
    assert_false(server.trusted);
    close(server.listener);
    peer_destroy(client);
    unit_world_destroy(world);
}

static int no_network(struct tfs_env *env __attribute__((unused)),
                      const struct tfs_network_events *events __attribute__((unused)),
                      void *context __attribute__((unused)),
                      struct tfs_network **out __attribute__((unused)))
{
    return ENETDOWN;
}

/* This env can make no socket: ENETDOWN means that the options were let through. */
TEST(open_address_and_short_key_are_refused_before_the_network_is_touched)
{
    static const char *const addresses[] = {"0.0.0.0:0", "[::]:0", "name.invalid:0"};
    struct tfs_error error;
    struct tfs_path path;
    struct tfs_wire *wire;
    struct unit_world *world = unit_world_create(TFS_MIB, 0);
    struct tfs_env env = tfs_env_system();
    env.open_network = no_network;
    for (size_t i = 0; i < TFS_COUNT(addresses); i++) {
        struct tfs_wire_options options = {.listen = addresses[i]};
        REFUSED(tfs_wire_create(&env, &options, &wire, &error), EPERM, "key_file=");
        options.key_file = write_key(world, "short", key_text + 1, &path);
        REFUSED(tfs_wire_create(&env, &options, &wire, &error), EINVAL, "has 31 bytes");
        options.key_file = write_key(world, "key", key_text, &path);
        REFUSED(tfs_wire_create(&env, &options, &wire, &error), ENETDOWN, "network");
        options = (struct tfs_wire_options){.listen = addresses[i], .insecure = true};
        REFUSED(tfs_wire_create(&env, &options, &wire, &error), ENETDOWN, "network");
    }
    unit_world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_cut_or_flipped_byte_closes_that_connection_and_nothing_else),
        cmocka_unit_test(oversized_length_or_misplaced_packet_is_hung_up_on),
        cmocka_unit_test(a_call_that_arrives_twice_runs_once),
        cmocka_unit_test(silent_stranger_is_hung_up_on),
        cmocka_unit_test(other_cluster_or_version_is_refused_by_name),
        cmocka_unit_test(absent_peer_is_tried_ever_less_often_and_reached_once_it_is_there),
        cmocka_unit_test(only_a_peer_with_the_same_key_gets_anything),
        cmocka_unit_test(stock_client_with_the_derived_key_gets_tls_1_3_with_a_key_exchange),
        cmocka_unit_test(stranger_that_sends_too_much_is_hung_up_on),
        cmocka_unit_test(certificate_is_no_substitute_for_the_key),
        cmocka_unit_test(open_address_and_short_key_are_refused_before_the_network_is_touched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

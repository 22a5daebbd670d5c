/* The network of a real machine: TCP through libuv, whose failures are negated errnos. */
#include "base/network.h"

#include <stdlib.h>
#include <uv.h>

enum {
    READ_BYTES = 64 * 1024,
    BACKLOG = 512,
    KEEPALIVE_SECONDS = 5,
    /* Left alone, TCP retries ever more rarely, and notices a healed link minutes late. */
    MAX_STALL_MS = 10000
};

struct system_network {
    struct tfs_network calls;
    struct tfs_env *env;
    const struct tfs_network_events *events;
    void *context;
    uv_loop_t loop;
    uv_async_t waker;
    uv_timer_t timer;
    uv_tcp_t listener;
    bool accept_due; /* libuv offers no other connection until this one is taken */
    char input[READ_BYTES];
};

struct tfs_stream {
    uv_tcp_t tcp;
    uv_getaddrinfo_t lookup;
    uv_connect_t connecting;
    uv_write_t writing;
    struct system_network *network;
    void *owner; /* NULL once closed */
    uint16_t port;
    unsigned users; /* the handle, and a lookup */
};

union endpoint {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static const struct addrinfo lookup_hints = {.ai_socktype = SOCK_STREAM};

static struct system_network *system_of(struct tfs_network *calls)
{
    return TFS_CONTAINER(calls, struct system_network, calls);
}

static int errno_of(int status)
{
    if (status == UV_EOF)
        return ECONNRESET;
    /* The rest of libuv's own codes are the resolver's. */
    return status <= UV_EAI_ADDRFAMILY ? EHOSTUNREACH : -status;
}

static bool read_number(const struct tfs_address *address, union endpoint *endpoint)
{
    return uv_ip4_addr(address->host, address->port, &endpoint->four) == 0 ||
           uv_ip6_addr(address->host, address->port, &endpoint->six) == 0;
}

/* Prefers IPv4, so that machines which order the answers differently still meet. Frees `found`. */
static union endpoint choose_endpoint(struct addrinfo *found, uint16_t port)
{
    const struct addrinfo *best = found;
    for (const struct addrinfo *each = found->ai_next; each != NULL; each = each->ai_next)
        if (best->ai_family != AF_INET && each->ai_family == AF_INET)
            best = each;
    union endpoint endpoint = {0};
    memcpy(&endpoint, best->ai_addr, TFS_MIN(best->ai_addrlen, sizeof endpoint));
    endpoint.four.sin_port = htons(port); /* where IPv6 has it too */
    uv_freeaddrinfo(found);
    return endpoint;
}

static struct tfs_stream *create_stream(struct system_network *network)
{
    struct tfs_stream *stream = calloc(1, sizeof *stream);
    if (stream == NULL)
        return NULL;
    uv_tcp_init(&network->loop, &stream->tcp); /* makes no socket yet, so it cannot fail */
    stream->tcp.data = stream;
    stream->network = network;
    stream->users = 1;
    return stream;
}

static void release_stream(struct tfs_stream *stream)
{
    if (--stream->users == 0)
        free(stream);
}

static void on_closed(uv_handle_t *handle)
{
    release_stream(handle->data);
}

static void stream_close(struct tfs_stream *stream)
{
    stream->owner = NULL;
    if (stream->users > 1)
        uv_cancel((uv_req_t *)&stream->lookup);
    uv_close((uv_handle_t *)&stream->tcp, on_closed);
}

static void report(struct tfs_stream *stream, int status)
{
    if (stream->owner == NULL)
        return;
    if (status < 0)
        stream->network->events->failed(stream->owner, errno_of(status));
    else
        stream->network->events->writable(stream->owner);
}

static void lend_input(uv_handle_t *handle, size_t wanted __attribute__((unused)), uv_buf_t *buffer)
{
    const struct tfs_stream *stream = handle->data;
    *buffer = uv_buf_init(stream->network->input, READ_BYTES);
}

static void on_read(uv_stream_t *handle, ssize_t size, const uv_buf_t *buffer)
{
    struct tfs_stream *stream = handle->data;
    if (size < 0)
        report(stream, (int)size);
    else if (size > 0)
        stream->network->events->received(stream->owner,
                                          (struct tfs_slice){buffer->base, (size_t)size});
}

static int stream_pause(struct tfs_stream *stream, bool paused)
{
    uv_stream_t *handle = (uv_stream_t *)&stream->tcp;
    return errno_of(paused ? uv_read_stop(handle) : uv_read_start(handle, lend_input, on_read));
}

static int begin_reading(struct tfs_stream *stream)
{
    int handle;
    unsigned stall_ms = MAX_STALL_MS;
    TFS_TRY(uv_tcp_nodelay(&stream->tcp, 1));
    TFS_TRY(uv_tcp_keepalive(&stream->tcp, 1, KEEPALIVE_SECONDS));
    TFS_TRY(uv_fileno((uv_handle_t *)&stream->tcp, &handle));
    if (setsockopt(handle, IPPROTO_TCP, TCP_USER_TIMEOUT, &stall_ms, sizeof stall_ms) < 0)
        return -errno;
    return -stream_pause(stream, false);
}

static void on_written(uv_write_t *request, int status)
{
    report(request->handle->data, status);
}

static int stream_send(struct tfs_stream *stream, struct tfs_slice bytes)
{
    uv_buf_t buffer = {.base = (char *)bytes.data, .len = bytes.size};
    return errno_of(
        uv_write(&stream->writing, (uv_stream_t *)&stream->tcp, &buffer, 1, on_written));
}

static void on_connected(uv_connect_t *request, int status)
{
    struct tfs_stream *stream = request->handle->data;
    if (stream->owner != NULL)
        report(stream, status < 0 ? status : begin_reading(stream));
}

static void on_found(uv_getaddrinfo_t *request, int status, struct addrinfo *found)
{
    struct tfs_stream *stream = TFS_CONTAINER(request, struct tfs_stream, lookup);
    if (status == 0) {
        union endpoint endpoint = choose_endpoint(found, stream->port);
        if (stream->owner != NULL)
            status = uv_tcp_connect(&stream->connecting, &stream->tcp, &endpoint.any, on_connected);
    }
    if (status < 0)
        report(stream, status);
    release_stream(stream);
}

static int network_connect(struct tfs_network *calls, const struct tfs_address *address,
                           void *owner, struct tfs_stream **out)
{
    struct tfs_stream *stream = create_stream(system_of(calls));
    if (stream == NULL)
        return ENOMEM;
    stream->owner = owner;
    stream->port = address->port;
    union endpoint endpoint;
    int status;
    if (read_number(address, &endpoint)) {
        status = uv_tcp_connect(&stream->connecting, &stream->tcp, &endpoint.any, on_connected);
    } else {
        status = uv_getaddrinfo(&stream->network->loop, &stream->lookup, on_found, address->host,
                                NULL, &lookup_hints);
        stream->users += status == 0;
    }
    if (status < 0)
        stream_close(stream);
    else
        *out = stream;
    return errno_of(status);
}

static void accept_stream(struct system_network *network)
{
    struct tfs_stream *stream = create_stream(network);
    network->accept_due = stream == NULL;
    if (stream == NULL)
        return;
    if (uv_accept((uv_stream_t *)&network->listener, (uv_stream_t *)&stream->tcp) == 0 &&
        begin_reading(stream) == 0)
        stream->owner = network->events->accepted(network->context, stream);
    if (stream->owner == NULL)
        stream_close(stream);
}

static void on_connection(uv_stream_t *listener, int status)
{
    if (status == 0)
        accept_stream(listener->loop->data);
}

static int network_listen(struct tfs_network *calls, const struct tfs_address *address,
                          uint16_t *port)
{
    struct system_network *network = system_of(calls);
    union endpoint endpoint;
    if (!read_number(address, &endpoint)) {
        uv_getaddrinfo_t lookup;
        TFS_TRY(errno_of(
            uv_getaddrinfo(&network->loop, &lookup, NULL, address->host, NULL, &lookup_hints)));
        endpoint = choose_endpoint(lookup.addrinfo, address->port);
    }
    int size = sizeof endpoint;
    TFS_TRY(errno_of(uv_tcp_bind(&network->listener, &endpoint.any, 0)));
    TFS_TRY(errno_of(uv_listen((uv_stream_t *)&network->listener, BACKLOG, on_connection)));
    TFS_TRY(errno_of(uv_tcp_getsockname(&network->listener, &endpoint.any, &size)));
    *port = ntohs(endpoint.four.sin_port);
    return 0;
}

/* A timer that is already due runs before the loop sleeps, and must keep it from sleeping. */
static void on_deadline(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

static void network_poll(struct tfs_network *calls, int64_t deadline_us)
{
    struct system_network *network = system_of(calls);
    if (network->accept_due) {
        accept_stream(network);
        deadline_us = 0;
    }
    int64_t left_us = deadline_us - network->env->monotonic_us(network->env);
    uv_update_time(&network->loop);
    if (deadline_us != TFS_NO_DEADLINE)
        uv_timer_start(&network->timer, on_deadline,
                       (uint64_t)(TFS_MAX(left_us, 0) / TFS_MILLISECOND_US + 1), 0);
    uv_run(&network->loop, UV_RUN_ONCE);
    uv_timer_stop(&network->timer);
}

static void network_wake(struct tfs_network *calls)
{
    uv_async_send(&system_of(calls)->waker);
}

static void network_destroy(struct tfs_network *calls)
{
    struct system_network *network = system_of(calls);
    uv_close((uv_handle_t *)&network->waker, NULL);
    uv_close((uv_handle_t *)&network->timer, NULL);
    uv_close((uv_handle_t *)&network->listener, NULL);
    uv_run(&network->loop, UV_RUN_DEFAULT);
    uv_loop_close(&network->loop);
    free(network);
}

int tfs_network_open_system(struct tfs_env *env, const struct tfs_network_events *events,
                            void *context, struct tfs_network **out)
{
    struct system_network *network = calloc(1, sizeof *network);
    if (network == NULL)
        return ENOMEM;
    int status = uv_loop_init(&network->loop);
    if (status == 0) {
        status = uv_async_init(&network->loop, &network->waker, NULL);
        if (status != 0)
            uv_loop_close(&network->loop);
    }
    if (status != 0) {
        free(network);
        return errno_of(status);
    }
    uv_timer_init(&network->loop, &network->timer);
    uv_tcp_init(&network->loop, &network->listener);
    network->loop.data = network;
    network->env = env;
    network->events = events;
    network->context = context;
    network->calls = (struct tfs_network){
        .listen = network_listen,
        .connect = network_connect,
        .send = stream_send,
        .pause = stream_pause,
        .close = stream_close,
        .poll = network_poll,
        .wake = network_wake,
        .destroy = network_destroy,
    };
    *out = &network->calls;
    return 0;
}

#ifdef __SANITIZE_THREAD__
/* libuv closes a socket with a bare system call, which ThreadSanitizer does not see. So it takes
 * the next file that gets the same descriptor for a race with the socket's last use. */
const char *__tsan_default_suppressions(void)
{
    return "called_from_lib:libuv.so.1\n";
}
#endif

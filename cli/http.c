#include "cli/http.h"

#include "base/network.h"
#include "cluster/node/measure.h"

#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_CONNECTIONS = 64,
    IDLE_SECONDS = 10
};

struct tfs_http {
    struct MHD_Daemon *daemon;
    _Atomic(struct tfs_node *) node;
};

/* Each writes a page, and gives its HTTP status. */

static unsigned write_metrics(const struct tfs_figures *figures, struct tfs_buffer *page)
{
    tfs_figures_print(page, figures, 1);
    return MHD_HTTP_OK;
}

static unsigned write_health(const struct tfs_figures *figures, struct tfs_buffer *page)
{
    static const struct {
        enum tfs_meter meter;
        const char *text;
    } troubles[] = {
        {TFS_METER_CUT_OFF, "this server cannot report to the masters; its log says why"},
        {TFS_METER_DISK_FULL, "only the reserve of disk is left; free some space"},
        {TFS_METER_DAMAGED_REPLICAS, "a replica is damaged; the log names it"},
    };
    for (size_t i = 0; i < TFS_COUNT(troubles); i++) {
        if (figures->slots[troubles[i].meter] != 0)
            tfs_buffer_printf(page, "PROBLEM: %s\n", troubles[i].text);
    }
    if (page->size > 0)
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    tfs_buffer_printf(page, "OK\n");
    return MHD_HTTP_OK;
}

static unsigned refuse(struct tfs_buffer *page, unsigned status, const char *text)
{
    tfs_buffer_printf(page, "%s\n", text);
    return status;
}

static unsigned write_page(struct tfs_node *node, const char *method, const char *path,
                           struct tfs_buffer *page)
{
    bool health = strcmp(path, "/health") == 0;
    if (!health && strcmp(path, "/metrics") != 0)
        return refuse(page, MHD_HTTP_NOT_FOUND, "there are only /metrics and /health");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(page, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET");
    if (node == NULL)
        return refuse(page, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "PROBLEM: the server is still starting; its log says what it waits for");
    struct tfs_figures figures;
    struct tfs_error error;
    if (tfs_node_measure(node, &figures, &error) != 0)
        return refuse(page, MHD_HTTP_INTERNAL_SERVER_ERROR, error.message);
    return health ? write_health(&figures, page) : write_metrics(&figures, page);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state)
{
    struct tfs_http *http = context;
    struct tfs_buffer page = {0};
    (void)version, (void)upload, (void)upload_size, (void)state;
    unsigned status = write_page(http->node, method, path, &page);
    struct MHD_Response *response =
        page.failed ? NULL
                    : MHD_create_response_from_buffer(page.size, page.data, MHD_RESPMEM_MUST_COPY);
    tfs_buffer_destroy(&page);
    if (response == NULL)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static int resolve(const char *text, struct addrinfo **found, struct tfs_error *error)
{
    struct tfs_address address;
    TFS_TRY(tfs_address_parse(text, &address, error));
    if (address.port == 0)
        return tfs_fail(error, EINVAL, "%s needs a port other than 0", text);
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", address.port);
    int code =
        getaddrinfo(address.host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, found);
    return code == 0 ? 0 : tfs_fail(error, EINVAL, "%s: %s", text, gai_strerror(code));
}

static int listen_on(struct tfs_http *http, const char *address, struct tfs_error *error)
{
    struct addrinfo *found = NULL;
    TFS_TRY(resolve(address, &found, error));
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (found->ai_family == AF_INET6 ? MHD_USE_DUAL_STACK : 0);
    errno = 0;
    http->daemon = MHD_start_daemon(flags, 0, NULL, NULL, answer, http, MHD_OPTION_SOCK_ADDR,
                                    found->ai_addr, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                                    MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    int code = errno != 0 ? errno : EIO;
    freeaddrinfo(found);
    if (http->daemon != NULL)
        return 0;
    return tfs_fail(error, code, "cannot listen on %s: %s; give a free port on this machine",
                    address, strerror(code));
}

int tfs_http_start(const char *address, struct tfs_http **out, struct tfs_error *error)
{
    struct tfs_http *http = calloc(1, sizeof *http);
    if (http == NULL)
        return tfs_no_memory(error);
    if (listen_on(http, address, error) != 0) {
        free(http);
        return tfs_context(error, "option metrics");
    }
    *out = http;
    return 0;
}

void tfs_http_show(struct tfs_http *http, struct tfs_node *node)
{
    if (http != NULL)
        http->node = node;
}

void tfs_http_destroy(struct tfs_http *http)
{
    if (http == NULL)
        return;
    MHD_stop_daemon(http->daemon);
    free(http);
}

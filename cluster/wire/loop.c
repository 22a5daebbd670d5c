/* The thread that accepts, dials and tends every link. It never blocks but to poll. */
#include "cluster/wire/parts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#define FORGET_PEER_US (60 * TFS_SECOND_US)

enum {
    MAX_STRANGERS = 256,
    MAX_ACCEPTED_LINKS = 4096
};

static void *on_accepted(void *context, struct tfs_stream *stream)
{
    struct tfs_wire *wire = context;
    size_t accepted = 0;
    size_t strangers = 0;
    tfs_lock(&wire->monitor);
    for (const struct tfs_link *each = wire->links; each != NULL; each = each->next) {
        bool open = !each->dialled && each->connection.stream != NULL;
        accepted += open;
        strangers += open && !each->connection.greeted;
    }
    tfs_unlock(&wire->monitor);
    if (accepted >= MAX_ACCEPTED_LINKS || strangers >= MAX_STRANGERS)
        return NULL;
    struct tfs_link *link = calloc(1, sizeof *link);
    if (link == NULL)
        return NULL;
    link->wire = wire;
    struct tfs_error error;
    if (tfs_link_greet(link, &error) != 0) {
        tfs_link_disconnect(link, &error);
        free(link);
        return NULL;
    }
    link->connection.stream = stream;
    link->connection.writable = true;
    tfs_lock(&wire->monitor);
    LL_PREPEND(wire->links, link);
    tfs_unlock(&wire->monitor);
    return link;
}

static void on_writable(void *owner)
{
    struct tfs_link *link = owner;
    link->connection.writable = true;
}

static void on_received(void *owner, struct tfs_slice bytes)
{
    struct tfs_link *link = owner;
    struct tfs_error error;
    if (link->connection.refused || tfs_link_receive(link, bytes, &error) == 0)
        return;
    if (link->dialled || link->connection.greeted)
        tfs_link_disconnect(link, &error);
    else
        link->connection.refused = true;
}

static void on_failed(void *owner, int code)
{
    struct tfs_link *link = owner;
    struct tfs_error error;
    if (code == ECONNRESET && !link->connection.greeted && link->wire->key == NULL)
        tfs_error_set(&error, code, "it hung up during the handshake; it may need a key file");
    else
        tfs_error_set(&error, code, "%s", strerrordesc_np(code));
    tfs_link_disconnect(link, &error);
}

const struct tfs_network_events tfs_link_events = {on_accepted, on_writable, on_received,
                                                   on_failed};

/* Does what is due, and brings `deadline_us` forward to when more will be. */
static int tend(struct tfs_link *link, int64_t now, int64_t *deadline_us, struct tfs_error *error)
{
    struct tfs_network *network = link->wire->network;
    struct tfs_connection *connection = &link->connection;
    tfs_lock(&link->wire->monitor);
    bool wanted = link->queue != NULL;
    bool lost_answer = link->lost_answer;
    tfs_unlock(&link->wire->monitor);
    if (connection->stream == NULL) {
        if (!wanted)
            return 0;
        if (!link->dialled)
            return tfs_fail(error, ECONNRESET, "the caller has gone");
        if (now < link->redial_at_us) {
            *deadline_us = TFS_MIN(*deadline_us, link->redial_at_us);
            return 0;
        }
        TFS_TRY(tfs_link_greet(link, error));
        TFS_TRY(tfs_wire_check(network->connect(network, &link->address, link, &connection->stream),
                               error));
    }
    if (lost_answer)
        return tfs_no_memory(error);
    if (!connection->greeted) {
        if (now >= connection->greet_by_us)
            return tfs_fail(error, ETIMEDOUT, "no handshake in %" PRId64 " seconds",
                            TFS_GREETING_US / TFS_SECOND_US);
        *deadline_us = TFS_MIN(*deadline_us, connection->greet_by_us);
    }
    if (connection->writable)
        TFS_TRY(tfs_link_send(link, error));
    return connection->paused ? tfs_link_take_packets(link, error) : 0;
}

static bool is_forgotten(const struct tfs_link *link, int64_t now)
{
    return link->connection.stream == NULL &&
           (!link->dialled || now >= link->redial_at_us + FORGET_PEER_US);
}

/* Takes the link off the list if nothing refers to it, and its back-off is long over. */
static bool retire(struct tfs_link *link, int64_t now)
{
    if (!is_forgotten(link, now))
        return false;
    tfs_lock(&link->wire->monitor);
    bool unused = link->queue == NULL && link->job_count == 0;
    if (unused)
        LL_DELETE(link->wire->links, link);
    tfs_unlock(&link->wire->monitor);
    return unused;
}

/* Links that are paused for want of room get it in the order of the list, so the list turns. */
static void rotate_links(struct tfs_wire *wire)
{
    struct tfs_link *first = wire->links;
    if (first == NULL)
        return;
    wire->links = first->next;
    LL_APPEND(wire->links, first);
}

/* False if tending it would do nothing, as for most links at most turns. With the wire's lock. */
static bool is_due(const struct tfs_link *link, int64_t now)
{
    const struct tfs_connection *connection = &link->connection;
    if (link->queue != NULL || link->wire->stopping)
        return true;
    if (connection->stream == NULL)
        return is_forgotten(link, now);
    return link->lost_answer || !connection->greeted || connection->paused ||
           connection->current != NULL || connection->output.data != NULL;
}

static struct tfs_link *list_due(struct tfs_wire *wire, int64_t now)
{
    struct tfs_link *first = NULL;
    struct tfs_link **last = &first;
    for (struct tfs_link *link = wire->links; link != NULL; link = link->next) {
        if (is_due(link, now)) {
            *last = link;
            last = &link->next_due;
        }
    }
    *last = NULL;
    return first;
}

void tfs_links_run(void *context)
{
    struct tfs_wire *wire = context;
    for (;;) {
        int64_t now = wire->env->monotonic_us(wire->env);
        tfs_lock(&wire->monitor);
        rotate_links(wire);
        bool stopping = wire->stopping;
        struct tfs_link *links = list_due(wire, now);
        tfs_unlock(&wire->monitor);

        int64_t deadline_us = TFS_NO_DEADLINE;
        for (struct tfs_link *link = links, *next; link != NULL; link = next) {
            next = link->next_due;
            struct tfs_error error;
            int code = stopping ? tfs_fail(&error, ESHUTDOWN, "this process is stopping")
                                : tend(link, now, &deadline_us, &error);
            if (code != 0)
                tfs_link_disconnect(link, &error);
            if (retire(link, now))
                free(link);
        }
        if (stopping)
            break;
        wire->network->poll(wire->network, deadline_us);
    }
}

/* The other servers: the packet that is being filled for each, and whether it lives. */
#include "raftlog/peers/peers.h"

#include <stdlib.h>

enum {
    BEAT_MS = 2 * TFS_HEARTBEAT_MS
};

static struct tfs_contact *find(const struct tfs_peering *network, uint64_t server_id)
{
    for (size_t i = 0; i < network->contacts.count; i++)
        if (network->contacts.items[i]->server_id == server_id)
            return network->contacts.items[i];
    return NULL;
}

static struct tfs_contact *find_or_add(struct tfs_peering *network, uint64_t server_id)
{
    struct tfs_error ignored;
    struct tfs_contact *contact = find(network, server_id);
    if (contact != NULL)
        return contact;
    contact = calloc(1, sizeof *contact);
    if (contact == NULL || TFS_PUSH(&network->contacts, contact, &ignored) != 0) {
        free(contact);
        return NULL;
    }
    contact->server_id = server_id;
    contact->heard_ms = network->now_ms;
    return contact;
}

static void destroy(struct tfs_contact *contact)
{
    tfs_buffer_destroy(&contact->packet);
    free(contact);
}

void tfs_contacts_destroy(struct tfs_peering *network)
{
    for (size_t i = 0; i < network->contacts.count; i++)
        destroy(network->contacts.items[i]);
    free(network->contacts.items);
}

struct tfs_contact *tfs_contact_use(struct tfs_peering *network, uint64_t server_id)
{
    tfs_lock(&network->lock);
    struct tfs_contact *contact = find_or_add(network, server_id);
    if (contact != NULL)
        contact->users++;
    tfs_unlock(&network->lock);
    return contact;
}

void tfs_contact_let_go(struct tfs_peering *network, struct tfs_contact *contact)
{
    tfs_lock(&network->lock);
    contact->users--;
    tfs_unlock(&network->lock);
}

void tfs_contact_hear(struct tfs_peering *network, uint64_t server_id,
                      const struct tfs_message *beat)
{
    tfs_lock(&network->lock);
    struct tfs_contact *contact = find(network, server_id);
    if (contact != NULL) {
        contact->changed |= contact->silent || (beat != NULL && beat->mark != contact->epoch);
        if (contact->changed)
            contact->unsettled = true;
        contact->silent = false;
        contact->heard_ms = network->now_ms;
        if (beat != NULL)
            contact->epoch = beat->mark;
    }
    tfs_unlock(&network->lock);
}

static void drop_unused(struct tfs_peering *network)
{
    size_t kept = 0;
    for (size_t i = 0; i < network->contacts.count; i++) {
        struct tfs_contact *contact = network->contacts.items[i];
        if (contact->users > 0 || contact->packet.size > 0)
            network->contacts.items[kept++] = contact;
        else
            destroy(contact);
    }
    network->contacts.count = kept;
}

bool tfs_contacts_tick(struct tfs_peering *network, uint64_t elapsed_ms)
{
    bool has_news = network->epoch_is_new = atomic_exchange(&network->epoch_ended, false);
    network->epoch += network->epoch_is_new;
    struct tfs_message beat = {TFS_MESSAGE_BEAT, .term = 1, .mark = network->epoch};
    tfs_lock(&network->lock);
    drop_unused(network);
    network->now_ms += elapsed_ms;
    bool is_due = network->epoch_is_new || network->now_ms - network->beat_ms >= BEAT_MS;
    if (is_due)
        network->beat_ms = network->now_ms;
    for (size_t i = 0; i < network->contacts.count; i++) {
        struct tfs_contact *contact = network->contacts.items[i];
        if (!contact->silent && network->now_ms - contact->heard_ms >= TFS_ELECTION_MS)
            contact->silent = contact->changed = true;
        has_news |= contact->has_news = contact->changed;
        contact->unsettled = contact->changed;
        contact->changed = false;
        if (is_due && contact->users > 0)
            tfs_message_encode(&contact->packet, &beat);
    }
    tfs_unlock(&network->lock);
    return has_news;
}

/* Without memory a message is lost, as it might be on the way. */
void tfs_peering_post(struct tfs_peering *network, const struct tfs_message *message)
{
    tfs_lock(&network->lock);
    struct tfs_contact *contact = find_or_add(network, message->peer);
    if (contact != NULL)
        tfs_message_encode(&contact->packet, message);
    tfs_unlock(&network->lock);
}

void tfs_peering_flush(struct tfs_peering *network)
{
    tfs_lock(&network->lock);
    for (size_t i = 0; i < network->contacts.count; i++) {
        struct tfs_contact *contact = network->contacts.items[i];
        if (contact->packet.failed)
            tfs_buffer_destroy(&contact->packet);
        if (contact->packet.size > 0)
            network->transport->send(network->transport, contact->server_id, TFS_LANE_CONTROL,
                                     tfs_buffer_slice(&contact->packet));
        contact->packet.size = 0;
    }
    tfs_unlock(&network->lock);
}

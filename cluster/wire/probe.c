/* Tells a peer that is busy with a call from one that is stopped or cut off. */
#include "cluster/wire/parts.h"

#define VERDICT_LIFE_US TFS_SECOND_US

enum {
    SUSPICIOUS_PROBES = 3,
    MAX_UNANSWERED_PROBES = 12
};

static void enqueue_empty(struct tfs_link *link, enum tfs_packet_type type)
{
    struct tfs_packet *packet = NULL;
    struct tfs_error lost;
    if (link->queue_bytes < tfs_channel_queue_bytes(link->channel) &&
        tfs_packet_create((struct tfs_packet_head){.type = (uint8_t)type}, tfs_slice_of(""),
                          &packet, &lost) == 0)
        tfs_link_enqueue(link, packet);
}

bool tfs_link_probe(struct tfs_link *link, int64_t now_us)
{
    if (now_us - link->probed_us >= TFS_PROBE_US) {
        link->probed_us = now_us;
        link->unanswered_probes++;
        enqueue_empty(link, TFS_PACKET_PROBE);
    }
    return link->unanswered_probes > MAX_UNANSWERED_PROBES;
}

void tfs_link_probe_others(const struct tfs_link *link, int64_t now_us)
{
    if (link->unanswered_probes < SUSPICIOUS_PROBES ||
        link->unanswered_probes > MAX_UNANSWERED_PROBES)
        return;
    for (struct tfs_link *other = link->wire->links; other != NULL; other = other->next) {
        if (other->dialled && other->channel == TFS_PROBE_CHANNEL)
            tfs_link_probe(other, now_us);
    }
}

bool tfs_link_was_just_silent(struct tfs_link *link, int64_t now_us)
{
    return link->unanswered_probes > MAX_UNANSWERED_PROBES &&
           now_us - link->probed_us < VERDICT_LIFE_US && tfs_link_probe(link, now_us);
}

void tfs_link_take_probe(struct tfs_link *link)
{
    if (link->dialled)
        link->unanswered_probes = 0;
    else
        enqueue_empty(link, TFS_PACKET_ECHO);
}

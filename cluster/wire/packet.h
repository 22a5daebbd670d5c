/* The bytes of the protocol. Nothing here does I/O. */
#pragma once

#include "base/frame.h"

struct tfs_wire_hello {
    uint64_t cluster;
    uint64_t sender;
    uint8_t channel;
};

enum tfs_packet_type {
    TFS_PACKET_MESSAGE,
    TFS_PACKET_CALL,
    TFS_PACKET_REPLY,
    TFS_PACKET_FAILURE,
    TFS_PACKET_PROBE,
    TFS_PACKET_ECHO
};

struct tfs_packet_head {
    uint8_t type;
    uint8_t kind;
    uint64_t id;          /* pairs a call with its answer */
    uint32_t patience_ms; /* how long the caller waits */
};

struct tfs_packet {
    struct tfs_packet *prev, *next; /* for the queue that holds it */
    struct tfs_packet_head head;
    struct tfs_buffer bytes; /* the frame of a packet to send; the memory of one received */
    struct tfs_slice body;   /* of one received */
};

/* What has arrived on a connection: append to `bytes`. All zero is empty. */
struct tfs_inbox {
    struct tfs_buffer bytes;
    size_t taken;
};

int tfs_packet_create(struct tfs_packet_head head, struct tfs_slice body, struct tfs_packet **out,
                      struct tfs_error *error);
/* A call is not fit to send before this. */
void tfs_packet_number_call(struct tfs_packet *packet, uint64_t id);
int tfs_packet_create_failure(uint64_t id, const struct tfs_error *failure, struct tfs_packet **out,
                              struct tfs_error *error);
int tfs_packet_create_hello(struct tfs_wire_hello hello, struct tfs_packet **out,
                            struct tfs_error *error);
void tfs_packet_destroy(struct tfs_packet *packet);

/* The memory that it holds, which is what queues are bounded by. */
static inline size_t tfs_packet_weight(const struct tfs_packet *packet)
{
    return sizeof *packet + packet->bytes.capacity + TFS_SLACK_BYTES;
}

/* Appends a reply's body to `reply`, or returns the error that a failure carries. */
int tfs_packet_read_answer(const struct tfs_packet *packet, struct tfs_buffer *reply,
                           struct tfs_error *error);

/* Both return EAGAIN, with no message, until enough has arrived. */
int tfs_inbox_take_hello(struct tfs_inbox *inbox, struct tfs_wire_hello *hello,
                         struct tfs_error *error);
int tfs_inbox_take_packet(struct tfs_inbox *inbox, struct tfs_packet **out,
                          struct tfs_error *error);

/* What replicas say to each other. It does no I/O. Numbers are varints.
 *
 *     packet   version:u8  message...
 *     message  kind:u8  flags:u8  group  term  index  log_term  mark  revision  count  body
 *     body     of an append, `count` times  kind:u8  term  data:slice
 *              of a snapshot                stamp:slice  state:slice
 */
#pragma once

#include "raftlog/wal/segment.h"

enum {
    TFS_PACKET_VERSION = 1,
    TFS_MAX_MESSAGE_ENTRIES = 64,
};

/* These numbers are sent. */
enum tfs_message_kind {
    TFS_MESSAGE_APPEND = 1, /* entries after (index, log_term); `mark` is the commit index */
    TFS_MESSAGE_APPENDED,   /* the log reaches `index`; `mark` is a rejected index, or 0 */
    TFS_MESSAGE_VOTE,       /* from a candidate whose log ends at (index, log_term) */
    TFS_MESSAGE_VOTED,
    TFS_MESSAGE_SNAPSHOT, /* at (index, log_term) */
    TFS_MESSAGE_FENCE,    /* `mark` is the round, and `index` the configuration's */
    TFS_MESSAGE_FENCED,
    TFS_MESSAGE_COMMITTED, /* up to `index`; every member has stored up to `mark` */
    TFS_MESSAGE_TAKE_OVER, /* from a leader whose log ends at (index, log_term) */
    TFS_MESSAGE_OPENED,    /* a founder can now be asked for its vote */
    TFS_MESSAGE_HUSH,      /* no heartbeats follow entry `index` while the epoch is `mark` */
    TFS_MESSAGE_HUSHED,
    TFS_MESSAGE_BEAT, /* of no group, with a term of 1: the server lives, and its epoch is `mark` */
    TFS_MESSAGE_KINDS
};

enum {
    TFS_MESSAGE_PRE_VOTE = 1,
    TFS_MESSAGE_GRANTED = 2,
    TFS_MESSAGE_INVITED = 4, /* the leader has asked this candidate to take over */
};

struct tfs_message {
    enum tfs_message_kind kind;
    unsigned flags;
    uint64_t peer; /* the other server, which the transport knows */
    uint64_t group_id;
    uint64_t term;
    uint64_t index;
    uint64_t log_term;
    uint64_t mark;
    uint64_t revision; /* of the sender's configurations; see tfs_voters */
    size_t count;
    struct tfs_slice body;
};

/* Starts a packet if `out` is empty. */
void tfs_message_encode(struct tfs_buffer *out, const struct tfs_message *message);
void tfs_message_put_entry(struct tfs_buffer *body, const struct tfs_record *entry);

/* Checks all that can be checked without the group. The body stays where it is. */
bool tfs_message_decode(struct tfs_cursor *cursor, struct tfs_message *message);
/* Reads the next entry of a body, all but its group and index. */
struct tfs_record tfs_message_entry(struct tfs_cursor *body);

/* A heartbeat that claims nothing about the log, so it is never rejected. */
static inline struct tfs_message tfs_message_pulse(const struct tfs_message *like)
{
    return (struct tfs_message){TFS_MESSAGE_APPEND, 0,
                                like->peer,         like->group_id,
                                .term = like->term, .revision = like->revision};
}

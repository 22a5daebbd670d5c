/* The encoding of one file of the log. It does no I/O.
 *
 *     segment  header  head  write...  zeros
 *     head     a frame of: server:u64  number:u64  salt:u64  previous_end:u64  carried state...
 *     write    "WRIT"  size:u64 (of its records)  crc:u32 (of salt, offset, size)  record...  0xff
 *     record   a frame of: kind:u8  group  term (varints), and what its kind adds
 *
 * A write is the unit of commit: it goes over zeros, and is synced before the next is begun. */
#pragma once

#include "raftlog/dump.h"

enum {
    TFS_WRITE_HEADER_BYTES = 16,
    TFS_WRITE_OVERHEAD_BYTES = TFS_WRITE_HEADER_BYTES + 1,
    TFS_WRITE_TRAILER = 0xff,
    TFS_RECORD_PREFIX_BYTES = 64, /* at most, before a record's data */
};

/* These numbers are stored. */
enum tfs_record_kind {
    TFS_RECORD_VOTE = 1,      /* adds voted_for */
    TFS_RECORD_CARRIED,       /* adds voted_for and the last index; only in a head */
    TFS_RECORD_COMMAND,       /* these three are entries, and add index and data */
    TFS_RECORD_BARRIER,       /* has no data */
    TFS_RECORD_CONFIGURATION, /* see group/stamp.h */
    TFS_RECORD_RESET,         /* adds the index of an installed snapshot, and drops every entry */
};

struct tfs_record {
    enum tfs_record_kind kind;
    uint64_t group_id;
    uint64_t term;
    uint64_t voted_for;
    uint64_t index;
    struct tfs_slice data;
};

static inline bool tfs_record_is_entry(const struct tfs_record *record)
{
    return record->kind >= TFS_RECORD_COMMAND && record->kind <= TFS_RECORD_CONFIGURATION;
}

/* All of a record's frame but its data. */
struct tfs_record_prefix {
    char bytes[TFS_RECORD_PREFIX_BYTES];
    size_t size;
};

/* These two allocate nothing. The size is that of the whole frame. */
void tfs_record_encode(const struct tfs_record *record, struct tfs_record_prefix *prefix);
size_t tfs_record_size(const struct tfs_record *record);
/* Reads one frame. False if it is damaged. The data stays where it is. */
bool tfs_record_decode(struct tfs_cursor *cursor, struct tfs_record *record);

struct tfs_wal_segment_head {
    uint64_t server_id;
    uint64_t number;
    uint64_t salt;         /* so that no entry's data can pass for a write */
    uint64_t previous_end; /* of the last write in the segment before */
};

/* Starts a segment in an empty buffer. Put the carried state between these two. */
void tfs_wal_segment_begin_head(struct tfs_buffer *out, const struct tfs_wal_segment_head *head);
void tfs_wal_segment_carry(struct tfs_buffer *out, const struct tfs_record *state);
void tfs_wal_segment_end_head(struct tfs_buffer *out);

void tfs_write_header_encode(char header[TFS_WRITE_HEADER_BYTES], uint64_t salt, uint64_t offset,
                             uint64_t size);

/* The bytes of one segment, read whole. */
struct tfs_wal_image {
    struct tfs_slice file;
    struct tfs_wal_segment_head head;
    struct tfs_slice carried;
    uint64_t head_end;
    /* Set by tfs_wal_image_walk. */
    uint64_t last_write; /* where the last whole write begins; `end` if there is none */
    uint64_t end;
    bool torn; /* something other than zeros follows `end` */
};

int tfs_wal_image_open(struct tfs_slice file, struct tfs_wal_image *segment,
                       struct tfs_error *error);

/* `offset` and `size` are those of the record's frame; they are 0 for carried state. */
typedef int tfs_record_visitor(void *context, const struct tfs_record *record, uint64_t offset,
                               size_t size, struct tfs_error *error);

/* Visits the carried state, and the records of every whole write. EIO unless what follows those is
 * what a crash during one more write could have left. */
int tfs_wal_image_walk(struct tfs_wal_image *segment, tfs_record_visitor *visit, void *context,
                       struct tfs_error *error);

/* What TFS_SERVICE_READ is asked, and what it answers. docs/architecture.md has the exchanges.
 *
 *     request  operation:u8  question  count  (tablet_id  epoch  hold_id:u64)...
 *     reply    (errno:u32  size:u32  the answer, or the message)...
 *
 * Unless `epoch` is 0, a replica that has yet to reach it is TFS_ELSEWHERE, and one that has left
 * it is TFS_SPLIT. The failure of a request's only subject is the failure of the request. */
#pragma once

#include "engine/tablet/description.h"
#include "format/parquet/chunk.h"

/* These numbers are sent. Each comment has the question's fields, and then the answer. */
enum tfs_read_operation {
    /* Of a tablet. */
    TFS_READ_STAT = 1, /* -> tfs_standing: version, rows, bytes */
    TFS_READ_PIN,      /* makes the hold -> tfs_standing: version, oldest, complete */
    TFS_READ_LEVEL,    /* version, which followers are to learn is complete */
    TFS_READ_SETTLE,   /* version, since; makes the hold if need be -> tfs_standing */
    TFS_READ_ROW,      /* spec -> the version, and a page */
    TFS_READ_UPKEEP,   /* version, to be applied first */
    TFS_READ_TWIN, /* as PART, of a block whose length is `offset` and first chunk's CRC `item` */

    TFS_READ_SPLIT,   /* -> the epoch, and the last tfs_split */
                      /* Of a hold that has settled. */
    TFS_READ_COUNT,   /* spec -> rows */
    TFS_READ_PLAN,    /* spec -> segments */
    TFS_READ_SCAN,    /* spec, and for an inspection `item`, the rowset -> a page */
    TFS_READ_COMMITS, /* since, version, size -> up to `size` commits */
    TFS_READ_INSPECT, /* version, new_hold_id -> tfs_replica_info, a description */

    /* Of the hold of an inspection, and then of a part. */
    TFS_READ_DELTAMEM, /* version, item -> text */
    TFS_READ_LOG,      /* -> text */
    TFS_READ_PART,     /* item, the block; new_hold_id -> tfs_part_chunk */
    TFS_READ_BYTES,    /* offset, size -> the bytes */

    /* Of any hold, as messages. */
    TFS_READ_RENEW,
    TFS_READ_RELEASE,

    /* Of the server, with one subject of zeros. */
    TFS_READ_CONTAINERS,         /* -> containers */
    TFS_READ_CONTAINER_BYTES,    /* item, offset, size -> the bytes */
    TFS_READ_CONTAINER_METADATA, /* item -> text */
    TFS_READ_PING,               /* -> the server's id */
    TFS_READ_SWEEP,

    TFS_READ_TEXT_SIZE, /* of a tablet: size, the most files to look into -> tfs_text_size */
    TFS_READ_OPERATIONS
};

enum {
    TFS_READ_LEADER = 1 << 0,  /* no other replica will do */
    TFS_READ_PAST = 1 << 1,    /* PIN and TEXT_SIZE cover all history, not only the present */
    TFS_READ_DECIDED = 1 << 2, /* PIN and ROW wait for the batches that are prepared */
    TFS_READ_COMPACT = 1 << 3, /* UPKEEP does more than flush */
    TFS_READ_HELD = 1 << 4,    /* PIN holds the past that other readers do, too */
    TFS_READ_SCRUB = 1 << 6,   /* UPKEEP scrubs instead */
    TFS_READ_PATIENT = 1 << 7, /* SETTLE waits a little for a follower to catch up */
};

#define TFS_MAX_READ_BYTES (4 * TFS_MIB) /* the most that `size` may be */
#define TFS_HOLD_LIFE_US (20 * TFS_SECOND_US)

struct tfs_question {
    enum tfs_read_operation operation;
    unsigned flags;
    uint64_t version, since;
    uint64_t item, offset, size;
    uint64_t new_hold_id;
    const struct tfs_scan_spec *spec; /* or NULL */
};

void tfs_question_encode(struct tfs_buffer *out, const struct tfs_question *question);
/* The spec goes in `arena`. */
int tfs_question_decode(struct tfs_cursor *cursor, struct tfs_arena *arena,
                        struct tfs_question *question, struct tfs_error *error);

/* Where a replica stands. */
struct tfs_standing {
    uint64_t version;  /* of its last commit; for SETTLE, the last that the reader sees */
    uint64_t oldest;   /* that can be read */
    uint64_t complete; /* all that will ever commit at or below this has been applied */
    bool damaged;      /* it has a block that is */
    bool counted;
    uint64_t rows; /* at `version`, if `counted` */
    uint64_t bytes;
    uint64_t time_us;        /* for PIN: at which it judges TTLs */
    uint64_t schema_version; /* for SETTLE: at that version, or a lower one if that is unknown */
};

/* ECANCELED, for a reader whose schema is older than the rows that it would get. */
static inline int tfs_refuse_as_altered(struct tfs_error *error)
{
    return tfs_fail(error, ECANCELED, "the table has been altered meanwhile");
}

void tfs_standing_encode(struct tfs_buffer *out, const struct tfs_standing *standing);
struct tfs_standing tfs_standing_decode(struct tfs_cursor *cursor);

void tfs_text_size_encode(struct tfs_buffer *out, const struct tfs_text_size *size);
struct tfs_text_size tfs_text_size_decode(struct tfs_cursor *cursor);

/* A page is batches, each after a TFS_PAGE_BATCH, and then one of the others. */
enum tfs_page_mark {
    TFS_PAGE_END,
    TFS_PAGE_BATCH,
    TFS_PAGE_MORE /* then the key from which to go on */
};

void tfs_page_batch_encode(struct tfs_buffer *out, const struct tfs_batch *batch, bool with_keys);
/* EIO unless the batch has rows, and is what `spec` asked for. */
int tfs_page_batch_decode(struct tfs_cursor *cursor, const struct tfs_scan_spec *spec,
                          struct tfs_batch **out, struct tfs_error *error);

void tfs_segments_encode(struct tfs_buffer *out, const struct tfs_segment *segments, size_t count);
int tfs_segments_decode(struct tfs_cursor *cursor, struct tfs_arena *arena,
                        struct tfs_segment **segments, size_t *count, struct tfs_error *error);

/* The vectors of a list of commits: a bigint, a text and a bigint. A version is also the time. */
enum {
    TFS_COMMIT_VERSION,
    TFS_COMMIT_OPERATION,
    TFS_COMMIT_ROWS
};

struct tfs_commit_record {
    uint64_t version;
    struct tfs_slice operation;
    uint64_t rows;
};

void tfs_commit_record_encode(struct tfs_buffer *out, const struct tfs_commit_record *commit);
struct tfs_commit_record tfs_commit_record_decode(struct tfs_cursor *cursor);

struct tfs_replica_info {
    uint64_t server_id;
    uint64_t term;
    uint64_t applied_index;
    uint64_t last_index;
};

void tfs_description_encode(struct tfs_buffer *out, const struct tfs_replica_info *replica,
                            const struct tfs_tablet_description *tablet);
int tfs_description_decode(struct tfs_cursor *cursor, struct tfs_arena *arena,
                           struct tfs_replica_info *replica, struct tfs_tablet_description *tablet,
                           struct tfs_error *error);

/* A part's first chunk. The bytes of a part can be read even if its index cannot. */
struct tfs_part_chunk {
    struct tfs_parquet_chunk chunk;
    uint64_t offset;
    bool damaged;
    struct tfs_slice cause;
};

void tfs_part_chunk_encode(struct tfs_buffer *out, const struct tfs_part_chunk *part);
void tfs_part_chunk_decode(struct tfs_cursor *cursor, struct tfs_part_chunk *part);

void tfs_containers_encode(struct tfs_buffer *out, const struct tfs_container_info *containers,
                           size_t count);
int tfs_containers_decode(struct tfs_cursor *cursor, struct tfs_arena *arena,
                          struct tfs_container_info **containers, size_t *count,
                          struct tfs_error *error);

/* The editions of one path that one process has been given. */
#pragma once

#include "fs/read/parquet/edition.h"
#include "fs/read/parquet/readers.h"
#include "fs/read/parquet/shelf.h"

/* How long after its last close a process may come back with a footer. */
#define TFS_LINEAGE_US (60 * TFS_SECOND_US)

/* One use of a lineage, which lasts while a file is open. */
struct tfs_visit {
    struct tfs_lineage *lineage;
    /* As of its beginning. */
    int64_t began_us;
    int64_t oldest_us; /* when the oldest visit that is still going on began; maybe this one */
    int64_t idle_us;   /* since the last visit ended, or -1 if another is going on */
    struct tfs_visit *prev, *next;
};

struct tfs_lineage {
    struct tfs_shelf *shelf;
    struct tfs_monitor lock; /* held while an edition is made, and guards the next six */
    struct tfs_edition *edition;
    uint64_t version; /* of its rows */
    uint64_t time;    /* of their snapshot */
    uint32_t schema_version;
    size_t tablet_count;        /* the table's, since a split takes rows from tablets/ID/ */
    int64_t checked_us;         /* when it was last compared with what is stored */
    atomic_size_t memory_bytes; /* of the edition, as is `digest` */
    _Atomic uint64_t digest;
    /* Private, and guarded by the lock of `readers`. */
    struct tfs_parquet_readers *readers;
    struct tfs_process process;
    uint64_t path;
    uint64_t table_id;
    bool dropped;
    unsigned stats;
    int64_t left_us;
    struct tfs_visit *visits;
    struct tfs_lineage *prev, *next;
};

/* The visit must stay where it is until it ends. */
int tfs_visit_begin(struct tfs_visit *visit, const struct tfs_parquet_reader *reader,
                    uint64_t table_id, struct tfs_error *error);
void tfs_visit_end(struct tfs_visit *visit);

/* What the operations of the read service share. Private to this folder. */
#pragma once

#include "cluster/read/holds.h"
#include "cluster/read/service.h"
#include "cluster/replica/server.h"

struct tfs_reads {
    struct tfs_server *server;
    struct tfs_holds holds;
    atomic_size_t patient_readers; /* that wait for prepared batches */
    struct tfs_monitor lock;       /* guards `waiters` */
    struct tfs_tasks *waiters;     /* threads for the tablets of one request, or NULL so far */
};

/* A question about one subject. */
struct tfs_read_call {
    struct tfs_reads *reads;
    const struct tfs_question *question;
    int64_t deadline_us;
    bool remote; /* so the reader may vanish without a word */
    uint64_t hold_id;
    struct tfs_read_hold *hold;  /* or NULL; the caller releases it */
    struct tfs_replica *replica; /* the hold's, or the tablet's */
    struct tfs_arena *arena;
    struct tfs_buffer *answer; /* to append to */
};

typedef int tfs_read_handler(struct tfs_read_call *read, struct tfs_error *error);

/* versions.c */
tfs_read_handler tfs_read_stat, tfs_read_split, tfs_read_pin, tfs_read_level, tfs_read_settle,
    tfs_read_commits, tfs_read_text_size;
/* Waits for what the question's TFS_READ_LEADER and TFS_READ_DECIDED ask. */
int tfs_read_catch_up(struct tfs_read_call *read, struct tfs_error *error);
/* If the table has a TTL, a leader logs the time at which that is judged now. */
void tfs_read_log_time(struct tfs_read_call *read);

/* rows.c */
tfs_read_handler tfs_read_row, tfs_read_count, tfs_read_plan, tfs_read_scan;
/* The newest layout, for the hold of a version. The caller releases it even after a failure. */
int tfs_hold_layout(const struct tfs_read_hold *hold, struct tfs_layout **out,
                    struct tfs_error *error);
int tfs_hold_scan(const struct tfs_read_hold *hold, uint64_t rowset_id,
                  const struct tfs_scan_spec *spec, struct tfs_source **out,
                  struct tfs_error *error);

/* storage.c */
tfs_read_handler tfs_read_inspect, tfs_read_deltamem, tfs_read_log, tfs_read_part, tfs_read_twin,
    tfs_read_bytes;

/* disks.c */
tfs_read_handler tfs_read_containers, tfs_read_container_bytes, tfs_read_container_metadata,
    tfs_read_upkeep, tfs_read_sweep;

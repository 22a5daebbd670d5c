/* A log on a faulty disk, and a machine that checks what it is given. */
#pragma once

#include "base/file.h"
#include "raftlog/raftlog.h"
#include "support/faulty_disk.h"
#include "support/unit.h"

enum {
    RIG_SERVER_ID = 7
};

struct rig {
    struct unit_world *world;
    struct faulty_disk *disk;
    struct tfs_raftlog *raftlog;
};

struct rig rig_start(uint64_t seed);
int rig_open(struct rig *rig, struct tfs_error *error);
void rig_close(struct rig *rig);
void rig_finish(struct rig *rig);

struct tfs_path rig_segment_path(const struct rig *rig, uint64_t number);
/* Of all its segments. */
uint64_t rig_log_bytes(const struct rig *rig);
/* Writes over part of a segment, behind the log's back. */
void rig_overwrite(const struct rig *rig, uint64_t number, uint64_t offset, const void *bytes,
                   size_t size);

/* Its state is a count and a sum. A command is a value, then bytes that follow from that value. */
struct tally {
    struct tfs_machine machine;
    struct tfs_group *group;
    struct {
        uint64_t count, sum;
        char stamp[32];
        size_t stamp_size;
    } now, saved;
    unsigned snapshots_asked;
    /* Runs at the end of each apply, if set. */
    int (*hook)(struct tally *tally, struct tfs_error *error);
};

/* Starts from `saved`. */
int tally_open(struct rig *rig, uint64_t group_id, struct tally *tally, struct tfs_error *error);
void tally_close(struct tally *tally);
/* `size` is at least 8. EPROTO if the reply is not this proposal's. */
int tally_add(struct tally *tally, uint64_t value, size_t size, struct tfs_error *error);
int tally_save(struct tally *tally, struct tfs_error *error);

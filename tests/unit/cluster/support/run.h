/* One seed of the model test: a node, the model of its table, and the operations on both. */
#pragma once

#include "unit/cluster/support/compare.h"
#include "unit/cluster/support/draw.h"
#include "unit/cluster/support/rig.h"

enum {
    RUN_READERS = 3,
    RUN_EVENTS = 160
};

/* How often each kind of thing has happened, over all seeds. */
struct run_tally {
    size_t count;
    struct {
        char name[48];
        uint64_t times;
    } events[RUN_EVENTS];
};

/* A snapshot that stays open while other things happen, perhaps with a scan under way. */
struct run_reader {
    struct view view;
    struct comparison scan;
};

struct run {
    uint64_t seed;
    struct rig *rig;
    struct model model;
    struct run_reader readers[RUN_READERS];
    TFS_LIST(struct model *) past_models; /* as they were before each ALTER */
    size_t
        keyless_models; /* of those, from before ADD PRIMARY KEY; rows may share their defaults */
    const struct tfs_schema *altering; /* to which an ALTER is under way, or in doubt */
    struct run_tally *tally;
    bool traced; /* print each event */
    uint64_t batches;
    uint64_t bulk_under_way;     /* the number of a batch that holds its keys, or 0 */
    struct model_batch in_doubt; /* one whose commit the disk failed, until the next start */
    bool splits;
    bool adds_key;
    int64_t cell_width;  /* of its range partitions, or 0 if it has none */
    size_t changed_cell; /* by the last ALTER of those */
    bool only_updates;
    bool failing;            /* the disk is about to fail, so nothing intrudes */
    const char *interrupted; /* what an intruder finds under way */
};

/* Counts an event, named by the two words. */
void run_note(struct run *run, const char *what, const char *how);

/* True if the disk has failed since its plan was set, so that any call may. */
bool run_disk_failed(const struct run *run);

/* Has a few writes and reads come in the middle of what is done next, if that writes enough. */
void run_invite_intruder(struct run *run, const char *interrupted);
void run_dismiss_intruder(struct run *run);

/* run_write.c */
void run_small_batch(struct run *run);
void run_staged_batch(struct run *run);
/* A small one that has only its lines. It takes the arena. */
void run_given_batch(struct run *run, struct model_batch batch);
/* Long enough that the client makes it a bulk batch. */
void run_long_batch(struct run *run);
/* After a start, finds out how a batch in doubt ended. */
void run_settle_doubt(struct run *run);

/* run_alter.c */
void run_alter(struct run *run);
/* Changes a range, or adds a key, if the table is of a kind for that. */
void run_reshape(struct run *run);
/* After a start, finds out how an ALTER in doubt ended. */
void run_settle_alter(struct run *run);
/* Reads some version from before an ALTER, with the schema of that time. */
void run_check_past_schema(struct run *run);
void run_destroy_past_models(struct run *run);

/* run_ranges.c */
/* Gives the model's table, which has so many integer keys, range partitions. */
void run_partition(struct run *run, size_t keys);
void run_change_range(struct run *run);
/* After any ALTER that the model has taken, gives it the keys of the ranges that there are. */
void run_follow_ranges(struct run *run);

/* run_key.c */
/* For a table with no key. If `failing`, it cuts the power itself. */
void run_add_key(struct run *run);
void run_follow_key(struct run *run);

/* run_read.c */
void run_check_present(struct run *run);
void run_check_plans(struct run *run);
void run_check_some_version(struct run *run);
void run_check_every_version(struct run *run);
void run_use_reader(struct run *run);
void run_close_readers(struct run *run);

/* run_upkeep.c */
void run_flush(struct run *run);
void run_scored_step(struct run *run);
void run_arbitrary_step(struct run *run);
/* Leaves one rowset with several redo files, and takes the steps that score best. */
void run_pile_up_redo(struct run *run);
void run_upkeep_on_request(struct run *run);
void run_sweep(struct run *run);
/* Splits every tablet unless there are many, and turns the other upkeep to one of them. */
void run_split(struct run *run);
void run_fill_disk(struct run *run);
void run_pass_time(struct run *run);
void run_jump_wall_clock(struct run *run);
void run_restart(struct run *run);
void run_cut_power(struct run *run);

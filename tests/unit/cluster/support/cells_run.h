/* One seed's run of a wide table against its model. */
#pragma once

#include "unit/cluster/support/cells.h"
#include "unit/cluster/support/rig.h"

enum {
    CELL_STEPS = 70,
    CELL_MAX_LINES = 24
};

struct cell_commit {
    uint64_t version;
    uint32_t schema_version;
    struct cells cells;
};

struct cell_run {
    uint64_t seed;
    struct rig *rig;
    struct cells cells;
    int64_t now_ms; /* the latest that the clock has shown */
    bool keeps_history;
    size_t commit_count;
    struct cell_commit commits[CELL_STEPS + 1];
};

/* Counts something that happened, over all seeds. */
void cell_note(const char *kind, uint64_t count);
uint64_t cell_noted(const char *kind);

void cell_run_trim(struct cell_run *run);
/* Makes what the model has now its last commit. */
void cell_run_record(struct cell_run *run);

/* Draws a batch, and commits it to both. */
void cell_run_write(struct cell_run *run);
/* Compares all of the table, and then some views of it, of its past and of its changes. */
void cell_run_read(struct cell_run *run);

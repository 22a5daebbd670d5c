/* Reads a snapshot in random ways, and fails the test if it differs from the model. */
#pragma once

#include "cluster/client/snapshot.h"
#include "unit/cluster/support/model.h"

/* A snapshot, and the commits from `oldest` to `newest` that it can be read at. */
struct view {
    const struct model *model;
    struct tfs_snapshot *snapshot;
    size_t oldest, newest;
    uint64_t since; /* as it was opened; no scan may ask for a lower version */
};

/* A scan that is under way. All zero is a closed one. */
struct comparison {
    const struct model *model;
    struct tfs_scan_spec spec;
    size_t commit, since;
    size_t tablet; /* its index in the snapshot */
    struct tfs_source *source;
    TFS_LIST(const struct model_key *) expected; /* the keys that the whole scan gives */
    size_t next;
    struct tfs_arena arena;
};

/* A version that stands for the commit: its own, or one between it and the next. */
uint64_t compare_version(uint64_t *seed, const struct model *model, size_t commit);

/* Opens a scan of some version, range and columns; with `changes`, since some older version. */
void comparison_open(uint64_t *seed, const struct view *view, bool changes,
                     struct comparison *comparison);
/* Compares one batch. False at the end. */
bool comparison_step(struct comparison *comparison);
/* To anywhere, backward too. */
void comparison_seek(uint64_t *seed, struct comparison *comparison);
/* Compares the rest, and closes it. */
void comparison_finish(struct comparison *comparison);

/* Every column of every row, and the count, at the view's newest commit. */
void compare_all(const struct view *view);

/* The commits after some version. */
void compare_commits(uint64_t *seed, const struct view *view);

/* The segments of some scan. Returns how many were measured, and sets `count`. */
size_t compare_plan(uint64_t *seed, const struct view *view, size_t *count);

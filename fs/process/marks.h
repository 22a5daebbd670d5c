/* What the mount remembers of each process: the names that it has removed, and the version at which
 * it read each table. Both are bounded; marks of processes that have ended make room first. Safe
 * from any thread. */
#pragma once

#include "base/env.h"
#include "base/error.h"
#include "fs/process/caller.h"

enum {
    TFS_MAX_MARKS = 4096 /* of each kind */
};

enum tfs_mark_kind {
    TFS_MARK_HIDDEN,       /* of an entry's serial: the process has removed its name */
    TFS_MARK_ROWS_REMOVED, /* of a table's id: the process has removed rows.csv */
    TFS_MARK_EMPTYING,     /* of a table's id: it has removed ctl as well, as rm -r does */
    TFS_MARK_READ,         /* of a table's id: the version that the process read */
    TFS_MARK_KINDS
};

struct tfs_marks;

int tfs_marks_create(struct tfs_env *env, struct tfs_marks **out, struct tfs_error *error);
void tfs_marks_destroy(struct tfs_marks *marks);

/* 0 if the caller's process has no such mark. It reads /proc only if some process has. */
uint64_t tfs_mark_get(struct tfs_marks *marks, struct tfs_caller *caller, enum tfs_mark_kind kind,
                      uint64_t subject);

/* A value of 0 removes the mark. */
void tfs_mark_set(struct tfs_marks *marks, struct tfs_caller *caller, enum tfs_mark_kind kind,
                  uint64_t subject, uint64_t value);

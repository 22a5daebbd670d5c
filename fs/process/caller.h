/* Who made a request, and what /proc says of them. The kernel holds a caller still until its
 * request is answered, so its thread id cannot be reused meanwhile. A caller that has been let go
 * early (fs/kernel/interrupts.h) may have ended, and is then one that /proc does not show. */
#pragma once

#include "base/slice.h"

#include <sys/types.h>

/* A thread group. The start time tells it from a later one with the same id. All zero stands for
 * every process that this one cannot see. */
struct tfs_process {
    pid_t id;
    uint64_t start_ticks;
};

static inline bool tfs_process_equal(struct tfs_process a, struct tfs_process b)
{
    return a.id == b.id && a.start_ticks == b.start_ticks;
}

/* False only if no process has its id. */
bool tfs_process_may_live(struct tfs_process process);

enum tfs_fate {
    TFS_FATE_UNKNOWN, /* /proc does not show the caller */
    TFS_FATE_WELL,    /* it is running, or exiting with status 0 */
    TFS_FATE_KILLED,
    TFS_FATE_FAILED,
};

/* Lasts for one request, on one thread. Set the first four members, and zero the rest. */
struct tfs_caller {
    pid_t thread;
    uid_t user;
    gid_t group;
    /* Asked only about groups other than `group`. */
    bool (*in_group)(const struct tfs_caller *caller, gid_t group);
    /* Private: /proc is read at most once, and only if needed. */
    bool examined;
    struct tfs_process process;
    pid_t parent;
    enum tfs_fate fate;
};

struct tfs_process tfs_caller_process(struct tfs_caller *caller);
/* Spares that call its look at /proc, if the caller is the first thread of this process, which must
 * be known not to have ended. */
void tfs_caller_recognise(struct tfs_caller *caller, struct tfs_process process);
enum tfs_fate tfs_caller_fate(struct tfs_caller *caller);
/* True if Ctrl-C waits to reach it, or a signal that will end it. */
bool tfs_caller_is_interrupted(const struct tfs_caller *caller);
bool tfs_caller_descends_from(struct tfs_caller *caller, struct tfs_process ancestor);

/* True if the caller runs one of these programs, a list that ends with NULL: by the name that ps
 * shows, or else by its executable's. A version after the name, as in python3.11, is ignored. */
bool tfs_caller_runs(const struct tfs_caller *caller, const char *const *programs);

/* Prints on the caller's standard error, if that is a terminal that its user owns. Never waits. */
void tfs_caller_tell(const struct tfs_caller *caller, struct tfs_slice text);

#include "fs/process/marks.h"

#include "base/monitor.h"

#include <stdlib.h>

/* Each new mark checks this many old ones, which keeps a set near the size of its live part. */
enum {
    SWEEP_MARKS = 4
};

struct mark {
    uint64_t subject;
    uint64_t value;
    uint64_t stamp; /* higher is newer */
    struct tfs_process process;
};

struct set {
    size_t count;
    size_t hand; /* where the sweep goes on */
    struct mark items[TFS_MAX_MARKS];
};

struct tfs_marks {
    struct tfs_monitor monitor; /* guards the rest */
    uint64_t last_stamp;
    struct set sets[TFS_MARK_KINDS];
};

int tfs_marks_create(struct tfs_env *env, struct tfs_marks **out, struct tfs_error *error)
{
    *out = calloc(1, sizeof **out);
    if (*out == NULL)
        return tfs_no_memory(error);
    tfs_monitor_init(&(*out)->monitor, env);
    return 0;
}

void tfs_marks_destroy(struct tfs_marks *marks)
{
    free(marks);
}

/* With no `process`, anyone's mark will do. */
static struct mark *find(struct set *set, uint64_t subject, const struct tfs_process *process)
{
    for (struct mark *mark = set->items; mark < set->items + set->count; mark++) {
        if (mark->subject == subject &&
            (process == NULL || tfs_process_equal(mark->process, *process)))
            return mark;
    }
    return NULL;
}

static void forget(struct set *set, struct mark *mark)
{
    *mark = set->items[--set->count];
}

static void sweep(struct set *set)
{
    for (size_t i = 0; i < SWEEP_MARKS && set->count > 0; i++) {
        set->hand = (set->hand + 1) % set->count;
        if (!tfs_process_may_live(set->items[set->hand].process))
            forget(set, &set->items[set->hand]);
    }
}

static struct mark *make_room(struct set *set)
{
    sweep(set);
    if (set->count < TFS_MAX_MARKS)
        return &set->items[set->count++];
    struct mark *oldest = set->items;
    for (struct mark *mark = set->items; mark < set->items + set->count; mark++)
        oldest = mark->stamp < oldest->stamp ? mark : oldest;
    return oldest;
}

static uint64_t value_of(struct tfs_marks *marks, enum tfs_mark_kind kind, uint64_t subject,
                         const struct tfs_process *process)
{
    tfs_lock(&marks->monitor);
    const struct mark *mark = find(&marks->sets[kind], subject, process);
    uint64_t value = mark == NULL ? 0 : mark->value;
    tfs_unlock(&marks->monitor);
    return value;
}

uint64_t tfs_mark_get(struct tfs_marks *marks, struct tfs_caller *caller, enum tfs_mark_kind kind,
                      uint64_t subject)
{
    if (value_of(marks, kind, subject, NULL) == 0)
        return 0;
    struct tfs_process process = tfs_caller_process(caller);
    return value_of(marks, kind, subject, &process);
}

void tfs_mark_set(struct tfs_marks *marks, struct tfs_caller *caller, enum tfs_mark_kind kind,
                  uint64_t subject, uint64_t value)
{
    struct tfs_process process = tfs_caller_process(caller);
    struct set *set = &marks->sets[kind];
    tfs_lock(&marks->monitor);
    struct mark *mark = find(set, subject, &process);
    if (value != 0) {
        mark = mark != NULL ? mark : make_room(set);
        *mark = (struct mark){subject, value, ++marks->last_stamp, process};
    } else if (mark != NULL) {
        forget(set, mark);
    }
    tfs_unlock(&marks->monitor);
}

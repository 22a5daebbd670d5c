#include "fs/kernel/interrupts.h"

#include "base/chore.h"

#include <linux/fuse.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#define ROUND_US (250 * TFS_MILLISECOND_US)

/* Most requests end within these, and so keep their true result. They are counted in rounds, so
 * that time in which the whole process stood still is left out. */
enum {
    SIGNALLED_ROUNDS = 4,
    DYING_ROUNDS = 16 /* for the closes of a process that has been killed */
};

/* What may yet change something fails with ETIMEDOUT, the one result that leaves the outcome open.
 * Programs would take EINTR to mean that nothing has happened, and try again. */
static const struct kind {
    int code;        /* 0 if it never blocks */
    bool has_handle; /* as its first argument */
    bool is_writers; /* it waits for any earlier request to the same writer */
} kinds[] = {
    [FUSE_LOOKUP] = {.code = EINTR},
    [FUSE_GETATTR] = {.code = EINTR},
    [FUSE_ACCESS] = {.code = EINTR},
    [FUSE_STATFS] = {.code = EINTR},
    [FUSE_OPEN] = {.code = EINTR},
    [FUSE_OPENDIR] = {.code = EINTR},
    [FUSE_READ] = {EINTR, .has_handle = true},
    [FUSE_READDIR] = {EINTR, .has_handle = true},
    [FUSE_WRITE] = {ETIMEDOUT, .has_handle = true, .is_writers = true},
    [FUSE_FLUSH] = {ETIMEDOUT, .has_handle = true, .is_writers = true},
    [FUSE_FSYNC] = {ETIMEDOUT, .has_handle = true, .is_writers = true},
    [FUSE_IOCTL] = {ETIMEDOUT, .has_handle = true, .is_writers = true},
    [FUSE_SETATTR] = {.code = ETIMEDOUT},
    [FUSE_CREATE] = {.code = ETIMEDOUT},
    [FUSE_MKDIR] = {.code = ETIMEDOUT},
    [FUSE_UNLINK] = {.code = ETIMEDOUT},
    [FUSE_RMDIR] = {.code = ETIMEDOUT},
    [FUSE_RENAME] = {.code = ETIMEDOUT},
    [FUSE_RENAME2] = {.code = ETIMEDOUT},
};

struct watched {
    uint64_t id;
    uint32_t opcode;
    pid_t thread;
    struct tfs_handle *handle; /* or NULL */
    unsigned rounds;           /* since its caller was first seen to want out */
    bool given_up;
    struct watched *prev, *next;
};

struct tfs_interrupts {
    int device;
    struct tfs_chore chore;
    atomic_size_t count;
    struct tfs_monitor monitor; /* guards the list */
    struct watched *requests;
};

static struct tfs_handle *handle_in(uint32_t opcode, const char *arguments)
{
    struct fuse_file_info info = {0};
    if (kinds[opcode].has_handle)
        memcpy(&info.fh, arguments, sizeof info.fh);
    if (opcode == FUSE_SETATTR) {
        const struct fuse_setattr_in *change = (const void *)arguments;
        info.fh = change->valid & FATTR_FH ? change->fh : 0;
    }
    return tfs_handle_of(&info);
}

void tfs_interrupts_watch(struct tfs_interrupts *interrupts, struct tfs_slice request)
{
    const struct fuse_in_header *header = (const void *)request.data;
    if (request.size < sizeof *header || header->opcode >= TFS_COUNT(kinds) ||
        kinds[header->opcode].code == 0)
        return;
    struct watched *watched = malloc(sizeof *watched);
    if (watched == NULL)
        return;
    *watched = (struct watched){header->unique, header->opcode, (pid_t)header->pid,
                                .handle = handle_in(header->opcode, request.data + sizeof *header)};
    tfs_lock(&interrupts->monitor);
    DL_PREPEND(interrupts->requests, watched);
    interrupts->count++;
    tfs_unlock(&interrupts->monitor);
}

size_t tfs_interrupts_count(const struct tfs_interrupts *interrupts)
{
    return interrupts->count;
}

void tfs_interrupts_unwatch(struct tfs_interrupts *interrupts, uint64_t id)
{
    struct watched *watched = NULL;
    tfs_lock(&interrupts->monitor);
    DL_SEARCH_SCALAR(interrupts->requests, watched, id, id);
    if (watched != NULL) {
        DL_DELETE(interrupts->requests, watched);
        interrupts->count--;
        if (watched->given_up)
            tfs_wake_all(&interrupts->monitor);
    }
    tfs_unlock(&interrupts->monitor);
    free(watched);
}

static bool has_given_up_on(const struct tfs_interrupts *interrupts,
                            const struct tfs_handle *handle)
{
    const struct watched *watched = interrupts->requests;
    while (watched != NULL && !(watched->given_up && watched->handle == handle))
        watched = watched->next;
    return watched != NULL;
}

void tfs_interrupts_await(struct tfs_interrupts *interrupts, const struct tfs_handle *handle)
{
    tfs_lock(&interrupts->monitor);
    while (has_given_up_on(interrupts, handle))
        tfs_wait(&interrupts->monitor);
    tfs_unlock(&interrupts->monitor);
}

static bool is_due(const struct tfs_interrupts *interrupts, struct watched *watched)
{
    struct tfs_caller caller = {.thread = watched->thread};
    /* The close that follows an interrupted write must not need a second Ctrl-C. */
    if (kinds[watched->opcode].is_writers && has_given_up_on(interrupts, watched->handle))
        return true;
    if (tfs_caller_is_interrupted(&caller))
        return ++watched->rounds > SIGNALLED_ROUNDS;
    return watched->opcode == FUSE_FLUSH && tfs_caller_fate(&caller) == TFS_FATE_KILLED &&
           ++watched->rounds > DYING_ROUNDS;
}

static void give_up(const struct tfs_interrupts *interrupts, struct watched *watched)
{
    const struct kind *kind = &kinds[watched->opcode];
    struct fuse_out_header reply = {sizeof reply, -kind->code, watched->id};
    watched->given_up = true;
    if (kind->is_writers && watched->handle->interrupt != NULL)
        watched->handle->interrupt(watched->handle, watched->opcode == FUSE_WRITE);
    /* It fails only once the mount has ended. */
    (void)!write(interrupts->device, &reply, sizeof reply);
}

static void look_round(void *context)
{
    struct tfs_interrupts *interrupts = context;
    tfs_lock(&interrupts->monitor);
    for (struct watched *watched = interrupts->requests; watched != NULL; watched = watched->next) {
        /* The first round only marks it, so that /proc is not read for the many that are quick. */
        if (watched->rounds == 0)
            watched->rounds = 1;
        else if (!watched->given_up && is_due(interrupts, watched))
            give_up(interrupts, watched);
    }
    tfs_unlock(&interrupts->monitor);
}

int tfs_interrupts_create(struct tfs_env *env, int device, struct tfs_interrupts **out,
                          struct tfs_error *error)
{
    struct tfs_interrupts *interrupts = calloc(1, sizeof *interrupts);
    if (interrupts == NULL)
        return tfs_no_memory(error);
    interrupts->device = device;
    tfs_monitor_init(&interrupts->monitor, env);
    tfs_chore_init(&interrupts->chore, env, "interrupts", interrupts);
    int code = tfs_chore_start(&interrupts->chore, ROUND_US, look_round, error);
    if (code == 0)
        *out = interrupts;
    else
        free(interrupts);
    return code;
}

void tfs_interrupts_destroy(struct tfs_interrupts *interrupts)
{
    if (interrupts == NULL)
        return;
    tfs_chore_stop(&interrupts->chore);
    for (struct watched *watched = interrupts->requests, *next; watched != NULL; watched = next) {
        next = watched->next;
        free(watched);
    }
    free(interrupts);
}

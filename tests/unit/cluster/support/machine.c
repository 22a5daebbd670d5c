#include "unit/cluster/support/machine.h"

#include "base/monitor.h"
#include "support/unit.h"

#include <assert.h>
#include <sched.h>
#include <string.h>

#define START_OF_2026_US (1767225600 * TFS_SECOND_US)

static struct machine *machine_of(struct tfs_env *env)
{
    return TFS_CONTAINER(env, struct machine, env);
}

static struct tfs_env *disk_of(struct tfs_env *env)
{
    return faulty_disk_env(machine_of(env)->disk);
}

#define ARGUMENTS(...) __VA_ARGS__
/* Defines pass_NAME, which hands a call to the faulty disk. */
#define PASS(name, parameters, arguments)                             \
    static int pass_##name(struct tfs_env *env, ARGUMENTS parameters) \
    {                                                                 \
        return disk_of(env)->name(disk_of(env), ARGUMENTS arguments); \
    }

PASS(sync, (int handle), (handle))
PASS(size, (int handle, uint64_t *size), (handle, size))
PASS(truncate, (int handle, uint64_t size), (handle, size))
PASS(punch, (int handle, uint64_t offset, uint64_t size), (handle, offset, size))
PASS(rename, (const char *from, const char *to), (from, to))
PASS(remove, (const char *path), (path))
PASS(make_directory, (const char *path), (path))
PASS(sync_directory, (const char *path), (path))
PASS(list, (const char *path, int (*visit)(void *, const char *), void *context),
     (path, visit, context))

static int open_file(struct tfs_env *env, const char *path, enum tfs_open_mode mode, int *handle)
{
    TFS_TRY(disk_of(env)->open(disk_of(env), path, mode, handle));
    assert(*handle < MACHINE_MAX_HANDLES);
    machine_of(env)->is_log[*handle] = strstr(path, "/wal/") != NULL;
    return 0;
}

static void close_file(struct tfs_env *env, int handle)
{
    disk_of(env)->close(disk_of(env), handle);
}

static int read_file(struct tfs_env *env, int handle, uint64_t offset, void *data, size_t size)
{
    machine_of(env)->bytes_read += size;
    return disk_of(env)->read(disk_of(env), handle, offset, data, size);
}

static int write_file(struct tfs_env *env, int handle, uint64_t offset, const void *data,
                      size_t size)
{
    struct machine *machine = machine_of(env);
    if (!machine->is_log[handle] && --machine->writes_to_go == 0)
        machine->interrupt(machine->context);
    return disk_of(env)->write(disk_of(env), handle, offset, data, size);
}

static int64_t wall_us(struct tfs_env *env)
{
    return machine_of(env)->wall_us;
}

static int64_t monotonic_us(struct tfs_env *env)
{
    return machine_of(env)->monotonic_us;
}

static uint64_t random_number(struct tfs_env *env)
{
    uint64_t seed = machine_of(env)->random_seed++;
    return unit_random(&seed);
}

/* A wait may return early, so one with a deadline need only look at the clock again soon. */
static void wait_briefly(struct tfs_monitor *monitor, int64_t deadline_us)
{
    struct tfs_env *real = disk_of(monitor->env);
    struct machine *machine = machine_of(monitor->env);
    if (deadline_us != TFS_NO_DEADLINE) {
        deadline_us = real->monotonic_us(real) + TFS_MILLISECOND_US;
        machine->main_waits += pthread_equal(pthread_self(), machine->main_thread) != 0;
    }
    real->wait(monitor, deadline_us);
}

struct machine *machine_create(uint64_t seed, bool real_clocks)
{
    struct machine *machine = calloc(1, sizeof *machine);
    if (machine == NULL)
        abort();
    machine->disk = faulty_disk_create(seed);
    machine->random_seed = unit_random(&seed);
    machine->main_thread = pthread_self();
    machine->wall_us = START_OF_2026_US;
    machine->monotonic_us = TFS_SECOND_US;
    struct tfs_env *env = &machine->env;
    *env = *faulty_disk_env(machine->disk);
    env->open = open_file;
    env->close = close_file;
    env->read = read_file;
    env->write = write_file;
    env->sync = pass_sync;
    env->size = pass_size;
    env->truncate = pass_truncate;
    env->punch = pass_punch;
    env->rename = pass_rename;
    env->remove = pass_remove;
    env->make_directory = pass_make_directory;
    env->sync_directory = pass_sync_directory;
    env->list = pass_list;
    env->random = random_number;
    if (!real_clocks) {
        env->wall_us = wall_us;
        env->monotonic_us = monotonic_us;
        env->wait = wait_briefly;
    }
    return machine;
}

void machine_destroy(struct machine *machine)
{
    faulty_disk_destroy(machine->disk);
    free(machine);
}

void machine_pass_time(struct machine *machine, int64_t duration_us)
{
    machine->wall_us += duration_us;
    machine->monotonic_us += duration_us;
}

bool machine_sees_main_wait(struct machine *machine, const atomic_bool *done)
{
    /* The first wait may have been decided on before this call. */
    for (uint64_t enough = machine->main_waits + 2; machine->main_waits < enough; sched_yield()) {
        if (*done)
            return false;
    }
    return true;
}

void machine_interrupt(struct machine *machine, uint64_t nth, void (*interrupt)(void *context),
                       void *context)
{
    machine->interrupt = interrupt;
    machine->context = context;
    machine->writes_to_go = (int64_t)nth;
}

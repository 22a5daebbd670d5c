#include "fs/process/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROC_PATH_BYTES = 64,
    PROC_TEXT_BYTES = 2048,
    MAX_GENERATIONS = 32
};

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_THREADS = 20,
    FIELD_START = 22,
    FIELD_EXIT_STATUS = 52,
    FIELD_COUNT
};

#define USED_FIELDS                                                                             \
    (1ULL << FIELD_PARENT | 1ULL << FIELD_FLAGS | 1ULL << FIELD_THREADS | 1ULL << FIELD_START | \
     1ULL << FIELD_EXIT_STATUS)

/* From the kernel's include/linux/sched.h. */
enum {
    PF_EXITING = 0x4,
    PF_SIGNALED = 0x400
};

static bool read_proc(pid_t thread, const char *file, char text[PROC_TEXT_BYTES])
{
    char path[PROC_PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, file);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    ssize_t size = read(descriptor, text, PROC_TEXT_BYTES - 1);
    close(descriptor);
    text[TFS_MAX(size, 0)] = '\0';
    return size > 0;
}

static bool read_stat(pid_t thread, uint64_t fields[FIELD_COUNT])
{
    char text[PROC_TEXT_BYTES];
    if (!read_proc(thread, "stat", text))
        return false;
    /* The second field is the program's name, which may hold spaces and brackets. */
    const char *next = strrchr(text, ')');
    for (size_t field = 3; field < FIELD_COUNT; field++) {
        next = next == NULL ? NULL : strchr(next, ' ');
        if (next == NULL)
            return false;
        next++;
        if (USED_FIELDS >> field & 1)
            fields[field] = strtoull(next, NULL, 10);
    }
    return true;
}

static bool is_among(char *name, const char *const *programs)
{
    name[strcspn(name, "0123456789.- \n")] = '\0';
    while (*programs != NULL && strcmp(name, *programs) != 0)
        programs++;
    return *programs != NULL;
}

bool tfs_caller_runs(const struct tfs_caller *caller, const char *const *programs)
{
    char path[PROC_PATH_BYTES];
    char text[PROC_TEXT_BYTES];
    if (read_proc(caller->thread, "comm", text) && is_among(text, programs))
        return true;
    snprintf(path, sizeof path, "/proc/%d/exe", caller->thread);
    ssize_t size = readlink(path, text, sizeof text - 1);
    text[TFS_MAX(size, 0)] = '\0';
    char *slash = strrchr(text, '/');
    return slash != NULL && is_among(slash + 1, programs);
}

static struct tfs_process find_thread_group(pid_t thread)
{
    static const char label[] = "\nTgid:";
    char text[PROC_TEXT_BYTES];
    const char *line = read_proc(thread, "status", text) ? strstr(text, label) : NULL;
    pid_t id = line == NULL ? 0 : (pid_t)strtol(line + strlen(label), NULL, 10);
    uint64_t fields[FIELD_COUNT];
    return read_stat(id, fields) ? (struct tfs_process){id, fields[FIELD_START]}
                                 : (struct tfs_process){0};
}

/* The exit status reads as 0 without the right to trace the thread, which this link also needs. */
static bool shows_exit_status(pid_t thread)
{
    char path[PROC_PATH_BYTES];
    char target[PROC_PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/ns/pid", thread);
    return readlink(path, target, sizeof target) > 0;
}

static enum tfs_fate judge(pid_t thread, const uint64_t fields[FIELD_COUNT])
{
    int status = (int)fields[FIELD_EXIT_STATUS];
    if ((fields[FIELD_FLAGS] & PF_EXITING) == 0)
        return TFS_FATE_WELL;
    if (status != 0)
        return WIFEXITED(status) ? TFS_FATE_FAILED : TFS_FATE_KILLED;
    /* exit(0) ends a process's other threads with a signal, and one of those may close last. */
    if (shows_exit_status(thread))
        return TFS_FATE_WELL;
    return fields[FIELD_FLAGS] & PF_SIGNALED ? TFS_FATE_KILLED : TFS_FATE_WELL;
}

static void examine(struct tfs_caller *caller)
{
    uint64_t fields[FIELD_COUNT];
    bool first = !caller->examined;
    caller->examined = true;
    if (!first || !read_stat(caller->thread, fields))
        return;
    caller->process = fields[FIELD_THREADS] == 1
                          ? (struct tfs_process){caller->thread, fields[FIELD_START]}
                          : find_thread_group(caller->thread);
    caller->parent = (pid_t)fields[FIELD_PARENT];
    caller->fate = judge(caller->thread, fields);
}

bool tfs_process_may_live(struct tfs_process process)
{
    return process.id == 0 || kill(process.id, 0) == 0 || errno != ESRCH;
}

struct tfs_process tfs_caller_process(struct tfs_caller *caller)
{
    if (caller->process.id == 0)
        examine(caller);
    return caller->process;
}

void tfs_caller_recognise(struct tfs_caller *caller, struct tfs_process process)
{
    if (!caller->examined && caller->thread == process.id)
        caller->process = process;
}

enum tfs_fate tfs_caller_fate(struct tfs_caller *caller)
{
    examine(caller);
    return caller->fate;
}

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

static uint64_t signal_set(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line == NULL ? 0 : strtoull(line + strlen(label), NULL, 16);
}

bool tfs_caller_is_interrupted(const struct tfs_caller *caller)
{
    char text[PROC_TEXT_BYTES];
    if (!read_proc(caller->thread, "status", text))
        return false;
    uint64_t pending = signal_set(text, "\nSigPnd:") | signal_set(text, "\nShdPnd:");
    uint64_t fatal = (SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGQUIT)) &
                     ~signal_set(text, "\nSigCgt:");
    return (pending & ~signal_set(text, "\nSigBlk:") &
            (fatal | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGKILL))) != 0;
}

bool tfs_caller_descends_from(struct tfs_caller *caller, struct tfs_process ancestor)
{
    examine(caller);
    pid_t id = caller->parent;
    uint64_t fields[FIELD_COUNT];
    for (size_t i = 0; i < MAX_GENERATIONS && read_stat(id, fields); i++) {
        if (tfs_process_equal(ancestor, (struct tfs_process){id, fields[FIELD_START]}))
            return true;
        id = (pid_t)fields[FIELD_PARENT];
    }
    return false;
}

static bool is_terminal_of(int descriptor, uid_t user)
{
    struct statx about;
    /* Standard error may be a file of this mount, or of one that hangs: ask no filesystem. */
    if (statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_UID, &about))
        return false;
    bool terminal =
        about.stx_rdev_major == TTY_MAJOR || about.stx_rdev_major == UNIX98_PTY_SLAVE_MAJOR;
    return S_ISCHR(about.stx_mode) && terminal && about.stx_uid == user;
}

void tfs_caller_tell(const struct tfs_caller *caller, struct tfs_slice text)
{
    char path[PROC_PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/fd/2", caller->thread);
    /* Held by O_PATH, the file cannot be swapped for another between the check and the open. */
    int held = open(path, O_PATH | O_CLOEXEC);
    if (held < 0)
        return;
    snprintf(path, sizeof path, "/proc/self/fd/%d", held);
    int terminal = is_terminal_of(held, caller->user)
                       ? open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)
                       : -1;
    if (terminal >= 0) {
        (void)!write(terminal, text.data, text.size);
        close(terminal);
    }
    close(held);
}

/* Commits or reads one lineitem row at a time, from several processes, and times each.
 *
 *     small_operations WAY TARGET LINES.csv PROCESSES COUNT
 *
 * The processes take lines from one queue until COUNT are done, or until a SIGTERM. It prints
 * "ready" after the first, and at the end a line for each: when it began and ended, in seconds of
 * CLOCK_MONOTONIC. Opening the file or database, and preparing the statement, are not timed.
 */
#include "driver.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COLUMNS = 16,
    LINE_BYTES = 256,
};

struct line {
    char text[LINE_BYTES];
};

/* In memory that the processes share. */
struct run {
    pthread_barrier_t start;
    pthread_mutex_t database; /* quicker for SQLite than its own busy handler, which sleeps */
    atomic_size_t next;
    size_t count;
    struct {
        double began, ended;
    } times[];
};

struct worker {
    struct run *run;
    const char *target;
    int file;
    sqlite3 *database;
    sqlite3_stmt *statement;
};

static void open_file(struct worker *worker)
{
    worker->file = open(worker->target, O_WRONLY | O_APPEND);
    require(worker->file >= 0, worker->target);
}

static void write_line(const struct worker *worker, const char *line)
{
    require(write(worker->file, line, strlen(line)) == (ssize_t)strlen(line), "write");
}

static void commit_by_fsync(struct worker *worker, const char *line)
{
    write_line(worker, line);
    require(fsync(worker->file) == 0, "fsync");
}

static void commit_by_close(struct worker *worker, const char *line)
{
    open_file(worker);
    write_line(worker, line);
    require(close(worker->file) == 0, "close");
}

static void read_row(struct worker *worker, const char *line)
{
    char path[PATH_MAX];
    char text[4 * LINE_BYTES];
    int key_bytes = (int)(strchr(strchr(line, ',') + 1, ',') - line);
    snprintf(path, sizeof path, "%s/row/%.*s.csv", worker->target, key_bytes, line);
    int file = open(path, O_RDONLY);
    ssize_t size = read(file, text, sizeof text - 1);
    require(size > 0 && close(file) == 0, path);
    text[size] = '\0';
    const char *row = strchr(text, '\n');
    require(row != NULL && strcmp(row + 1, line) == 0, "the row differs");
}

static void require_sqlite(const struct worker *worker, bool done)
{
    require(done, done ? "" : sqlite3_errmsg(worker->database));
}

static void open_database(struct worker *worker)
{
    static const char settings[] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL";
    static const char upsert[] = "REPLACE INTO lineitem VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)";
    pthread_mutex_lock(&worker->run->database);
    int code = sqlite3_open(worker->target, &worker->database);
    if (code == SQLITE_OK)
        code = sqlite3_exec(worker->database, settings, NULL, NULL, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_prepare_v2(worker->database, upsert, -1, &worker->statement, NULL);
    pthread_mutex_unlock(&worker->run->database);
    require_sqlite(worker, code == SQLITE_OK);
}

/* Only the last field is ever quoted. */
static void commit_to_database(struct worker *worker, const char *line)
{
    for (int column = 1; column <= COLUMNS; column++) {
        line += *line == '"';
        size_t size = strcspn(line, column < COLUMNS ? "," : "\"\n");
        sqlite3_bind_text(worker->statement, column, line, (int)size, SQLITE_STATIC);
        line += size + 1;
    }
    pthread_mutex_lock(&worker->run->database);
    bool done = sqlite3_step(worker->statement) == SQLITE_DONE;
    sqlite3_reset(worker->statement);
    pthread_mutex_unlock(&worker->run->database);
    require_sqlite(worker, done);
}

static const struct way {
    const char *name;
    void (*prepare)(struct worker *worker);
    void (*perform)(struct worker *worker, const char *line);
} WAYS[] = {
    {"fsync", open_file, commit_by_fsync},
    {"close", NULL, commit_by_close},
    {"sqlite", open_database, commit_to_database},
    {"read", NULL, read_row},
    {0},
};

/* The lines come round again if there are too few. */
static void work(const struct way *way, struct worker worker, const struct line *lines,
                 size_t line_count)
{
    struct run *run = worker.run;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (way->prepare != NULL)
        way->prepare(&worker);
    pthread_barrier_wait(&run->start);
    double began = now();
    for (size_t i; (i = atomic_fetch_add(&run->next, 1)) < run->count;) {
        way->perform(&worker, lines[i % line_count].text);
        run->times[i].began = began;
        run->times[i].ended = began = now();
        if (i == 0)
            dprintf(STDOUT_FILENO, "ready\n");
    }
    _exit(0);
}

/* Those after the header. */
static struct line *read_lines(const char *path, size_t most, size_t *count)
{
    FILE *file = fopen(path, "r");
    struct line *lines = calloc(most, sizeof *lines);
    require(file != NULL && lines != NULL && fgets(lines->text, LINE_BYTES, file) != NULL, path);
    for (*count = 0; *count < most && fgets(lines[*count].text, LINE_BYTES, file) != NULL;)
        ++*count;
    require(fclose(file) == 0 && *count > 0, path);
    return lines;
}

static struct run *share_run(unsigned processes, size_t count)
{
    struct run *run = mmap(NULL, sizeof *run + count * sizeof *run->times, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(run != MAP_FAILED, "mmap");
    pthread_barrierattr_t barrier;
    pthread_barrierattr_init(&barrier);
    pthread_barrierattr_setpshared(&barrier, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&run->start, &barrier, processes);
    pthread_mutexattr_t mutex;
    pthread_mutexattr_init(&mutex);
    pthread_mutexattr_setpshared(&mutex, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&run->database, &mutex);
    run->count = count;
    return run;
}

static void await_workers(struct run *run, unsigned processes, const sigset_t *signals)
{
    while (processes > 0) {
        if (sigwaitinfo(signals, NULL) == SIGTERM)
            atomic_store(&run->next, run->count);
        for (int status; waitpid(-1, &status, WNOHANG) > 0; processes--)
            require(status == 0, "a process failed");
    }
}

int main(int argc, char **argv)
{
    const struct way *way = WAYS;
    while (argc == 6 && way->name != NULL && strcmp(way->name, argv[1]) != 0)
        way++;
    unsigned processes = argc == 6 ? (unsigned)strtoul(argv[4], NULL, 10) : 0;
    size_t count = argc == 6 ? strtoul(argv[5], NULL, 10) : 0;
    if (way->name == NULL || processes == 0 || count == 0) {
        fputs("usage: small_operations fsync|close|sqlite|read TARGET LINES.csv PROCESSES COUNT\n",
              stderr);
        return 2;
    }
    size_t line_count = 0;
    struct line *lines = read_lines(argv[3], count, &line_count);
    struct run *run = share_run(processes, count);

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (unsigned i = 0; i < processes; i++) {
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child == 0)
            work(way, (struct worker){.run = run, .target = argv[2]}, lines, line_count);
    }
    await_workers(run, processes, &signals);
    for (size_t i = 0; i < count && run->times[i].ended > 0; i++)
        printf("%.7f %.7f\n", run->times[i].began, run->times[i].ended);
    free(lines);
    return fclose(stdout) == 0 ? 0 : 1;
}

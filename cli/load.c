#include "cli/load.h"

#include "cli/load_table.h"
#include "cli/progress.h"
#include "column/text/quoting.h"
#include "format/syntax.h"
#include "fs/mount.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE_BYTES TFS_MIB

static const struct mode {
    const char *target;
    int flags;
    const char *verb;
} modes[] = {
    [TFS_LOAD_INSERT] = {"insert.csv", O_APPEND, "inserted"},
    [TFS_LOAD_UPSERT] = {"upsert.csv", O_APPEND, "upserted"},
    [TFS_LOAD_REPLACE] = {"rows.csv", O_TRUNC, "replaced all with"},
};

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t caught_signal;

struct load {
    const char *directory;
    int target;
    char *piece;
    struct tfs_progress_line progress;
};

static void catch_signal(int number)
{
    caught_signal = number;
}

/* So that the terminal and a new table are tidied up. With no SA_RESTART, a read of a pipe ends. */
static void catch_signals(void)
{
    for (size_t i = 0; i < TFS_COUNT(ending_signals); i++) {
        struct sigaction before;
        sigaction(ending_signals[i], NULL, &before);
        if (before.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &(struct sigaction){.sa_handler = catch_signal}, NULL);
    }
}

static bool is_standard_input(const char *file)
{
    return strcmp(file, "-") == 0;
}

static const char *name_of(const char *file)
{
    return is_standard_input(file) ? "standard input" : file;
}

static int unreadable(const char *file, int code, struct tfs_error *error)
{
    return tfs_fail(error, code, "%s: %s; nothing was written", name_of(file), strerror(code));
}

/* Finds a wrong name before the work, and opens nothing, as a file may be a pipe. */
static int measure(char *const *files, size_t count, uint64_t *total_bytes, struct tfs_error *error)
{
    bool known = true;
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (is_standard_input(files[i])
                ? fstat(STDIN_FILENO, &status) != 0
                : stat(files[i], &status) != 0 || access(files[i], R_OK) != 0)
            return unreadable(files[i], errno, error);
        if (S_ISDIR(status.st_mode))
            return unreadable(files[i], EISDIR, error);
        known &= S_ISREG(status.st_mode);
        *total_bytes += (uint64_t)status.st_size;
    }
    *total_bytes = known ? *total_bytes : 0;
    return 0;
}

static struct tfs_batch_report ask(struct load *load)
{
    struct tfs_batch_report report = {0};
    if (ioctl(load->target, TFS_IOCTL_REPORT, &report) == 0) {
        load->progress.rows = report.rows;
        load->progress.skipped = report.skipped;
    }
    return report;
}

/* For a call on the target that has just failed. */
static int refused(struct load *load, struct tfs_error *error)
{
    int code = errno;
    struct tfs_batch_report report = ask(load);
    if (report.message[0] == '\0')
        return tfs_fail(error, code, "%s: %s", load->directory, strerror(code));
    for (size_t i = 0; i < sizeof report.message && report.message[i] != '\0'; i++) {
        if (iscntrl((unsigned char)report.message[i]))
            report.message[i] = '?';
    }
    return tfs_fail(error, code, "%.*s", (int)sizeof report.message, report.message);
}

static int begin_file(struct load *load, const char *file, struct tfs_slice start,
                      struct tfs_error *error)
{
    size_t first = tfs_starts_with_bom(start) ? TFS_BOM_BYTES : 0;
    bool object = start.size > first && start.data[first] == '{';
    enum tfs_syntax syntax = object ? TFS_SYNTAX_JSONL : TFS_SYNTAX_CSV;
    tfs_syntax_of_name(file, &syntax);
    struct tfs_next_file next = {.syntax = syntax};
    const char *name = name_of(file);
    size_t excess = strlen(name) >= sizeof next.name ? strlen(name) + 1 - sizeof next.name : 0;
    snprintf(next.name, sizeof next.name, "%s", name + excess);
    return ioctl(load->target, TFS_IOCTL_NEXT_FILE, &next) == 0 ? 0 : refused(load, error);
}

static int send_piece(struct load *load, struct tfs_slice piece, struct tfs_error *error)
{
    for (size_t done = 0; done < piece.size;) {
        ssize_t size = write(load->target, piece.data + done, piece.size - done);
        if (size < 0)
            return caught_signal != 0 ? tfs_fail(error, EINTR, "interrupted")
                                      : refused(load, error);
        done += (size_t)size;
    }
    load->progress.bytes += piece.size;
    if (tfs_progress_line_is_due(&load->progress)) {
        ask(load);
        tfs_progress_line_show(&load->progress, false);
    }
    return 0;
}

static int copy(struct load *load, const char *file, int source, struct tfs_error *error)
{
    for (bool first = true; caught_signal == 0; first = false) {
        ssize_t size = read(source, load->piece, PIECE_BYTES);
        if (size <= 0)
            return size == 0 ? 0 : unreadable(file, errno, error);
        struct tfs_slice piece = {load->piece, (size_t)size};
        if (first)
            TFS_TRY(begin_file(load, file, piece, error));
        TFS_TRY(send_piece(load, piece, error));
    }
    return 0;
}

static int send_file(struct load *load, const char *file, struct tfs_error *error)
{
    if (is_standard_input(file))
        return copy(load, file, STDIN_FILENO, error);
    int source = open(file, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return unreadable(file, errno, error);
    int code = copy(load, file, source, error);
    close(source);
    return code;
}

/* After a failure the target stays open: the mount drops the batch of a writer that ends badly,
 * whereas a close would commit it. */
static int send_batch(struct load *load, char *const *files, size_t count, const struct mode *mode,
                      struct tfs_error *error)
{
    struct tfs_path path;
    TFS_TRY(tfs_path_format(&path, error, "%s/%s", load->directory, mode->target));
    load->target = open(path.text, O_WRONLY | O_CLOEXEC | mode->flags);
    if (load->target < 0 && errno == ENOENT)
        return tfs_fail(error, ENOENT, "%s is not a table that can be written", load->directory);
    if (load->target < 0)
        return tfs_fail(error, errno, "%s: %s", load->directory, strerror(errno));
    for (size_t i = 0; i < count && caught_signal == 0; i++)
        TFS_TRY(send_file(load, files[i], error));
    if (caught_signal != 0)
        return tfs_fail(error, EINTR, "interrupted");
    if (load->progress.bytes == 0)
        return tfs_fail(error, EINVAL, "the input is empty; nothing was written");
    ask(load);
    tfs_progress_line_show(&load->progress, true);
    if (fsync(load->target) != 0) {
        if (errno != ETIMEDOUT || caught_signal == 0)
            return refused(load, error);
        return tfs_fail(error, ETIMEDOUT,
                        "interrupted while committing; %s/errors will say how the batch ended",
                        load->directory);
    }
    ask(load);
    close(load->target);
    return 0;
}

int tfs_command_load(char *const *files, size_t file_count, const char *table_directory,
                     enum tfs_load_mode mode, struct tfs_error *error)
{
    struct load load = {.directory = table_directory};
    struct tfs_path made = {""};
    TFS_TRY(measure(files, file_count, &load.progress.total_bytes, error));
    catch_signals();
    TFS_TRY(tfs_load_table_prepare(table_directory, &made, error));
    tfs_progress_line_begin(&load.progress);
    load.piece = malloc(PIECE_BYTES);
    int code = load.piece == NULL ? tfs_no_memory(error)
                                  : send_batch(&load, files, file_count, &modes[mode], error);
    free(load.piece);
    tfs_progress_line_clear(&load.progress);
    if (code == 0) {
        tfs_progress_line_summarise(&load.progress, modes[mode].verb, file_count, table_directory);
        return 0;
    }
    if (made.text[0] != '\0' && code != ETIMEDOUT)
        rmdir(made.text);
    if (caught_signal != 0 && code != ETIMEDOUT) {
        fputs("tabletfs: interrupted; nothing was written\n", stderr);
        signal(caught_signal, SIG_DFL);
        raise(caught_signal);
    }
    return code;
}

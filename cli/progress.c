#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define REDRAW_US (100 * TFS_MILLISECOND_US)
#define CLEAR_LINE "\r\033[K"
enum {
    BAR_COLUMNS = 20,
    USUAL_COLUMNS = 80,
    LINE_BYTES = 160
};

struct number_text {
    char text[32];
};

/* 3,000,000 */
static struct number_text grouped(uint64_t number)
{
    struct number_text out = {0};
    char digits[sizeof out.text];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    for (int i = 0, at = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            out.text[at++] = ',';
        out.text[at++] = digits[i];
    }
    return out;
}

static int64_t now_us(struct tfs_progress_line *progress)
{
    return progress->env.monotonic_us(&progress->env);
}

static double seconds_so_far(struct tfs_progress_line *progress)
{
    return (double)(now_us(progress) - progress->began_us + 1) / (double)TFS_SECOND_US;
}

void tfs_progress_line_begin(struct tfs_progress_line *progress)
{
    progress->env = tfs_env_system();
    progress->on_terminal = isatty(STDERR_FILENO);
    progress->began_us = now_us(progress);
}

bool tfs_progress_line_is_due(struct tfs_progress_line *progress)
{
    return progress->on_terminal && now_us(progress) - progress->shown_us >= REDRAW_US;
}

void tfs_progress_line_show(struct tfs_progress_line *progress, bool committing)
{
    if (!progress->on_terminal)
        return;
    double seconds = seconds_so_far(progress);
    char bar[LINE_BYTES] = "";
    char left[LINE_BYTES] = "";
    if (progress->total_bytes > 0 && progress->bytes > 0) {
        double done = TFS_MIN((double)progress->bytes / (double)progress->total_bytes, 1);
        uint64_t to_go = (uint64_t)(seconds * (1 - done) / done + 0.5);
        snprintf(bar, sizeof bar, "[%-*.*s] %3d%%  ", BAR_COLUMNS, (int)(done * BAR_COLUMNS),
                 "####################", (int)(done * 100));
        snprintf(left, sizeof left, "  %" PRIu64 ":%02" PRIu64 " left", to_go / 60, to_go % 60);
    }
    char line[3 * LINE_BYTES];
    snprintf(line, sizeof line, "%s%s rows  %s rows/s%s", bar, grouped(progress->rows).text,
             grouped((uint64_t)((double)progress->rows / seconds)).text,
             committing ? "  committing" : left);
    /* A line that wrapped could not be drawn over. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, CLEAR_LINE "%.*s", (window.ws_col > 0 ? window.ws_col : USUAL_COLUMNS) - 1,
            line);
    progress->shown_us = now_us(progress);
}

void tfs_progress_line_clear(struct tfs_progress_line *progress)
{
    if (progress->shown_us != 0)
        fputs(CLEAR_LINE, stderr);
    progress->shown_us = 0;
}

void tfs_progress_line_summarise(struct tfs_progress_line *progress, const char *verb,
                                 size_t file_count, const char *table)
{
    double seconds = seconds_so_far(progress);
    printf("%s: %s %s row%s from %zu file%s in %.2f s (%s rows/s)", table, verb,
           grouped(progress->rows).text, progress->rows == 1 ? "" : "s", file_count,
           file_count == 1 ? "" : "s", seconds,
           grouped((uint64_t)((double)progress->rows / seconds)).text);
    if (progress->skipped > 0)
        printf("; skipped %s line%s, as its errors file tells", grouped(progress->skipped).text,
               progress->skipped == 1 ? "" : "s");
    putchar('\n');
}

#include "cli/status.h"

#include "cli/mountpoint.h"
#include "fs/mount.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BOLD "\033[1m"
#define RED "\033[1;31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define PLAIN "\033[0m"

/* Each line begins with its state. */
static const struct style {
    const char *start;
    const char *colour;
    bool whole_line;
} styles[] = {
    {TFS_STATUS_WELL, GREEN, true}, {"PROBLEM:", RED, true},  {"STATE ", BOLD, true},
    {"ok ", GREEN, false},          {"up ", GREEN, false},    {"degraded ", YELLOW, false},
    {"full ", YELLOW, false},       {"damaged ", RED, false}, {"unavailable ", RED, false},
    {"down ", RED, false},
};

static bool wants_colour(void)
{
    const char *refused = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && (refused == NULL || refused[0] == '\0') &&
           (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

static void print_line(const char *line, bool colour)
{
    for (const struct style *style = styles; colour && style < styles + TFS_COUNT(styles);
         style++) {
        if (tfs_string_begins(line, style->start)) {
            int size = (int)strcspn(line, style->whole_line ? "\n" : " ");
            printf("%s%.*s" PLAIN "%s", style->colour, size, line, line + size);
            return;
        }
    }
    fputs(line, stdout);
}

static int print_status(FILE *status, const char *path, struct tfs_error *error)
{
    bool colour = wants_colour();
    bool well = false;
    char *line = NULL;
    size_t capacity = 0;
    for (bool first = true; getline(&line, &capacity, status) > 0; first = false) {
        well |= first && tfs_string_begins(line, TFS_STATUS_WELL);
        print_line(line, colour);
    }
    free(line);
    if (ferror(status))
        return tfs_fail(error, errno, "%s: %s", path, strerror(errno));
    if (fflush(stdout) != 0)
        return tfs_fail(error, errno, "standard output: %s", strerror(errno));
    return well ? 0 : tfs_fail(error, EIO, "the cluster needs attention");
}

int tfs_command_status(const char *mountpoint, struct tfs_error *error)
{
    struct tfs_path root, path;
    TFS_TRY(tfs_mountpoint_find(mountpoint, &root, error));
    TFS_TRY(tfs_path_format(&path, error, "%s/" TFS_STATUS_PATH, root.text));
    FILE *status = fopen(path.text, "re");
    if (status == NULL)
        return tfs_fail(error, errno, "%s: %s", path.text, strerror(errno));
    int code = print_status(status, path.text, error);
    fclose(status);
    return code;
}

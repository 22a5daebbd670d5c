#include "mountopts/options.h"

#include "base/units.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    HELP_COLUMN = 22,
    MAX_IDLE_THREADS = 100000 /* libfuse's */
};

struct option {
    const char *name;
    const char *placeholder; /* for its value, or NULL if it takes none */
    int (*apply)(struct tfs_options *options, const struct option *option, const char *value,
                 struct tfs_error *error);
    const char *help; /* NULL to share the line of the option before */
    const char *preset;
    const char *least; /* of a size */
    size_t offset;     /* where a size, a duration or a text is stored */
};

static int set_size(struct tfs_options *options, const struct option *option, const char *value,
                    struct tfs_error *error)
{
    uint64_t bytes = 0;
    uint64_t least = 0;
    if (!tfs_size_parse(tfs_slice_of(value), &bytes))
        return tfs_fail(error, EINVAL, "\"%s\" is not a size such as %s", value, option->preset);
    if (tfs_size_parse(tfs_slice_of(option->least), &least) && bytes < least)
        return tfs_fail(error, EINVAL, "%s is too small; the least is %s", value, option->least);
    memcpy((char *)options + option->offset, &bytes, sizeof bytes);
    return 0;
}

/* A rowset is made whole in memory whatever the budget, so a lower one would not be kept. Tests ask
 * for it all the same, to reach with little data what happens when memory is short. */
static int set_memory(struct tfs_options *options, const struct option *option, const char *value,
                      struct tfs_error *error)
{
    struct option lenient = *option;
    lenient.least = "32M";
    return set_size(options, getenv("TABLETFS_SMALL_MEMORY") != NULL ? &lenient : option, value,
                    error);
}

static int set_duration(struct tfs_options *options, const struct option *option, const char *value,
                        struct tfs_error *error)
{
    int64_t duration_us = 0;
    if (!tfs_duration_parse(tfs_slice_of(value), &duration_us) || duration_us == 0)
        return tfs_fail(error, EINVAL, "\"%s\" is not a duration such as %s", value,
                        option->preset);
    memcpy((char *)options + option->offset, &duration_us, sizeof duration_us);
    return 0;
}

static int set_reads(struct tfs_options *options, const struct option *option, const char *value,
                     struct tfs_error *error)
{
    (void)option;
    options->follower_reads = strcmp(value, "follower") == 0;
    if (!options->follower_reads && strcmp(value, "leader") != 0)
        return tfs_fail(error, EINVAL, "\"%s\" is neither leader nor follower", value);
    return 0;
}

static int set_text(struct tfs_options *options, const struct option *option, const char *value,
                    struct tfs_error *error)
{
    char **text = (char **)((char *)options + option->offset);
    free(*text);
    *text = strdup(value);
    return *text != NULL ? 0 : tfs_no_memory(error);
}

static int set_insecure(struct tfs_options *options, const struct option *option, const char *value,
                        struct tfs_error *error)
{
    (void)option, (void)value, (void)error;
    options->insecure = true;
    return 0;
}

static int pass_to_fuse(struct tfs_options *options, const struct option *option, const char *value,
                        struct tfs_error *error)
{
    struct tfs_buffer *out = &options->fuse;
    tfs_buffer_printf(out, "%s%s%s", out->size > 0 ? "," : "", option->name,
                      value != NULL ? "=" : "");
    for (; value != NULL && *value != '\0'; value++)
        tfs_buffer_printf(out, *value == ',' || *value == '\\' ? "\\%c" : "%c", *value);
    return tfs_buffer_check(out, error);
}

static int allow_other(struct tfs_options *options, const struct option *option, const char *value,
                       struct tfs_error *error)
{
    options->allow_other = true;
    return pass_to_fuse(options, option, value, error);
}

static int set_max_read(struct tfs_options *options, const struct option *option, const char *value,
                        struct tfs_error *error)
{
    uint64_t bytes = 0;
    char number[24];
    if (!tfs_size_parse(tfs_slice_of(value), &bytes) || bytes == 0 || bytes > UINT32_MAX)
        return tfs_fail(error, EINVAL, "\"%s\" is not a size such as 128K", value);
    options->max_read_bytes = (uint32_t)bytes;
    snprintf(number, sizeof number, "%u", (unsigned)bytes);
    return pass_to_fuse(options, option, number, error);
}

static int set_idle_threads(struct tfs_options *options, const struct option *option,
                            const char *value, struct tfs_error *error)
{
    (void)option;
    size_t digits = strspn(value, "0123456789");
    unsigned long count = strtoul(value, NULL, 10);
    if (value[digits] != '\0' || count == 0 || count > MAX_IDLE_THREADS)
        return tfs_fail(error, EINVAL, "\"%s\" is not a number from 1 to %d", value,
                        MAX_IDLE_THREADS);
    options->idle_threads = (unsigned)count;
    return 0;
}

static int check_subtype(struct tfs_options *options, const struct option *option,
                         const char *value, struct tfs_error *error)
{
    (void)options;
    if (strcmp(value, option->preset) == 0)
        return 0;
    return tfs_fail(error, EINVAL, "it can only be %s, by which unmount and status know a mount",
                    option->preset);
}

#define STORED_IN(member) .offset = offsetof(struct tfs_options, member)

/* clang-format off */
static const struct option table[] = {
    {"memory", "SIZE", set_memory, "the whole process's budget",
     "512M", "192M", STORED_IN(memory_bytes)},
    {"flush_size", "SIZE", set_size, "the MemRowSet size that starts a flush",
     "32M", "1K", STORED_IN(flush_bytes)},
    {"split_size", "SIZE", set_size, "tablet size that starts a split",
     "1G", "1K", STORED_IN(split_bytes)},
    {"reads", "WHICH", set_reads, "leader, or follower for snapshots that may lag", .preset = "leader"},
    {"timeout", "TIME", set_duration, "how long to wait for a majority",
     "30s", STORED_IN(timeout_us)},
    {"dead_after", "TIME", set_duration, "when a silent server's replicas are rebuilt",
     "5m", STORED_IN(dead_after_us)},
    {"scrub_every", "TIME", set_duration, "how often all stored data is read and verified",
     "1d", STORED_IN(scrub_every_us)},
    {"key_file", "FILE", set_text, "the cluster's shared secret, which turns on TLS",
     STORED_IN(key_path)},
    {"insecure", NULL, set_insecure, .help = "listen beyond loopback with no key"},
    {"log", "FILE", set_text, "log here, not to syslog (or with -f, standard error)",
     STORED_IN(log_path)},
    {"metrics", "HOST:PORT", set_text, "for serve: answer /metrics and /health over HTTP",
     STORED_IN(metrics_address)},
    {"ro", NULL, pass_to_fuse, .help = "refuse every change, or allow them"},
    {"rw", .apply = pass_to_fuse},
    {"allow_other", NULL, allow_other, .help = "let other users in, as each table's mode allows"},
    {"allow_root", NULL, pass_to_fuse, .help = "let root in"},
    {"auto_unmount", NULL, pass_to_fuse, .help = "unmount if the process dies"},
    {"default_permissions", NULL, pass_to_fuse, .help = "have the kernel check modes too"},
    {"fsname", "NAME", pass_to_fuse, .help = "the source that the mount table shows"},
    {"subtype", "NAME", check_subtype, "the type that it shows, which cannot change",
     .preset = "tabletfs"},
    {"user", "NAME", pass_to_fuse, .help = "who mounted it, as mount(8) says for an fstab line"},
    {"max_idle_threads", "N", set_idle_threads, "the threads kept for FUSE's requests",
     .preset = "16"},
    {"max_read", "SIZE", set_max_read, .help = "the largest read that the kernel asks for"},
    {"context", "LABEL", pass_to_fuse, .help = "the SELinux label of every file"},
    {"fscontext", "LABEL", pass_to_fuse, .help = "the SELinux label of the filesystem"},
    {"defcontext", "LABEL", pass_to_fuse, .help = "the SELinux label of files that have none"},
    {"rootcontext", "LABEL", pass_to_fuse, .help = "the SELinux label of the root"},
    {"debug", NULL, pass_to_fuse, .help = "with -f, print each FUSE request"},
    {"dev", NULL, pass_to_fuse, .help = "as for mount(8)"},
    {"nodev", .apply = pass_to_fuse},
    {"suid", .apply = pass_to_fuse},
    {"nosuid", .apply = pass_to_fuse},
    {"exec", .apply = pass_to_fuse},
    {"noexec", .apply = pass_to_fuse},
    {"atime", .apply = pass_to_fuse},
    {"noatime", .apply = pass_to_fuse},
    {"async", .apply = pass_to_fuse},
    {"sync", .apply = pass_to_fuse},
    {"dirsync", .apply = pass_to_fuse},
};

/* The rest of libfuse's own, each with the reason that it is refused. */
static const char *const declined[][2] = {
    {"blkdev", "the source is a directory or a cluster, never a block device"},
    {"blksize", "it is for block devices, and the source is never one"},
    {"max_threads", "a write may wait for another's close, so each caller needs a thread"},
    {"clone_fd", "an interrupted call is answered on the mount's one descriptor"},
};
/* clang-format on */

static const struct option *const table_end = table + TFS_COUNT(table);

void tfs_options_init(struct tfs_options *options)
{
    struct tfs_error error;
    *options = (struct tfs_options){0};
    for (const struct option *option = table; option < table_end; option++) {
        int code =
            option->preset == NULL ? 0 : option->apply(options, option, option->preset, &error);
        assert(code == 0);
        (void)code;
    }
}

void tfs_options_destroy(struct tfs_options *options)
{
    free(options->key_path);
    free(options->log_path);
    free(options->metrics_address);
    tfs_buffer_destroy(&options->fuse);
}

int tfs_options_set(struct tfs_options *options, const char *name, const char *value,
                    struct tfs_error *error)
{
    const struct option *option = table;
    while (option < table_end && strcmp(option->name, name) != 0)
        option++;
    for (size_t i = 0; i < TFS_COUNT(declined); i++) {
        if (strcmp(declined[i][0], name) == 0)
            return tfs_fail(error, EINVAL, "option %s does not apply: %s; leave it out", name,
                            declined[i][1]);
    }
    if (option == table_end)
        return tfs_fail(error, EINVAL, "unknown option \"%s\"; mount --help lists them", name);
    if (option->placeholder == NULL && value != NULL)
        return tfs_fail(error, EINVAL, "option %s takes no value", name);
    if (option->placeholder != NULL && (value == NULL || value[0] == '\0'))
        return tfs_fail(error, EINVAL, "option %s needs a value: %s=%s", name, name,
                        option->placeholder);
    return option->apply(options, option, value, error) == 0
               ? 0
               : tfs_context(error, "option %s", name);
}

int tfs_options_parse(struct tfs_options *options, const char *list, struct tfs_error *error)
{
    char *text = malloc(strlen(list) + 1);
    int code = text == NULL ? tfs_no_memory(error) : 0;
    while (code == 0 && *list != '\0') {
        size_t size = 0;
        for (; *list != '\0' && *list != ','; list++) {
            list += list[0] == '\\' && list[1] != '\0';
            text[size++] = *list;
        }
        text[size] = '\0';
        list += *list == ',';
        char *value = text;
        const char *name = strsep(&value, "=");
        code = size == 0 ? 0 : tfs_options_set(options, name, value, error);
    }
    free(text);
    return code;
}

void tfs_options_help(struct tfs_buffer *out)
{
    for (const struct option *option = table; option < table_end;) {
        const struct option *first = option;
        size_t start = out->size;
        do {
            tfs_buffer_printf(out, "%s%s", option == first ? "  " : ", ", option->name);
            if (option->placeholder != NULL)
                tfs_buffer_printf(out, "=%s", option->placeholder);
        } while (++option < table_end && option->help == NULL);
        int width = (int)(out->size - start);
        if (width > HELP_COLUMN) {
            tfs_buffer_printf(out, "\n");
            width = 0;
        }
        tfs_buffer_printf(out, "%*s %s", HELP_COLUMN - width, "", first->help);
        if (first->preset != NULL)
            tfs_buffer_printf(out, " (default %s)", first->preset);
        tfs_buffer_printf(out, "\n");
    }
}

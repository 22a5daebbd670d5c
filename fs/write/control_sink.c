/* A table's ctl: one command a line, each run inside the write that completes it. */
#include "fs/write/sink.h"

#include <ctype.h>

enum {
    MAX_COMMAND_BYTES = 64
};

static const struct command {
    const char *name;
    enum tfs_upkeep upkeep;
} commands[] = {
    {"flush", TFS_UPKEEP_FLUSH},
    {"compact", TFS_UPKEEP_COMPACT},
};

struct control_sink {
    struct tfs_sink sink;
    char line[MAX_COMMAND_BYTES];
    size_t size;
};

static struct control_sink *control_of(struct tfs_sink *sink)
{
    return TFS_CONTAINER(sink, struct control_sink, sink);
}

static int run(const struct tfs_sink *sink, const struct command *command, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_get(sink->fs->client, sink->table_id, &table, error));
    int code = tfs_client_upkeep(sink->fs->client, table, command->upkeep, error);
    tfs_table_release(table);
    return code == 0 ? 0 : tfs_context(error, "ctl: %s", command->name);
}

/* Runs the line so far if it is a command. Unless `ended`, the start of one may wait for more. */
static int take_line(struct control_sink *control, bool ended, struct tfs_error *error)
{
    struct tfs_slice line = {control->line, control->size};
    while (line.size > 0 && isspace((unsigned char)line.data[line.size - 1]))
        line.size--;
    if (line.size == 0)
        return 0;
    for (const struct command *command = commands; command < commands + TFS_COUNT(commands);
         command++) {
        struct tfs_slice name = tfs_slice_of(command->name);
        if (tfs_slice_equal(line, name)) {
            control->size = 0;
            return run(&control->sink, command, error);
        }
        if (!ended && line.size < name.size && memcmp(line.data, name.data, line.size) == 0)
            return 0;
    }
    return tfs_fail(error, EINVAL, "ctl: \"%.*s\" is not a command; write flush or compact",
                    (int)line.size, line.data);
}

static int write_lines(struct tfs_sink *sink, struct tfs_slice bytes, struct tfs_error *error)
{
    struct control_sink *control = control_of(sink);
    for (size_t i = 0; i < bytes.size; i++) {
        if (control->size > 0 || !isspace((unsigned char)bytes.data[i]))
            control->line[control->size++] = bytes.data[i];
        if (bytes.data[i] == '\n' || control->size == MAX_COMMAND_BYTES)
            TFS_TRY(take_line(control, true, error));
    }
    return take_line(control, false, error);
}

static void discard(struct tfs_sink *sink)
{
    control_of(sink)->size = 0;
}

static int commit(struct tfs_sink *sink, struct tfs_caller *caller, struct tfs_error *error)
{
    (void)caller;
    int code = take_line(control_of(sink), true, error);
    discard(sink);
    return code;
}

const struct tfs_sink_type tfs_control_sink = {
    .bytes = sizeof(struct control_sink),
    NULL,
    write_lines,
    commit,
    discard,
    discard,
    NULL,
};

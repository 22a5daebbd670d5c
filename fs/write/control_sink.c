/* A table's ctl, and the cluster's: one command a line, each run inside the write that completes
 * it. */
#include "fs/write/sink.h"

#include <ctype.h>

enum {
    MAX_COMMAND_BYTES = TFS_ADDRESS_BYTES
};

struct command {
    const char *name;
    enum tfs_upkeep upkeep;
    enum tfs_order order;
    bool takes_address;
};

struct menu {
    const struct command *commands; /* up to one with no name */
    const char *advice;
};

static const struct menu table_menu = {
    (const struct command[]){
        {"flush", .upkeep = TFS_UPKEEP_FLUSH},
        {"compact", .upkeep = TFS_UPKEEP_COMPACT},
        {"split", .upkeep = TFS_UPKEEP_SPLIT},
        {"scrub", .upkeep = TFS_UPKEEP_SCRUB},
        {0},
    },
    "flush, compact, split or scrub",
};

static const struct menu cluster_menu = {
    (const struct command[]){
        {"balance", .order = TFS_ORDER_BALANCE},
        {"drain", .order = TFS_ORDER_DRAIN, true},
        {"add-master", .order = TFS_ORDER_ADD_MASTER, true},
        {"remove-master", .order = TFS_ORDER_REMOVE_MASTER, true},
        {0},
    },
    "balance, drain ADDRESS, add-master ADDRESS or remove-master ADDRESS",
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

static int run(const struct tfs_sink *sink, const struct command *command, struct tfs_slice address,
               struct tfs_error *error)
{
    if (command->order != 0)
        return tfs_client_order(sink->fs->client, command->order, address, error);
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_get(sink->fs->client, sink->table_id, &table, error));
    int code = tfs_client_upkeep(sink->fs->client, table, command->upkeep, error);
    tfs_table_release(table);
    return code;
}

static size_t count_while(struct tfs_slice text, size_t from, bool spaces)
{
    while (from < text.size && (isspace((unsigned char)text.data[from]) != 0) == spaces)
        from++;
    return from;
}

/* Runs the line so far if it is a command. Unless `ended`, the start of one may wait for more. */
static int take_line(struct control_sink *control, bool ended, struct tfs_error *error)
{
    struct tfs_slice line = {control->line, control->size};
    while (line.size > 0 && isspace((unsigned char)line.data[line.size - 1]))
        line.size--;
    if (line.size == 0)
        return 0;
    struct tfs_slice word = {line.data, count_while(line, 0, false)};
    size_t gap_end = count_while(line, word.size, true);
    struct tfs_slice address = {line.data + gap_end, line.size - gap_end};
    const struct menu *menu = control->sink.table_id == 0 ? &cluster_menu : &table_menu;
    for (const struct command *command = menu->commands; command->name != NULL; command++) {
        struct tfs_slice name = tfs_slice_of(command->name);
        bool named = tfs_slice_equal(word, name);
        bool begun = line.size < name.size && memcmp(line.data, name.data, line.size) == 0;
        if (!ended && (begun || (named && command->takes_address)))
            return 0;
        if (named && command->takes_address == (address.size > 0)) {
            control->size = 0;
            return run(&control->sink, command, address, error) == 0
                       ? 0
                       : tfs_context(error, "ctl: %.*s", (int)line.size, line.data);
        }
    }
    return tfs_fail(error, EINVAL, "ctl: \"%.*s\" is not a command; write %s", (int)line.size,
                    line.data, menu->advice);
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

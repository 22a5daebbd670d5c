/* A whole file into a table of a real node, so with its header, its separator and its types to be
 * worked out. It must be taken whole, or be refused as bad input and leave nothing.
 *
 *     input  table_and_syntax:u8  write_bytes:u8  the argument of with/  NUL  text
 */
#include "fs/write/loader.h"
#include "cluster/node/node.h"
#include "support/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

/* It lasts as long as the process. scripts/fuzz removes its directory. */
static struct tfs_client *open_client(void)
{
    static struct tfs_env env;
    static struct tfs_runtime *runtime;
    static struct tfs_node *node;
    static struct tfs_client *client;
    static char directory[256];
    if (client != NULL)
        return client;
    struct tfs_error error;
    const char *parent = getenv("TMPDIR");
    snprintf(directory, sizeof directory, "%s/node-XXXXXX", parent != NULL ? parent : P_tmpdir);
    EXPECT(mkdtemp(directory) != NULL);
    env = tfs_env_system();
    struct tfs_runtime_options shared = {&env, 256 * TFS_MIB, .scratch_directory = directory};
    struct tfs_node_options options = {.directory = directory, .flush_bytes = 32 * TFS_MIB};
    MUST(tfs_runtime_create(&shared, &runtime, &error));
    MUST(tfs_node_open(runtime, &options, &node, &error));
    MUST(tfs_client_create(node, &client, &error));
    return client;
}

static const struct tfs_table *make_table(struct tfs_client *client, const char *statement)
{
    struct tfs_error error;
    const struct tfs_table *table;
    MUST(tfs_client_make(client, "t", (struct tfs_ownership){.mode = 0755}, &table, &error));
    if (statement == NULL)
        return table;
    const struct tfs_schema *schema = fuzz_schema(statement);
    MUST(tfs_client_alter(client, table, schema, false, &error));
    tfs_schema_release(schema);
    tfs_table_release(table);
    MUST(tfs_client_find(client, "t", &table, &error));
    return table;
}

static int load(struct tfs_loader *loader, struct tfs_cursor *text, size_t write_bytes,
                struct tfs_error *error)
{
    while (text->left > 0)
        tfs_loader_write(loader, tfs_cursor_bytes(text, TFS_MIN(write_bytes, text->left)), error);
    uint64_t version;
    return tfs_loader_commit(loader, &version, error);
}

void fuzz(struct tfs_cursor *input)
{
    static const char *const statements[] = {NULL, FUZZ_TABLE, FUZZ_WIDE_TABLE};
    struct tfs_error error;
    unsigned choice = tfs_cursor_u8(input);
    size_t write_bytes = (size_t)16 * (1 + tfs_cursor_u8(input));
    struct tfs_with with = {0};
    const char *argument = input->next;
    if (input->left == 0 || memchr(argument, 0, input->left) == NULL ||
        (argument[0] != 0 && tfs_with_parse(&with, argument, &error) != 0))
        return;
    tfs_cursor_bytes(input, strlen(argument) + 1);

    struct tfs_client *client = open_client();
    const char *statement = statements[choice / 3 % TFS_COUNT(statements)];
    const struct tfs_table *table = make_table(client, statement);
    struct tfs_loader *loader;
    struct tfs_loader_options options = {TFS_INSERT, choice % 3, .with = &with};
    MUST(tfs_loader_create(client, table, options, &loader, &error));
    int code = load(loader, input, write_bytes, &error);
    if (code != 0 && code != EINVAL && code != EEXIST && code != EFBIG)
        fuzz_fail(__FILE__, __LINE__, error.message);
    uint64_t taken = code == 0 ? tfs_loader_tally(loader).rows : 0;
    tfs_loader_destroy(loader);

    const struct tfs_table *after;
    struct tfs_table_stat stat = {0};
    MUST(tfs_client_find(client, "t", &after, &error));
    EXPECT(code == 0 || (after->schema == NULL) == (table->schema == NULL));
    MUST(tfs_client_stat(client, after, &stat, &error));
    /* A cell may overwrite another. */
    EXPECT(statement == statements[2] ? stat.rows == 0 || code == 0 : stat.rows == taken);
    MUST(tfs_client_drop(client, after, true, &error));
    tfs_table_release(after);
    tfs_table_release(table);
}

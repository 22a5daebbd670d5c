#include "unit/fs/support/reading.h"

#include "base/file.h"
#include "format/sql/sql.h"
#include "fs/write/loader.h"

#define PIECE_BYTES (128 * TFS_KIB)

static void define_table(struct reading *reading, const char *statement)
{
    struct tfs_error error;
    const struct tfs_schema *schema;
    bool incomplete;
    OK(tfs_sql_parse(tfs_slice_of(statement), &schema, &incomplete, &error));
    OK(tfs_client_alter(reading->client, reading->table, schema, false, &error));
    tfs_schema_release(schema);
    tfs_table_release(reading->table);
    OK(tfs_client_find(reading->client, "t", &reading->table, &error));
}

struct reading reading_start(const char *statement, size_t memory_bytes, size_t threads)
{
    struct tfs_error error;
    struct reading reading = {.world = unit_world_create(memory_bytes, threads)};
    struct tfs_node_options options = {reading.world->directory, .flush_bytes = 32 * TFS_MIB};
    OK(tfs_node_open(reading.world->runtime, &options, &reading.node, &error));
    OK(tfs_client_create(reading.node, &reading.client, &error));
    struct tfs_ownership ownership = {.mode = 0755};
    OK(tfs_client_make(reading.client, "t", ownership, &reading.table, &error));
    if (statement != NULL)
        define_table(&reading, statement);
    return reading;
}

void reading_stop(struct reading *reading)
{
    tfs_table_release(reading->table);
    tfs_client_destroy(reading->client);
    tfs_node_destroy(reading->node);
    assert_int_equal(atomic_load(&reading->world->runtime->work.used_bytes), 0);
    unit_world_destroy(reading->world);
}

uint64_t reading_write(struct reading *reading, enum tfs_operation operation, const char *csv)
{
    struct tfs_error error;
    struct tfs_loader *loader;
    struct tfs_loader_options options = {.operation = operation};
    OK(tfs_loader_create(reading->client, reading->table, options, &loader, &error));
    OK(tfs_loader_write(loader, tfs_slice_of(csv), &error));
    uint64_t version;
    OK(tfs_loader_commit(loader, &version, &error));
    tfs_loader_destroy(loader);
    return version;
}

void reading_upkeep(struct reading *reading, enum tfs_upkeep upkeep)
{
    struct tfs_error error;
    OK(tfs_client_upkeep(reading->client, reading->table, upkeep, &error));
}

struct tfs_content *reading_open(struct reading *reading, struct tfs_selection selection)
{
    struct tfs_error error;
    struct tfs_content *content;
    uint64_t version;
    selection.table = reading->table;
    OK(tfs_open_text(reading->client, &selection, &content, &version, &error));
    return content;
}

char *reading_take(struct tfs_content *content)
{
    struct tfs_error error;
    char *text = calloc(1, content->size + 1);
    assert_non_null(text);
    for (uint64_t offset = 0; offset < content->size; offset += PIECE_BYTES) {
        size_t size = TFS_MIN(content->size - offset, PIECE_BYTES);
        OK(content->read(content, offset, text + offset, size, &error));
    }
    tfs_content_destroy(content);
    return text;
}

void reading_expect(struct tfs_content *content, const char *expected)
{
    uint64_t size = content->size;
    char *text = reading_take(content);
    size_t same = 0;
    while (text[same] != '\0' && text[same] == expected[same])
        same++;
    if (text[same] != expected[same])
        fail_msg("at byte %zu: \"%.100s\" should be \"%.100s\"", same, text + same,
                 expected + same);
    assert_int_equal(size, same);
    free(text);
}

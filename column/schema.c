#include "column/schema.h"

#include "column/family.h"
#include "column/names.h"
#include "column/partitioning.h"

#include <stdlib.h>

/* Ids index an array, so they need a bound. */
#define MAX_COLUMN_IDS ((uint32_t)1 << 22)

static const struct tfs_column row_column = {
    .id = TFS_ROW_COLUMN_ID,
    .name = "_row",
    .type = {.kind = TFS_DECIMAL, .precision = TFS_MAX_DECIMAL_DIGITS},
    .default_value.state = TFS_NULL,
    .backfill.state = TFS_NULL,
};

static bool keep_datum(struct tfs_arena *arena, struct tfs_type type, struct tfs_datum *datum)
{
    if (datum->state != TFS_SET) {
        *datum = (struct tfs_datum){.value.wide = 0, .state = TFS_NULL};
        return true;
    }
    return tfs_type_storage(type) != TFS_STORE_BYTES || tfs_arena_keep(arena, &datum->value.bytes);
}

static int keep_column(struct tfs_arena *arena, struct tfs_column *column, struct tfs_error *error)
{
    if (!tfs_type_is_valid(column->type))
        return tfs_fail(error, EINVAL, "column %s has no valid type", column->name);
    column->in_key = false;
    if (column->typing_count > 0) {
        struct tfs_typing *typings = TFS_ARENA_NEW(arena, struct tfs_typing, column->typing_count);
        if (typings == NULL)
            return tfs_no_memory(error);
        column->typings = memcpy(typings, column->typings, column->typing_count * sizeof *typings);
    }
    column->name = tfs_arena_string(arena, tfs_slice_of(column->name));
    if (column->name == NULL || !keep_datum(arena, column->type, &column->default_value) ||
        !keep_datum(arena, column->type, &column->backfill))
        return tfs_no_memory(error);
    return 0;
}

static int keep_key(struct tfs_schema *schema, struct tfs_column *columns, struct tfs_error *error)
{
    uint32_t *key = TFS_ARENA_NEW(&schema->arena, uint32_t, schema->key_count);
    if (key == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < schema->key_count; i++) {
        key[i] = schema->key[i];
        if (key[i] >= schema->column_count)
            return tfs_fail(error, EINVAL, "the key names a column that does not exist");
        struct tfs_column *column = &columns[key[i]];
        if (column->in_key)
            return tfs_fail(error, EINVAL, "column %s is in the key twice", column->name);
        column->in_key = column->not_null = true;
    }
    schema->key = key;
    return 0;
}

static int index_ids(struct tfs_schema *schema, struct tfs_error *error)
{
    uint32_t *positions = TFS_ARENA_NEW(&schema->arena, uint32_t, schema->next_column_id);
    if (positions == NULL)
        return tfs_no_memory(error);
    memset(positions, 0xff, schema->next_column_id * sizeof *positions);
    for (size_t i = 0; i < schema->column_count; i++) {
        uint32_t id = schema->columns[i].id;
        bool misplaced = id == TFS_ROW_COLUMN_ID && i + 1 < schema->column_count;
        if (id >= schema->next_column_id || positions[id] != UINT32_MAX || misplaced)
            return tfs_fail(error, EINVAL, "column %s has a wrong id", schema->columns[i].name);
        positions[id] = (uint32_t)i;
    }
    schema->position_by_id = positions;
    return 0;
}

static int keep_dropped(struct tfs_schema *schema, struct tfs_error *error)
{
    struct tfs_schema_past *past = &schema->past;
    struct tfs_column *dropped =
        TFS_ARENA_NEW(&schema->arena, struct tfs_column, past->dropped_count);
    if (dropped == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < past->dropped_count; i++) {
        dropped[i] = past->dropped[i];
        TFS_TRY(keep_column(&schema->arena, &dropped[i], error));
    }
    past->dropped = dropped;
    return 0;
}

/* Replaces what the schema borrows from its draft with copies. */
static int keep_parts(struct tfs_schema *schema, struct tfs_error *error)
{
    size_t count = schema->column_count;
    struct tfs_column *columns = TFS_ARENA_NEW(&schema->arena, struct tfs_column, count);
    if (columns == NULL)
        return tfs_no_memory(error);
    schema->columns = memcpy(columns, schema->columns, count * sizeof *columns);
    schema->visible_count = count - (columns[count - 1].id == TFS_ROW_COLUMN_ID);
    for (size_t i = 0; i < count; i++)
        TFS_TRY(keep_column(&schema->arena, &columns[i], error));
    TFS_TRY(keep_key(schema, columns, error));
    TFS_TRY(index_ids(schema, error));
    TFS_TRY(keep_dropped(schema, error));
    TFS_TRY(tfs_partitioning_keep(schema, error));
    TFS_TRY(tfs_families_keep(schema, error));
    return tfs_names_index(columns, count, &schema->arena, &schema->names, error);
}

struct tfs_schema tfs_schema_draft(const struct tfs_schema *schema)
{
    return (struct tfs_schema){
        .version = schema->version,
        .next_column_id = schema->next_column_id,
        .column_count = schema->column_count,
        .columns = schema->columns,
        .key_count = schema->key_count,
        .key = schema->key,
        .next_family_id = schema->next_family_id,
        .family_count = schema->family_count,
        .families = schema->families,
        .partitioning = schema->partitioning,
        .settings = schema->settings,
        .past = schema->past,
    };
}

int tfs_schema_assemble(const struct tfs_schema *draft, const struct tfs_schema **out,
                        struct tfs_error *error)
{
    if (draft->column_count == 0 || draft->key_count == 0)
        return tfs_fail(error, EINVAL, "a schema needs columns and a key");
    if (draft->next_column_id > MAX_COLUMN_IDS)
        return tfs_fail(error, EINVAL, "a table has at most %u column ids", MAX_COLUMN_IDS);
    struct tfs_schema *schema = malloc(sizeof *schema);
    if (schema == NULL)
        return tfs_no_memory(error);
    *schema = tfs_schema_draft(draft);
    schema->references = 1;
    if (schema->past.earlier != NULL)
        tfs_schema_retain(schema->past.earlier);
    int code = keep_parts(schema, error);
    if (code != 0) {
        tfs_schema_release(schema);
        return code;
    }
    *out = schema;
    return 0;
}

static int check_columns(const struct tfs_column *columns, size_t count, struct tfs_error *error)
{
    if (count == 0)
        return tfs_fail(error, EINVAL, "a table needs at least one column");
    if (count > TFS_MAX_COLUMNS)
        return tfs_fail(error, EINVAL, "a table has at most %d columns, and this has %zu",
                        TFS_MAX_COLUMNS, count);
    for (size_t i = 0; i < count; i++)
        TFS_TRY(tfs_name_check(columns[i].name, error));
    return 0;
}

int tfs_schema_create(const struct tfs_column *columns, size_t column_count, const uint32_t *key,
                      size_t key_count, struct tfs_table_settings settings,
                      const struct tfs_schema **out, struct tfs_error *error)
{
    TFS_TRY(check_columns(columns, column_count, error));
    struct tfs_column *numbered = malloc((column_count + 1) * sizeof *numbered);
    if (numbered == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < column_count; i++) {
        numbered[i] = columns[i];
        numbered[i].id = (uint32_t)i + 1;
        numbered[i].backfill.state = TFS_NULL;
        numbered[i].typing_count = 0;
    }
    uint32_t row_position = (uint32_t)column_count;
    numbered[row_position] = row_column;
    struct tfs_schema draft = {
        .version = 1,
        .next_column_id = (uint32_t)column_count + 1,
        .column_count = column_count + (key_count == 0),
        .columns = numbered,
        .key_count = key_count == 0 ? 1 : key_count,
        .key = key_count == 0 ? &row_position : key,
        .settings = settings,
    };
    const struct tfs_schema *schema = NULL;
    int code = tfs_schema_assemble(&draft, &schema, error);
    free(numbered);
    if (code == 0)
        code = tfs_names_check_distinct(schema->names, schema->column_count, error);
    if (code != 0) {
        tfs_schema_release(schema);
        return code;
    }
    *out = schema;
    return 0;
}

const struct tfs_schema *tfs_schema_retain(const struct tfs_schema *schema)
{
    tfs_reference_add(&schema->references);
    return schema;
}

void tfs_schema_release(const struct tfs_schema *schema)
{
    while (schema != NULL && tfs_reference_drop(&schema->references)) {
        struct tfs_schema *last = (struct tfs_schema *)schema;
        schema = last->past.earlier;
        tfs_arena_destroy(&last->arena);
        free(last);
    }
}

const struct tfs_column *tfs_schema_find(const struct tfs_schema *schema, struct tfs_slice name)
{
    return tfs_names_find(schema->names, schema->column_count, name);
}

static enum tfs_compression table_compression(const struct tfs_schema *schema)
{
    enum tfs_compression set = schema->settings.compression;
    return set == TFS_COMPRESSION_DEFAULT ? TFS_COMPRESSION_LZ4 : set;
}

enum tfs_compression tfs_schema_compression(const struct tfs_schema *schema,
                                            const struct tfs_column *column)
{
    return column->compression == TFS_COMPRESSION_DEFAULT ? table_compression(schema)
                                                          : column->compression;
}

static bool same_column(const struct tfs_column *a, const struct tfs_column *b)
{
    return strcmp(a->name, b->name) == 0 && tfs_type_equal(a->type, b->type) &&
           a->not_null == b->not_null && a->encoding == b->encoding &&
           tfs_datum_identical(tfs_type_storage(a->type), a->default_value, b->default_value);
}

bool tfs_schema_equivalent(const struct tfs_schema *a, const struct tfs_schema *b)
{
    if (a->column_count != b->column_count || a->key_count != b->key_count ||
        a->settings.history_us != b->settings.history_us ||
        a->settings.replicas != b->settings.replicas ||
        table_compression(a) != table_compression(b) ||
        memcmp(a->key, b->key, a->key_count * sizeof *a->key) != 0 ||
        !tfs_families_equivalent(a, b) ||
        !tfs_partitioning_equivalent(&a->partitioning, &b->partitioning))
        return false;
    for (size_t i = 0; i < a->column_count; i++)
        if (!same_column(&a->columns[i], &b->columns[i]) ||
            tfs_schema_compression(a, &a->columns[i]) != tfs_schema_compression(b, &b->columns[i]))
            return false;
    return true;
}

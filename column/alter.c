#include "column/alter.h"

#include "column/convert.h"
#include "column/names.h"
#include "column/partition.h"
#include "column/partitioning.h"

/* A schema whose lists are copies that can be edited, each with room for one more. */
struct draft {
    struct tfs_schema schema;
    struct tfs_column *columns, *dropped;
    uint32_t *key;
    struct tfs_partition_range *ranges;
};

static void *copy_list(struct tfs_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy =
        TFS_ARENA_NEW(arena, union tfs_value, (count + 1) * size / sizeof(union tfs_value) + 1);
    return copy != NULL && count > 0 ? memcpy(copy, items, count * size) : copy;
}

static int open_draft(const struct tfs_schema *from, struct draft *draft, struct tfs_error *error)
{
    struct tfs_schema *schema = &draft->schema;
    struct tfs_arena *arena = &schema->arena;
    *schema = tfs_schema_draft(from);
    schema->columns = draft->columns =
        copy_list(arena, from->columns, from->column_count, sizeof *from->columns);
    schema->past.dropped = draft->dropped =
        copy_list(arena, from->past.dropped, from->past.dropped_count, sizeof *from->columns);
    schema->key = draft->key = copy_list(arena, from->key, from->key_count, sizeof *from->key);
    schema->partitioning.ranges = draft->ranges = copy_list(
        arena, from->partitioning.ranges, from->partitioning.range_count, sizeof *draft->ranges);
    if (draft->columns != NULL && draft->dropped != NULL && draft->key != NULL &&
        draft->ranges != NULL)
        return 0;
    tfs_arena_destroy(arena);
    return tfs_no_memory(error);
}

/* Unless `code` is a failure, the draft takes the place of `*schema`. */
static int close_draft(struct draft *draft, int code, const struct tfs_schema **schema,
                       struct tfs_error *error)
{
    const struct tfs_schema *made = NULL;
    if (code == 0)
        code = tfs_schema_assemble(&draft->schema, &made, error);
    if (code == 0)
        code = tfs_names_check_distinct(made->names, made->column_count, error);
    tfs_arena_destroy(&draft->schema.arena);
    tfs_schema_release(code == 0 ? *schema : made);
    if (code == 0)
        *schema = made;
    return code;
}

int tfs_alter_begin(const struct tfs_schema **schema, struct tfs_error *error)
{
    struct draft draft = {.schema = tfs_schema_draft(*schema)};
    draft.schema.version++;
    draft.schema.past.earlier = *schema;
    return close_draft(&draft, 0, schema, error);
}

int tfs_alter_add_column(const struct tfs_schema **schema, struct tfs_column column,
                         struct tfs_error *error)
{
    size_t place = (*schema)->visible_count;
    if (column.in_key)
        return tfs_fail(error, EINVAL, "a new column cannot be in the key");
    if (place == TFS_MAX_COLUMNS)
        return tfs_fail(error, EINVAL, "a table has at most %d columns", TFS_MAX_COLUMNS);
    struct draft draft;
    TFS_TRY(open_draft(*schema, &draft, error));
    if (tfs_schema_has_row_key(*schema))
        draft.columns[++draft.key[0]] = draft.columns[place];
    column.id = draft.schema.next_column_id++;
    column.backfill = column.default_value;
    draft.columns[place] = column;
    draft.schema.column_count++;
    return close_draft(&draft, 0, schema, error);
}

static int refuse_key_change(const struct tfs_column *column, struct tfs_error *error)
{
    return tfs_fail(error, EINVAL,
                    "column %s is in the key, so it can only be renamed, or widened as an integer",
                    column->name);
}

int tfs_alter_drop_column(const struct tfs_schema **schema, uint32_t id, struct tfs_error *error)
{
    const struct tfs_column *column = tfs_schema_column(*schema, id);
    size_t place = (size_t)(column - (*schema)->columns);
    if (column->in_key)
        return refuse_key_change(column, error);
    if ((*schema)->visible_count == 1)
        return tfs_fail(error, EINVAL, "a table needs at least one column");
    struct draft draft;
    TFS_TRY(open_draft(*schema, &draft, error));
    struct tfs_column *dropped = &draft.dropped[draft.schema.past.dropped_count++];
    *dropped = *column;
    dropped->dropped_in = draft.schema.version;
    memmove(&draft.columns[place], &draft.columns[place + 1],
            (--draft.schema.column_count - place) * sizeof *column);
    for (size_t i = 0; i < draft.schema.key_count; i++)
        draft.key[i] -= draft.key[i] > place;
    return close_draft(&draft, 0, schema, error);
}

static int retype(struct draft *draft, const struct tfs_column *old, struct tfs_column *column,
                  struct tfs_error *error)
{
    struct tfs_arena *arena = &draft->schema.arena;
    if (!tfs_type_widens(old->type, column->type))
        return tfs_fail(
            error, EINVAL,
            "column %s cannot change from %s to %s; a type can only become a wider one, or text",
            old->name, tfs_type_name(old->type).text, tfs_type_name(column->type).text);
    if (!tfs_column_widens(old, column->type))
        return refuse_key_change(old, error);
    struct tfs_typing first = {old->type, 0};
    size_t count = TFS_MAX(old->typing_count, 1);
    struct tfs_typing *typings =
        copy_list(arena, old->typing_count > 0 ? old->typings : &first, count, sizeof first);
    if (typings == NULL)
        return tfs_no_memory(error);
    typings[count] = (struct tfs_typing){column->type, draft->schema.version};
    column->typings = typings;
    column->typing_count = (uint32_t)count + 1;
    enum tfs_storage storage = tfs_type_storage(column->type);
    if (column->encoding == TFS_ENCODING_DELTA &&
        (storage == TFS_STORE_REAL || storage == TFS_STORE_WIDE))
        column->encoding = TFS_ENCODING_AUTO;
    bool converted = tfs_column_convert(column, count - 1, &column->default_value, arena) &&
                     tfs_column_convert(column, count - 1, &column->backfill, arena);
    return converted ? 0 : tfs_no_memory(error);
}

int tfs_alter_column(const struct tfs_schema **schema, struct tfs_column column,
                     struct tfs_error *error)
{
    const struct tfs_column *old = tfs_schema_column(*schema, column.id);
    TFS_TRY(tfs_name_check(column.name, error));
    if (old->in_key &&
        (!column.not_null || !tfs_datum_identical(tfs_type_storage(old->type), old->default_value,
                                                  column.default_value)))
        return refuse_key_change(old, error);
    struct draft draft;
    TFS_TRY(open_draft(*schema, &draft, error));
    int code = tfs_type_equal(old->type, column.type) ? 0 : retype(&draft, old, &column, error);
    draft.columns[old - (*schema)->columns] = column;
    return close_draft(&draft, code, schema, error);
}

int tfs_alter_settings(const struct tfs_schema **schema, struct tfs_table_settings settings,
                       struct tfs_error *error)
{
    struct draft draft = {.schema = tfs_schema_draft(*schema)};
    draft.schema.settings = settings;
    return close_draft(&draft, 0, schema, error);
}

int tfs_alter_add_range(const struct tfs_schema **schema, struct tfs_partition_range range,
                        struct tfs_error *error)
{
    struct draft draft;
    TFS_TRY(open_draft(*schema, &draft, error));
    range.added_in = draft.schema.past.range_added_in = draft.schema.version;
    draft.ranges[draft.schema.partitioning.range_count++] = range;
    return close_draft(&draft, 0, schema, error);
}

int tfs_alter_drop_range(const struct tfs_schema **schema, struct tfs_partition_range range,
                         struct tfs_error *error)
{
    size_t place = tfs_partition_find_range(*schema, range);
    if (place == TFS_NO_PARTITION)
        return tfs_fail(error, EINVAL,
                        "the table has no range %s; schema.sql lists those that it has",
                        tfs_range_text(*schema, range).text);
    if ((*schema)->partitioning.range_count == 1)
        return tfs_fail(error, EINVAL, "a table needs at least one range; add another first");
    struct draft draft;
    TFS_TRY(open_draft(*schema, &draft, error));
    draft.schema.past.range_dropped_in = draft.schema.version;
    draft.ranges[place] = draft.ranges[--draft.schema.partitioning.range_count];
    return close_draft(&draft, 0, schema, error);
}

int tfs_alter_add_key(const struct tfs_schema **schema, const uint32_t *key, size_t key_count,
                      bool only_key, struct tfs_error *error)
{
    const struct tfs_schema *old = *schema;
    struct draft draft;
    TFS_TRY(open_draft(old, &draft, error));
    uint32_t *places = TFS_ARENA_NEW(&draft.schema.arena, uint32_t, key_count);
    if (places == NULL)
        return close_draft(&draft, tfs_no_memory(error), schema, error);
    draft.schema.column_count = 0;
    for (size_t i = 0; i < old->visible_count; i++) {
        struct tfs_column column = old->columns[i];
        bool wanted = !only_key;
        for (size_t part = 0; part < key_count; part++) {
            if (key[part] == column.id) {
                places[part] = (uint32_t)draft.schema.column_count;
                wanted = true;
            }
        }
        column.typing_count = 0;
        if (wanted)
            draft.columns[draft.schema.column_count++] = column;
    }
    draft.schema.key = places;
    draft.schema.key_count = key_count;
    draft.schema.past = (struct tfs_schema_past){0};
    return close_draft(&draft, 0, schema, error);
}

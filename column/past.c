#include "column/past.h"

#include "column/convert.h"
#include "column/partition.h"

#include <stdlib.h>

const struct tfs_schema *tfs_schema_at(const struct tfs_schema *schema, uint64_t version)
{
    while (schema->past.since > version && schema->past.earlier != NULL)
        schema = schema->past.earlier;
    return schema;
}

uint32_t tfs_schema_version_at(const struct tfs_schema *schema, uint64_t version)
{
    schema = tfs_schema_at(schema, version);
    return schema->past.since <= version ? schema->version : 0;
}

const struct tfs_schema *tfs_schema_of_birth(const struct tfs_schema *schema, size_t partition)
{
    const struct tfs_partitioning *partitioning = &schema->partitioning;
    size_t range = partition * partitioning->range_count / tfs_partition_count(schema);
    uint32_t added_in = partitioning->range_count == 0 ? 0 : partitioning->ranges[range].added_in;
    while (schema->version > added_in && schema->past.earlier != NULL)
        schema = schema->past.earlier;
    return schema;
}

struct tfs_type tfs_column_type_in(const struct tfs_column *column, uint32_t schema_version)
{
    size_t count = column->typing_count;
    while (count > 1 && column->typings[count - 1].given_in > schema_version)
        count--;
    return count == 0 ? column->type : column->typings[count - 1].type;
}

/* `_row`, whose id is 0, comes last. */
static int by_id(const void *a, const void *b)
{
    return TFS_ORDER(((const struct tfs_column *)a)->id - 1,
                     ((const struct tfs_column *)b)->id - 1);
}

static int draft_for_store(const struct tfs_schema *schema, uint32_t typed_as, uint32_t kept_from,
                           struct tfs_schema *draft, struct tfs_error *error)
{
    const struct tfs_schema_past *past = &schema->past;
    size_t count = schema->column_count;
    struct tfs_column *columns =
        TFS_ARENA_NEW(&draft->arena, struct tfs_column, count + past->dropped_count);
    uint32_t *key = TFS_ARENA_NEW(&draft->arena, uint32_t, schema->key_count);
    if (columns == NULL || key == NULL)
        return tfs_no_memory(error);
    memcpy(columns, schema->columns, count * sizeof *columns);
    for (size_t i = 0; i < past->dropped_count; i++)
        if (past->dropped[i].dropped_in > kept_from)
            columns[count++] = past->dropped[i];
    qsort(columns, count, sizeof *columns, by_id);
    for (size_t i = 0; i < count; i++) {
        struct tfs_column *column = &columns[i];
        size_t typing = tfs_column_typing(column, column->type);
        column->type = tfs_column_type_in(column, typed_as);
        column->default_value.state = TFS_NULL;
        if (!tfs_column_convert(column, typing, &column->backfill, &draft->arena))
            return tfs_no_memory(error);
    }
    for (size_t i = 0; i < schema->key_count; i++) {
        const struct tfs_column *column =
            bsearch(&schema->columns[schema->key[i]], columns, count, sizeof *columns, by_id);
        key[i] = (uint32_t)(column - columns);
    }
    draft->columns = columns;
    draft->column_count = count;
    draft->key = key;
    return 0;
}

int tfs_schema_for_store(const struct tfs_schema *schema, uint32_t typed_as, uint32_t kept_from,
                         const struct tfs_schema **out, struct tfs_error *error)
{
    if (TFS_MIN(typed_as, kept_from) >= schema->version || schema->version == 1 ||
        tfs_schema_is_wide(schema)) {
        *out = tfs_schema_retain(schema);
        return 0;
    }
    struct tfs_schema draft = tfs_schema_draft(schema);
    draft.partitioning = (struct tfs_partitioning){0};
    draft.past = (struct tfs_schema_past){0};
    int code = draft_for_store(schema, typed_as, kept_from, &draft, error);
    if (code == 0)
        code = tfs_schema_assemble(&draft, out, error);
    tfs_arena_destroy(&draft.arena);
    return code;
}

static bool is_birth(const struct tfs_schema *newest, const struct tfs_schema *schema)
{
    for (size_t i = 0; i < newest->partitioning.range_count; i++)
        if (newest->partitioning.ranges[i].added_in == schema->version)
            return true;
    return schema->past.earlier == NULL;
}

int tfs_schema_forget(const struct tfs_schema *schema, uint64_t oldest,
                      const struct tfs_schema **out, struct tfs_error *error)
{
    const struct tfs_schema *kept[TFS_MAX_EARLIER_SCHEMAS];
    size_t count = 0;
    uint32_t readable = tfs_schema_at(schema, oldest)->version;
    for (const struct tfs_schema *each = schema; each != NULL; each = each->past.earlier) {
        if (each->version < readable && !is_birth(schema, each))
            continue;
        if (count == TFS_COUNT(kept))
            return tfs_fail(error, EFBIG, "the table's history holds %d ALTERs, which is the limit",
                            TFS_MAX_EARLIER_SCHEMAS);
        kept[count++] = each;
    }
    *out = NULL;
    for (int code = 0; count-- > 0;) {
        struct tfs_schema draft = tfs_schema_draft(kept[count]);
        draft.past.earlier = *out;
        draft.past.oldest = TFS_MAX(draft.past.oldest, tfs_schema_at(schema, oldest)->past.since);
        if (draft.version < readable)
            draft.partitioning = (struct tfs_partitioning){0};
        *out = NULL;
        code = tfs_schema_assemble(&draft, out, error);
        tfs_schema_release(draft.past.earlier);
        TFS_TRY(code);
    }
    return 0;
}

int tfs_schema_date(const struct tfs_schema *schema, uint64_t since, const struct tfs_schema **out,
                    struct tfs_error *error)
{
    struct tfs_schema draft = tfs_schema_draft(schema);
    draft.past.since = since;
    return tfs_schema_assemble(&draft, out, error);
}

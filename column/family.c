#include "column/family.h"

#include "column/wide.h"

#include <stdlib.h>

#define CELL_COLUMN(position, its_name, its_kind, its_encoding) \
    [position] = {.name = (its_name),                           \
                  .id = TFS_WIDE_ID(position),                  \
                  .type.kind = (its_kind),                      \
                  .encoding = (its_encoding),                   \
                  .default_value.state = TFS_NULL,              \
                  .backfill.state = TFS_NULL}

static const struct tfs_column cell_columns[TFS_WIDE_COLUMNS] = {
    /* Compression finds its repeats, and a dictionary would be loaded whole to read one row. */
    CELL_COLUMN(TFS_WIDE_ROW, "row", TFS_BINARY, TFS_ENCODING_DELTA),
    CELL_COLUMN(TFS_WIDE_COLUMN, "column", TFS_BINARY, TFS_ENCODING_AUTO),
    CELL_COLUMN(TFS_WIDE_TIMESTAMP, "timestamp", TFS_BIGINT, TFS_ENCODING_AUTO),
    CELL_COLUMN(TFS_WIDE_VALUE, "value", TFS_BINARY, TFS_ENCODING_AUTO),
    CELL_COLUMN(TFS_WIDE_UNTIL, "until", TFS_BIGINT, TFS_ENCODING_AUTO),
    CELL_COLUMN(TFS_WIDE_STAMP, "_stamp", TFS_BIGINT, TFS_ENCODING_AUTO),
};
static const uint32_t cell_key[] = {TFS_WIDE_ROW, TFS_WIDE_COLUMN, TFS_WIDE_TIMESTAMP};

static int refuse_count(struct tfs_error *error)
{
    return tfs_fail(error, EINVAL, "a wide table has from 1 to %d families", TFS_MAX_FAMILIES);
}

int tfs_schema_create_wide(const struct tfs_family *families, size_t count,
                           struct tfs_table_settings settings, const struct tfs_schema **out,
                           struct tfs_error *error)
{
    struct tfs_family numbered[TFS_MAX_FAMILIES];
    if (count == 0 || count > TFS_MAX_FAMILIES)
        return refuse_count(error);
    for (size_t i = 0; i < count; i++)
        numbered[i] = (struct tfs_family){.name = families[i].name,
                                          .id = (uint32_t)i + 1,
                                          .keep = families[i].keep,
                                          .compression = families[i].compression};
    struct tfs_schema draft = {
        .version = 1,
        .next_column_id = TFS_WIDE_ID(TFS_WIDE_COLUMNS),
        .column_count = TFS_WIDE_COLUMNS,
        .columns = cell_columns,
        .key_count = TFS_COUNT(cell_key),
        .key = cell_key,
        .next_family_id = (uint32_t)count + 1,
        .family_count = count,
        .families = numbered,
        .settings = settings,
    };
    return tfs_schema_assemble(&draft, out, error);
}

const struct tfs_family *tfs_schema_family(const struct tfs_schema *schema, struct tfs_slice name)
{
    for (size_t low = 0, high = schema->family_count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = tfs_slice_compare(name, tfs_slice_of(schema->families[middle].name));
        if (order == 0)
            return &schema->families[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

const struct tfs_family *tfs_schema_family_by_id(const struct tfs_schema *schema, uint32_t id)
{
    for (size_t i = 0; i < schema->family_count; i++) {
        if (schema->families[i].id == id)
            return &schema->families[i];
    }
    return NULL;
}

bool tfs_schema_expires(const struct tfs_schema *schema)
{
    for (size_t i = 0; i < schema->family_count; i++) {
        if (schema->families[i].keep.ttl_us != 0)
            return true;
    }
    return false;
}

int tfs_schema_for_family(const struct tfs_schema *schema, struct tfs_slice name,
                          const struct tfs_schema **out, struct tfs_error *error)
{
    const struct tfs_family *family = tfs_schema_family(schema, name);
    if (family == NULL || family->compression == TFS_COMPRESSION_DEFAULT) {
        *out = tfs_schema_retain(schema);
        return 0;
    }
    struct tfs_schema draft = tfs_schema_draft(schema);
    draft.partitioning = (struct tfs_partitioning){0};
    draft.settings.compression = family->compression;
    return tfs_schema_assemble(&draft, out, error);
}

static int check_family(const struct tfs_family *family, struct tfs_error *error)
{
    size_t size = strlen(family->name);
    bool plain = size > 0 && size <= TFS_MAX_FAMILY_NAME_BYTES && family->name[0] != '.';
    for (const char *at = family->name; plain && *at != '\0'; at++)
        plain = (uint8_t)*at >= ' ' && strchr(":/\x7f", *at) == NULL;
    if (!plain)
        return tfs_fail(error, EINVAL,
                        "a family's name has 1 to %d bytes, does not begin with a dot, and has no "
                        "colon, slash or control character",
                        TFS_MAX_FAMILY_NAME_BYTES);
    if (family->keep.versions == 0 || family->keep.min_versions > family->keep.versions)
        return tfs_fail(error, EINVAL,
                        "family %s: VERSIONS must be at least 1, and at least MIN_VERSIONS",
                        family->name);
    if (family->keep.ttl_us < 0)
        return tfs_fail(error, EINVAL, "family %s: a TTL cannot be negative", family->name);
    if (family->era_count > TFS_MAX_FAMILY_ERAS)
        return tfs_fail(error, EINVAL, "family %s: its limits can be raised at most %d times",
                        family->name, TFS_MAX_FAMILY_ERAS);
    return 0;
}

static bool is_row_alone(struct tfs_key_parts parts)
{
    return parts.count == 0 || (parts.count == 1 && parts.items[0] == TFS_WIDE_ROW);
}

static int check_shape(const struct tfs_schema *schema, struct tfs_error *error)
{
    bool same = schema->column_count == TFS_WIDE_COLUMNS &&
                schema->key_count == TFS_COUNT(cell_key) &&
                memcmp(schema->key, cell_key, sizeof cell_key) == 0;
    for (size_t i = 0; same && i < TFS_WIDE_COLUMNS; i++) {
        const struct tfs_column *column = &schema->columns[i];
        same = column->id == cell_columns[i].id &&
               tfs_type_equal(column->type, cell_columns[i].type) &&
               strcmp(column->name, cell_columns[i].name) == 0 &&
               column->not_null == column->in_key && column->default_value.state != TFS_SET;
    }
    if (!same)
        return tfs_fail(error, EINVAL, "a wide table has families, and no columns to change");
    bool by_row = is_row_alone(schema->partitioning.range_parts);
    for (size_t i = 0; i < schema->partitioning.level_count; i++)
        by_row &= is_row_alone(schema->partitioning.levels[i].parts);
    return by_row ? 0 : tfs_fail(error, EINVAL, "a wide table can be partitioned by row alone");
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct tfs_family *)a)->name, ((const struct tfs_family *)b)->name);
}

static int keep_family(struct tfs_schema *schema, struct tfs_family *family,
                       struct tfs_error *error)
{
    TFS_TRY(check_family(family, error));
    struct tfs_family_era *eras =
        TFS_ARENA_NEW(&schema->arena, struct tfs_family_era, family->era_count);
    family->name = tfs_arena_string(&schema->arena, tfs_slice_of(family->name));
    if (eras == NULL || family->name == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < family->era_count; i++) {
        eras[i] = family->eras[i];
        /* An ALTER learns its version only as it commits. */
        if (eras[i].ended_in == schema->version)
            eras[i].ended_us = schema->past.since;
    }
    family->eras = eras;
    return 0;
}

int tfs_families_keep(struct tfs_schema *schema, struct tfs_error *error)
{
    size_t count = schema->family_count;
    if (count == 0)
        return 0;
    TFS_TRY(check_shape(schema, error));
    schema->visible_count = TFS_WIDE_UNTIL;
    struct tfs_family *families = TFS_ARENA_NEW(&schema->arena, struct tfs_family, count);
    if (families == NULL)
        return tfs_no_memory(error);
    schema->families = memcpy(families, schema->families, count * sizeof *families);
    qsort(families, count, sizeof *families, by_name);
    for (size_t i = 0; i < count; i++) {
        TFS_TRY(keep_family(schema, &families[i], error));
        if (i > 0 && by_name(&families[i - 1], &families[i]) == 0)
            return tfs_fail(error, EINVAL, "there is already a family %s", families[i].name);
    }
    return 0;
}

bool tfs_families_equivalent(const struct tfs_schema *a, const struct tfs_schema *b)
{
    bool same = a->family_count == b->family_count;
    for (size_t i = 0; same && i < a->family_count; i++) {
        const struct tfs_family *x = &a->families[i];
        const struct tfs_family *y = &b->families[i];
        same = by_name(x, y) == 0 && x->keep.versions == y->keep.versions &&
               x->keep.min_versions == y->keep.min_versions && x->keep.ttl_us == y->keep.ttl_us &&
               tfs_schema_compression(a, &(struct tfs_column){.compression = x->compression}) ==
                   tfs_schema_compression(b, &(struct tfs_column){.compression = y->compression});
    }
    return same;
}

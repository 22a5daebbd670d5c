/* A table's columns, key, partitioning and settings. A schema is immutable, and shared by counting
 * references. */
#pragma once

#include "base/arena.h"
#include "column/type.h"

enum {
    TFS_MAX_COLUMNS = 2000,
    TFS_MAX_EARLIER_SCHEMAS = 2000,
    TFS_MAX_COLUMN_NAME_CHARACTERS = 256,
    TFS_MAX_FAMILIES = 256,
    TFS_MAX_FAMILY_NAME_BYTES = 255,
    TFS_MAX_FAMILY_ERAS = 256
};

/* The id of `_row`, the hidden key of a table that has none. It is a decimal(38,0), and the last
 * column. Users' columns have ids from 1, which are never reused. */
enum {
    TFS_ROW_COLUMN_ID = 0
};

#define TFS_DEFAULT_HISTORY_US (TFS_SECOND_US * 60 * 60 * 24 * 7)

/* These numbers are stored. */
enum tfs_compression {
    TFS_COMPRESSION_DEFAULT, /* a column's is its table's, and a table's is lz4 */
    TFS_COMPRESSION_NONE,
    TFS_COMPRESSION_LZ4,
    TFS_COMPRESSION_ZSTD,
};

/* These numbers are stored. */
enum tfs_encoding {
    TFS_ENCODING_AUTO,
    TFS_ENCODING_PLAIN,
    TFS_ENCODING_DICTIONARY,
    TFS_ENCODING_DELTA,
};

/* A type that a column has had, and the version of the schema that gave it. */
struct tfs_typing {
    struct tfs_type type;
    uint32_t given_in;
};

struct tfs_column {
    const char *name;
    uint32_t id;
    struct tfs_type type;
    enum tfs_encoding encoding;
    enum tfs_compression compression;
    bool not_null; /* always true in a key */
    bool in_key;
    struct tfs_datum default_value;   /* TFS_NULL if there is none */
    struct tfs_datum backfill;        /* what rows stored before the column was added show */
    uint32_t dropped_in;              /* the version of the first schema without it, or 0 */
    uint32_t typing_count;            /* 0 if it has only ever had one type */
    const struct tfs_typing *typings; /* oldest first, each wider than the last */
};

/* Which versions of a cell are kept. */
struct tfs_retention {
    uint32_t versions;     /* at least 1 */
    uint32_t min_versions; /* this many of the newest outlive the TTL */
    int64_t ttl_us;        /* 0 for none */
};

/* Limits that an ALTER has raised. What they had removed by then stays gone. */
struct tfs_family_era {
    struct tfs_retention keep;
    uint32_t ended_in; /* the version of that ALTER's schema */
    uint64_t ended_us; /* and of its commit */
};

/* column/family.h and column/wide.h put it to use. */
struct tfs_family {
    const char *name;
    uint32_t id;       /* from 1, and never reused */
    uint32_t added_in; /* the version of the schema that added it, or 0 if the first had it */
    struct tfs_retention keep;
    enum tfs_compression compression;
    size_t era_count;
    const struct tfs_family_era *eras; /* oldest first */
};

/* Some of a table's families, by id. All zero stands for all of them. */
struct tfs_family_set {
    const uint32_t *ids;
    size_t count;
};

struct tfs_table_settings {
    int64_t history_us;
    uint32_t replicas; /* 0 if not set */
    enum tfs_compression compression;
};

/* Some of the key's columns, in any order. */
struct tfs_key_parts {
    size_t count;
    const uint32_t *items; /* positions in the schema's `key` */
};

struct tfs_hash_level {
    struct tfs_key_parts parts;
    uint32_t buckets;
};

/* Where a range begins or ends: just before some values, or just after them. */
struct tfs_range_bound {
    struct tfs_slice values; /* of the range's columns, encoded as in a key; empty if unbounded */
    bool after;
};

struct tfs_partition_range {
    struct tfs_range_bound lower;
    struct tfs_range_bound upper;
    uint32_t added_in; /* the version of the schema that added it, or 0 if the first had it */
};

/* All zero is a table with no PARTITION BY. column/partition.h puts it to use. */
struct tfs_partitioning {
    size_t level_count;
    const struct tfs_hash_level *levels;
    struct tfs_key_parts range_parts; /* none if there is no RANGE; then there are no ranges */
    size_t range_count;
    const struct tfs_partition_range *ranges; /* ascending */
};

/* What ALTER TABLE has left behind. All zero if it has never run. column/past.h puts it to use. */
struct tfs_schema_past {
    uint64_t since;            /* the table's version from which the schema holds */
    uint64_t made_by;          /* tells its ALTER from any other */
    uint64_t oldest;           /* the schemas of earlier versions of the table may be missing */
    uint32_t range_added_in;   /* the version of the last schema that added a range */
    uint32_t range_dropped_in; /* and of the last that dropped one */
    size_t dropped_count;
    const struct tfs_column *dropped;
    const struct tfs_schema *earlier; /* or NULL */
};

struct tfs_schema {
    uint32_t version; /* from 1 */
    uint32_t next_column_id;
    size_t column_count;
    size_t visible_count; /* all but `_row`, or a wide table's hidden ones */
    const struct tfs_column *columns;
    size_t key_count;
    const uint32_t *key; /* positions in `columns`, in key order */
    uint32_t next_family_id;
    size_t family_count;               /* 0 unless it is a wide table */
    const struct tfs_family *families; /* by name */
    struct tfs_partitioning partitioning;
    struct tfs_table_settings settings;
    struct tfs_schema_past past;
    /* Private. */
    const uint32_t *position_by_id; /* UINT32_MAX where there is no column */
    const struct tfs_name *names;   /* one for each column, in the order of column/names.h */
    tfs_references references;
    struct tfs_arena arena;
};

/* Makes version 1 of an unpartitioned schema from a copy of the arguments. It numbers the columns
 * from 1, sets `in_key`, `not_null` in keys and a NULL `backfill`, and adds `_row` if `key_count`
 * is 0. EINVAL for no columns, a repeated or reserved name, a repeated key column, or anything past
 * a limit. */
int tfs_schema_create(const struct tfs_column *columns, size_t column_count, const uint32_t *key,
                      size_t key_count, struct tfs_table_settings settings,
                      const struct tfs_schema **out, struct tfs_error *error);

/* Makes a schema from a copy of the public fields of `draft` as they stand, but for the two that it
 * works out: `visible_count` and each `in_key`. It sorts the ranges. EINVAL if the fields
 * contradict each other. */
int tfs_schema_assemble(const struct tfs_schema *draft, const struct tfs_schema **out,
                        struct tfs_error *error);

/* The public fields, for tfs_schema_assemble. A struct copy would race with the count of
 * references. */
struct tfs_schema tfs_schema_draft(const struct tfs_schema *schema);

const struct tfs_schema *tfs_schema_retain(const struct tfs_schema *schema);
/* Accepts NULL. */
void tfs_schema_release(const struct tfs_schema *schema);

/* NULL if there is none. */
static inline const struct tfs_column *tfs_schema_column(const struct tfs_schema *schema,
                                                         uint64_t id)
{
    if (id >= schema->next_column_id || schema->position_by_id[id] == UINT32_MAX)
        return NULL;
    return &schema->columns[schema->position_by_id[id]];
}

/* Matches regardless of letter case, outer spaces and Unicode normal form. NULL if there is none.
 */
const struct tfs_column *tfs_schema_find(const struct tfs_schema *schema, struct tfs_slice name);

static inline bool tfs_schema_has_row_key(const struct tfs_schema *schema)
{
    return schema->visible_count < schema->column_count && schema->family_count == 0;
}

static inline bool tfs_schema_is_wide(const struct tfs_schema *schema)
{
    return schema->family_count > 0;
}

/* The column's compression, with defaults resolved. */
enum tfs_compression tfs_schema_compression(const struct tfs_schema *schema,
                                            const struct tfs_column *column);

/* True if both would make the same table; ids and versions aside. */
bool tfs_schema_equivalent(const struct tfs_schema *a, const struct tfs_schema *b);

void tfs_schema_encode(struct tfs_buffer *out, const struct tfs_schema *schema);
int tfs_schema_decode(struct tfs_cursor *cursor, const struct tfs_schema **out,
                      struct tfs_error *error);

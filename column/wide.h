/* A wide table, seen as a typed one: each row of a batch is one version of one cell.
 *
 *     row binary   column binary ("family:qualifier")   timestamp bigint   value binary
 *
 * Two hidden columns follow: `until`, for deletes, and `_stamp`, which the client fills in. Keys
 * order the cells bytewise by row, then family name, then qualifier, and then newest first.
 *
 * Writing, through cluster/client/write.h. A batch's lines take effect in order, and the family's
 * limits are applied to what is left at its end.
 *
 *   insert, upsert, update   puts a cell. With no timestamp it takes the time at which the batch
 *                            began, in milliseconds. A NULL value is refused.
 *   delete                   of a row (no column), a family (no colon) or a cell: every version,
 *                            the one at `timestamp`, or those up to and including `until`.
 *   increment                adds `value` to the newest version, both as decimal text of 64 bits.
 *                            It takes no timestamp, and shares a batch with no other operation.
 *   with `replace`           the lines take the place of all cells, or of the versions that match.
 *   with a `filter` alone    check-and-put: each line's row must have a cell whose newest version
 *                            matches. Unless the filter names a column, that is the line's own
 *                            cell. With `value` IS NULL the row must have no such cell.
 *
 * An increment, and a check-and-put with no timestamp, is never older than the cell's newest
 * version.
 *
 * Reading goes by struct tfs_cell_spec. Predicates on `row` and `column` bound the keys and choose
 * the families. Those on `timestamp` pick versions before they are counted, and those on `value`
 * afterwards. Segments end between rows. With `since`, a TFS_DELETE names one version. */
#pragma once

#include "column/batch.h"

/* The positions of the columns. */
enum {
    TFS_WIDE_ROW,
    TFS_WIDE_COLUMN,
    TFS_WIDE_TIMESTAMP,
    TFS_WIDE_VALUE,
    TFS_WIDE_UNTIL,
    TFS_WIDE_STAMP,
    TFS_WIDE_COLUMNS
};
#define TFS_WIDE_ID(position) ((uint32_t)(position) + 1)

/* A stamp is the version of the schema that a cell was written under, above its order in its batch.
 */
enum {
    TFS_STAMP_ORDER_BITS = 40
};

static inline int64_t tfs_stamp(uint32_t schema_version, uint64_t order)
{
    return (int64_t)((uint64_t)schema_version << TFS_STAMP_ORDER_BITS | order);
}

static inline uint32_t tfs_stamp_schema_version(int64_t stamp)
{
    return (uint32_t)((uint64_t)stamp >> TFS_STAMP_ORDER_BITS);
}

static inline int64_t tfs_stamp_order(int64_t stamp)
{
    return stamp & (((int64_t)1 << TFS_STAMP_ORDER_BITS) - 1);
}

/* TTLs are judged at whole seconds, so that readers need log the time only that often. */
static inline uint64_t tfs_expiry_time(uint64_t time_us)
{
    return time_us - time_us % TFS_SECOND_US;
}

/* Reads a sign, if there is one, and digits. False for anything else, or past 64 bits. */
bool tfs_counter_parse(struct tfs_slice text, int64_t *value);

/* The parts of a column's name. With no colon, all of it is the family. */
static inline struct tfs_slice tfs_column_family(struct tfs_slice column)
{
    const char *colon = column.size == 0 ? NULL : memchr(column.data, ':', column.size);
    return (struct tfs_slice){column.data,
                              colon == NULL ? column.size : (size_t)(colon - column.data)};
}

/* What stands for the colon in a key. It is below every byte of a family's name. */
enum {
    TFS_FAMILY_END = 1
};

/* The beginning of a whole key that all the keys of its row, or of its cell, share. */
struct tfs_slice tfs_wide_key_row(struct tfs_slice key);

static inline struct tfs_slice tfs_wide_key_cell(struct tfs_slice key)
{
    return (struct tfs_slice){key.data, key.size - TFS_MIN(key.size, sizeof(int64_t))};
}

/* The name of the family, which points into the key. All of a rowset's keys have the same. */
struct tfs_slice tfs_wide_key_family(struct tfs_slice key);
int64_t tfs_wide_key_timestamp(struct tfs_slice key);

/* A key is these three, appended in turn. */
void tfs_wide_put_row(struct tfs_buffer *out, struct tfs_slice row);
void tfs_wide_put_column(struct tfs_buffer *out, struct tfs_slice column);
void tfs_wide_put_timestamp(struct tfs_buffer *out, int64_t timestamp);

/* Makes the keys of a row or a cell, by their shared beginning, into the least key above them. */
static inline void tfs_wide_step_past(struct tfs_buffer *prefix)
{
    if (!prefix->failed)
        prefix->data[prefix->size - 1]++;
}

/* Turns keys that were encoded as a typed table's into those of cells. For column/key.c. */
void tfs_wide_finish_keys(struct tfs_slice *keys, size_t count);

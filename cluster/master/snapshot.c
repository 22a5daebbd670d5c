#include "cluster/master/snapshot.h"

#include <stdlib.h>

enum {
    SNAPSHOT_VERSION = 1
};

int tfs_master_snapshot_encode(struct tfs_catalog *catalog, struct tfs_buffer *out,
                               struct tfs_error *error)
{
    struct tfs_tables tables;
    TFS_TRY(tfs_catalog_list(catalog, &tables, error));
    tfs_buffer_put_u8(out, SNAPSHOT_VERSION);
    tfs_buffer_put_varint(out, tfs_catalog_next_id(catalog));
    tfs_buffer_put_varint(out, tables.count);
    for (size_t i = 0; i < tables.count; i++)
        tfs_table_encode(out, tables.items[i]);
    tfs_tables_destroy(&tables);
    return tfs_buffer_check(out, error);
}

static int decode_tables(struct tfs_cursor *cursor, uint64_t next_id, struct tfs_tables *tables,
                         struct tfs_error *error)
{
    size_t count = tfs_cursor_count(cursor);
    tables->items = calloc(count + 1, sizeof(void *));
    if (tables->items == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count && !cursor->failed; i++) {
        TFS_TRY(tfs_table_decode(cursor, &tables->items[i], error));
        const struct tfs_table *table = tables->items[tables->count++];
        cursor->failed |= table->id < TFS_FIRST_CATALOG_ID || table->id >= next_id ||
                          (i > 0 && strcmp(tables->items[i - 1]->name, table->name) >= 0);
    }
    cursor->failed |= cursor->left > 0;
    return tfs_cursor_check(cursor, "the catalog's snapshot", error);
}

/* Every old table goes first, since two may have swapped their names. */
static int replace(struct tfs_catalog *catalog, const struct tfs_tables *old,
                   const struct tfs_tables *tables, uint64_t next_id, struct tfs_slice stamp,
                   struct tfs_error *error)
{
    struct tfs_catalog_change change = {.stamp = stamp};
    for (size_t i = 0; i < old->count; i++) {
        change.table_id = old->items[i]->id;
        TFS_TRY(tfs_catalog_change(catalog, &change, error));
    }
    for (size_t i = 0; i < tables->count; i++) {
        change.table = tables->items[i];
        change.table_id = change.table->id;
        TFS_TRY(tfs_catalog_change(catalog, &change, error));
    }
    change = (struct tfs_catalog_change){0, NULL, next_id - tfs_catalog_next_id(catalog), stamp};
    return tfs_catalog_change(catalog, &change, error);
}

int tfs_master_snapshot_restore(struct tfs_catalog *catalog, struct tfs_slice bytes,
                                struct tfs_slice stamp, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    unsigned version = tfs_cursor_u8(&cursor);
    if (version != SNAPSHOT_VERSION)
        return tfs_fail(error, ENOTSUP, "catalog snapshot version %u is unknown", version);
    uint64_t next_id = tfs_cursor_varint(&cursor);
    cursor.failed |= next_id < tfs_catalog_next_id(catalog);
    struct tfs_tables tables = {0};
    struct tfs_tables old = {0};
    int code = decode_tables(&cursor, next_id, &tables, error);
    if (code == EIO)
        code = error->code = EPROTO;
    if (code == 0)
        code = tfs_catalog_list(catalog, &old, error);
    if (code == 0 && replace(catalog, &old, &tables, next_id, stamp, error) != 0)
        code = error->code = EIO;
    tfs_tables_destroy(&old);
    tfs_tables_destroy(&tables);
    return code;
}

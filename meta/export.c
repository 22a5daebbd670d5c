/* The catalog as bytes: for LMDB, for a master that has fallen behind, and for mirrors. */
#include "meta/catalog.h"

#include <stdlib.h>

void tfs_catalog_encode_root(struct tfs_buffer *out, const struct tfs_catalog *catalog)
{
    tfs_buffer_put_varint(out, catalog->revision);
    tfs_buffer_put_varint(out, catalog->dropped_revision);
    tfs_buffer_put_varint(out, catalog->next_id);
    tfs_cluster_encode(out, &catalog->cluster);
    tfs_buffer_put_varint(out, catalog->receipt_count);
    for (size_t i = 0; i < catalog->receipt_count; i++) {
        tfs_buffer_put_u64(out, catalog->receipts[i].token);
        tfs_buffer_put_varint(out, catalog->receipts[i].table_id);
    }
    tfs_buffer_put_varint(out, catalog->era_count);
    for (size_t i = 0; i < catalog->era_count; i++) {
        tfs_buffer_put_u64(out, catalog->eras[i].nonce);
        tfs_buffer_put_varint(out, catalog->eras[i].first_revision);
    }
}

int tfs_catalog_decode_root(struct tfs_cursor *cursor, struct tfs_catalog *catalog,
                            struct tfs_error *error)
{
    catalog->revision = tfs_cursor_varint(cursor);
    catalog->dropped_revision = tfs_cursor_varint(cursor);
    catalog->next_id = tfs_cursor_varint(cursor);
    tfs_cluster_destroy(&catalog->cluster);
    TFS_TRY(tfs_cluster_decode(cursor, &catalog->cluster, error));
    size_t count = tfs_cursor_count(cursor);
    cursor->failed |= count > TFS_RECEIPT_COUNT;
    catalog->receipt_count = cursor->failed ? 0 : count;
    for (size_t i = 0; i < catalog->receipt_count; i++) {
        catalog->receipts[i].token = tfs_cursor_u64(cursor);
        catalog->receipts[i].table_id = tfs_cursor_varint(cursor);
    }
    count = tfs_cursor_count(cursor);
    cursor->failed |= count > TFS_ERA_COUNT;
    catalog->era_count = cursor->failed ? 0 : count;
    for (size_t i = 0; i < catalog->era_count; i++) {
        catalog->eras[i].nonce = tfs_cursor_u64(cursor);
        catalog->eras[i].first_revision = tfs_cursor_varint(cursor);
    }
    return tfs_cursor_check(cursor, "the catalog's root", error);
}

static void count_changed(void *count, uint64_t id, const struct tfs_table *changed)
{
    (void)id, (void)changed;
    ++*(size_t *)count;
}

static void put_unchanged_id(void *out, uint64_t id, const struct tfs_table *changed)
{
    if (changed == NULL)
        tfs_buffer_put_varint(out, id);
}

static void put_changed(void *out, uint64_t id, const struct tfs_table *changed)
{
    (void)id;
    tfs_table_encode(out, changed);
}

void tfs_catalog_export(struct tfs_buffer *out, const struct tfs_catalog *catalog, uint64_t since)
{
    const struct tfs_table_index *tables = &catalog->tables;
    size_t changed = 0;
    tfs_table_index_visit(tables, since, false, count_changed, &changed);
    tfs_catalog_encode_root(out, catalog);
    bool has_ids = catalog->dropped_revision > since;
    tfs_buffer_put_u8(out, has_ids);
    if (has_ids) {
        tfs_buffer_put_varint(out, tables->by_id.count - changed);
        tfs_table_index_visit(tables, since, true, put_unchanged_id, out);
    }
    tfs_buffer_put_varint(out, changed);
    tfs_table_index_visit(tables, since, false, put_changed, out);
}

struct pruning {
    struct tfs_cursor *cursor;
    size_t left;   /* of the listed ids */
    uint64_t kept; /* the first of those, or 0 */
    struct tfs_table_index *index;
    int code;
    struct tfs_error *error;
};

static void remove_if_unlisted(void *context, uint64_t id, const struct tfs_table *changed)
{
    struct pruning *pruning = context;
    (void)changed;
    if (id == pruning->kept)
        pruning->kept = --pruning->left > 0 ? tfs_cursor_varint(pruning->cursor) : 0;
    else if (pruning->code == 0)
        pruning->code = tfs_table_index_set(pruning->index, id, NULL, pruning->error);
}

/* Both lists ascend. */
static int remove_unlisted(struct tfs_cursor *cursor, const struct tfs_catalog *base,
                           struct tfs_catalog *catalog, struct tfs_error *error)
{
    struct pruning pruning = {cursor, tfs_cursor_count(cursor), .index = &catalog->tables,
                              .error = error};
    pruning.kept = pruning.left > 0 ? tfs_cursor_varint(cursor) : 0;
    if (base != NULL)
        tfs_table_index_visit(&base->tables, UINT64_MAX, true, remove_if_unlisted, &pruning);
    cursor->failed |= pruning.left > 0;
    return pruning.code;
}

/* Every old state goes first, since two tables may have swapped their names. */
static int put_tables(struct tfs_cursor *cursor, const struct tfs_tables *tables,
                      struct tfs_catalog *catalog, struct tfs_error *error)
{
    struct tfs_table_index *index = &catalog->tables;
    for (size_t i = 0; i < tables->count; i++)
        TFS_TRY(tfs_table_index_set(index, tables->items[i]->id, NULL, error));
    for (size_t i = 0; i < tables->count && !cursor->failed; i++) {
        const struct tfs_table *table = tables->items[i];
        cursor->failed |= table->id < TFS_FIRST_CATALOG_ID || table->id >= catalog->next_id ||
                          tfs_table_index_find(index, table->name) != NULL;
        if (!cursor->failed)
            TFS_TRY(tfs_table_index_set(index, table->id, table, error));
    }
    return 0;
}

static int import(struct tfs_cursor *cursor, const struct tfs_catalog *base,
                  struct tfs_catalog *catalog, struct tfs_tables *tables, struct tfs_error *error)
{
    TFS_TRY(tfs_catalog_decode_root(cursor, catalog, error));
    if (tfs_cursor_u8(cursor) != 0)
        TFS_TRY(remove_unlisted(cursor, base, catalog, error));
    size_t count = tfs_cursor_count(cursor);
    tables->items = calloc(count + 1, sizeof(void *));
    if (tables->items == NULL)
        return tfs_no_memory(error);
    for (; tables->count < count; tables->count++)
        TFS_TRY(tfs_table_decode(cursor, &tables->items[tables->count], error));
    TFS_TRY(put_tables(cursor, tables, catalog, error));
    cursor->failed |= cursor->left > 0;
    return tfs_cursor_check(cursor, "a copy of the catalog", error);
}

int tfs_catalog_import(struct tfs_cursor *cursor, const struct tfs_catalog *base,
                       const struct tfs_catalog **out, struct tfs_error *error)
{
    struct tfs_catalog *catalog = NULL;
    struct tfs_tables tables = {0};
    TFS_TRY(tfs_catalog_copy(base, &catalog, error));
    int code = import(cursor, base, catalog, &tables, error);
    tfs_tables_destroy(&tables);
    if (code == 0)
        *out = catalog;
    else
        tfs_catalog_release(catalog);
    return code;
}

/*     id 0     header  next_id  record_count (varints)  stamp:slice
 *     others   kind:u8 (1 is a table)  the table, as in record.h
 */
#include "meta/catalog.h"

#include "base/frame.h"
#include "base/monitor.h"
#include "meta/index.h"
#include "meta/store.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct tfs_format catalog_format = {"TFSCATLG", 1, "catalog"};

enum {
    ROOT_ID = 0,
    TABLE_RECORD = 1
};

struct tfs_catalog {
    struct tfs_monitor saving; /* guards `store`, and is taken first */
    struct tfs_store *store;

    struct tfs_monitor lock; /* guards the rest */
    struct tfs_table_index index;
    uint64_t next_id;
    struct tfs_buffer stamp;
    TFS_LIST(uint64_t) unsaved; /* the table_id of each change since the last save */
};

struct loading {
    struct tfs_catalog *catalog;
    bool has_root;
    uint64_t record_count;
};

static int load_root(struct loading *loading, struct tfs_cursor *cursor, struct tfs_error *error)
{
    TFS_TRY(tfs_header_read(cursor, &catalog_format, error));
    loading->has_root = true;
    loading->catalog->next_id = tfs_cursor_varint(cursor);
    loading->record_count = tfs_cursor_varint(cursor);
    struct tfs_slice stamp = tfs_cursor_slice(cursor);
    tfs_buffer_put(&loading->catalog->stamp, stamp.data, stamp.size);
    TFS_TRY(tfs_cursor_check(cursor, "the catalog's root", error));
    return tfs_buffer_check(&loading->catalog->stamp, error);
}

static int load_item(void *context, struct tfs_store_item item, struct tfs_error *error)
{
    struct loading *loading = context;
    struct tfs_table_index *index = &loading->catalog->index;
    struct tfs_cursor cursor = tfs_cursor_of(item.value);
    if (item.id == ROOT_ID)
        return load_root(loading, &cursor, error);
    if (!loading->has_root || tfs_cursor_u8(&cursor) != TABLE_RECORD)
        return tfs_fail(error, EIO, "record %" PRIu64 " is not of this catalog", item.id);
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_table_decode(&cursor, &table, error));
    int code = table->id == item.id && tfs_table_index_find(index, table->name) == NULL
                   ? tfs_table_index_set(index, table->id, table, error)
                   : tfs_fail(error, EIO, "record %" PRIu64 " contradicts the others", item.id);
    tfs_table_release(table);
    return code;
}

static int load(struct tfs_catalog *catalog, const char *directory, bool create,
                struct tfs_error *error)
{
    struct loading loading = {.catalog = catalog};
    TFS_TRY(tfs_store_read(catalog->store, load_item, &loading, error));
    if (loading.record_count != catalog->index.by_id.count)
        return tfs_fail(error, EIO, "the catalog in %s has %zu records, and should have %" PRIu64,
                        directory, catalog->index.by_id.count, loading.record_count);
    if (loading.has_root)
        return 0;
    if (!create)
        return tfs_fail(error, EIO, "the catalog in %s is missing: its file is empty", directory);
    struct tfs_buffer stamp = {0};
    TFS_TRY(TFS_PUSH(&catalog->unsaved, ROOT_ID, error));
    int code = tfs_catalog_save(catalog, &stamp, error);
    tfs_buffer_destroy(&stamp);
    return code;
}

int tfs_catalog_open(struct tfs_env *env, const char *directory, bool create,
                     struct tfs_buffer *stamp, struct tfs_catalog **out, struct tfs_error *error)
{
    struct tfs_catalog *catalog = calloc(1, sizeof *catalog);
    if (catalog == NULL)
        return tfs_no_memory(error);
    tfs_monitor_init(&catalog->saving, env);
    tfs_monitor_init(&catalog->lock, env);
    catalog->next_id = TFS_FIRST_CATALOG_ID;
    int code = tfs_store_open(env, directory, create, &catalog->store, error);
    if (code == 0)
        code = load(catalog, directory, create, error);
    tfs_buffer_put(stamp, catalog->stamp.data, catalog->stamp.size);
    if (code == 0)
        code = tfs_buffer_check(stamp, error);
    if (code != 0) {
        tfs_catalog_destroy(catalog);
        return code;
    }
    *out = catalog;
    return 0;
}

void tfs_catalog_destroy(struct tfs_catalog *catalog)
{
    if (catalog == NULL)
        return;
    tfs_store_destroy(catalog->store);
    tfs_table_index_destroy(&catalog->index);
    tfs_buffer_destroy(&catalog->stamp);
    free(catalog->unsaved.items);
    free(catalog);
}

static const struct tfs_table *retain_and_unlock(struct tfs_catalog *catalog,
                                                 const struct tfs_table *table)
{
    if (table != NULL)
        tfs_table_retain(table);
    tfs_unlock(&catalog->lock);
    return table;
}

const struct tfs_table *tfs_catalog_find(struct tfs_catalog *catalog, const char *name)
{
    tfs_lock(&catalog->lock);
    return retain_and_unlock(catalog, tfs_table_index_find(&catalog->index, name));
}

const struct tfs_table *tfs_catalog_get(struct tfs_catalog *catalog, uint64_t table_id)
{
    tfs_lock(&catalog->lock);
    return retain_and_unlock(catalog, tfs_table_index_get(&catalog->index, table_id));
}

int tfs_catalog_list(struct tfs_catalog *catalog, struct tfs_tables *out, struct tfs_error *error)
{
    tfs_lock(&catalog->lock);
    const tfs_table_list *tables = &catalog->index.by_name;
    *out = (struct tfs_tables){calloc(tables->count + 1, sizeof(void *)), 0};
    for (; out->items != NULL && out->count < tables->count; out->count++)
        out->items[out->count] = tfs_table_retain(tables->items[out->count]);
    tfs_unlock(&catalog->lock);
    return out->items == NULL ? tfs_no_memory(error) : 0;
}

uint64_t tfs_catalog_next_id(struct tfs_catalog *catalog)
{
    tfs_lock(&catalog->lock);
    uint64_t next_id = catalog->next_id;
    tfs_unlock(&catalog->lock);
    return next_id;
}

static int make_change(struct tfs_catalog *catalog, const struct tfs_catalog_change *change,
                       struct tfs_error *error)
{
    TFS_TRY(TFS_RESERVE(&catalog->unsaved, 1, error));
    if (tfs_buffer_reserve(&catalog->stamp, change->stamp.size) == NULL)
        return tfs_no_memory(error);
    if (change->table_id != 0)
        TFS_TRY(tfs_table_index_set(&catalog->index, change->table_id, change->table, error));
    catalog->unsaved.items[catalog->unsaved.count++] = change->table_id;
    catalog->next_id += change->ids_taken;
    catalog->stamp.size = 0;
    tfs_buffer_put(&catalog->stamp, change->stamp.data, change->stamp.size);
    return 0;
}

int tfs_catalog_change(struct tfs_catalog *catalog, const struct tfs_catalog_change *change,
                       struct tfs_error *error)
{
    tfs_lock(&catalog->lock);
    int code = make_change(catalog, change, error);
    tfs_unlock(&catalog->lock);
    return code;
}

/* What one save writes. */
struct save {
    size_t change_count;
    TFS_LIST(struct tfs_store_item) items;
    struct tfs_arena values;
    struct tfs_buffer scratch;
};

static void encode_record(const struct tfs_catalog *catalog, uint64_t id, struct tfs_buffer *out)
{
    const struct tfs_table *table = tfs_table_index_get(&catalog->index, id);
    if (id == ROOT_ID) {
        tfs_header_put(out, &catalog_format);
        tfs_buffer_put_varint(out, catalog->next_id);
        tfs_buffer_put_varint(out, catalog->index.by_id.count);
        tfs_buffer_put_slice(out, tfs_buffer_slice(&catalog->stamp));
    } else if (table != NULL) {
        tfs_buffer_put_u8(out, TABLE_RECORD);
        tfs_table_encode(out, table);
    }
}

static int add_item(const struct tfs_catalog *catalog, uint64_t id, struct save *save,
                    struct tfs_error *error)
{
    save->scratch.size = 0;
    encode_record(catalog, id, &save->scratch);
    TFS_TRY(tfs_buffer_check(&save->scratch, error));
    struct tfs_store_item item = {id, tfs_buffer_slice(&save->scratch)};
    if (!tfs_arena_keep(&save->values, &item.value))
        return tfs_no_memory(error);
    return TFS_PUSH(&save->items, item, error);
}

static int plan_save(const struct tfs_catalog *catalog, struct save *save, struct tfs_buffer *stamp,
                     struct tfs_error *error)
{
    save->change_count = catalog->unsaved.count;
    if (save->change_count == 0)
        return 0;
    TFS_TRY(add_item(catalog, ROOT_ID, save, error));
    for (size_t i = 0; i < save->change_count; i++)
        if (catalog->unsaved.items[i] != ROOT_ID)
            TFS_TRY(add_item(catalog, catalog->unsaved.items[i], save, error));
    tfs_buffer_put(stamp, catalog->stamp.data, catalog->stamp.size);
    return tfs_buffer_check(stamp, error);
}

static int write_save(struct tfs_catalog *catalog, const struct save *save, struct tfs_error *error)
{
    TFS_TRY(tfs_store_write(catalog->store, save->items.items, save->items.count, error));
    tfs_lock(&catalog->lock);
    catalog->unsaved.count -= save->change_count;
    memmove(catalog->unsaved.items, catalog->unsaved.items + save->change_count,
            catalog->unsaved.count * sizeof *catalog->unsaved.items);
    tfs_unlock(&catalog->lock);
    return 0;
}

int tfs_catalog_save(struct tfs_catalog *catalog, struct tfs_buffer *stamp, struct tfs_error *error)
{
    struct save save = {0};
    tfs_lock(&catalog->saving);
    tfs_lock(&catalog->lock);
    int code = plan_save(catalog, &save, stamp, error);
    tfs_unlock(&catalog->lock);
    if (code == 0 && save.change_count > 0)
        code = write_save(catalog, &save, error);
    tfs_unlock(&catalog->saving);
    free(save.items.items);
    tfs_arena_destroy(&save.values);
    tfs_buffer_destroy(&save.scratch);
    return code;
}

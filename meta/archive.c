/*     id 0     header  record_count  stamp:slice  the root, as in catalog.h
 *     others   kind:u8 (1 is a table)  the table, as in record.h
 */
#include "meta/archive.h"

#include "base/frame.h"
#include "meta/store.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct tfs_format catalog_format = {"TFSCATLG", 1, "catalog"};

enum {
    ROOT_ID = 0,
    TABLE_RECORD = 1
};

struct tfs_archive {
    struct tfs_store *store;
    const struct tfs_catalog *catalog;
};

struct loading {
    struct tfs_catalog *catalog;
    struct tfs_buffer *stamp;
    bool has_root;
    uint64_t record_count;
};

static int load_root(struct loading *loading, struct tfs_cursor *cursor, struct tfs_error *error)
{
    TFS_TRY(tfs_header_read(cursor, &catalog_format, error));
    loading->has_root = true;
    loading->record_count = tfs_cursor_varint(cursor);
    struct tfs_slice stamp = tfs_cursor_slice(cursor);
    tfs_buffer_put(loading->stamp, stamp.data, stamp.size);
    TFS_TRY(tfs_catalog_decode_root(cursor, loading->catalog, error));
    return tfs_buffer_check(loading->stamp, error);
}

static int load_item(void *context, struct tfs_store_item item, struct tfs_error *error)
{
    struct loading *loading = context;
    struct tfs_table_index *index = &loading->catalog->tables;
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

static int load(struct tfs_archive *archive, const char *directory, bool create,
                struct tfs_buffer *stamp, struct tfs_error *error)
{
    struct loading loading = {.stamp = stamp};
    TFS_TRY(tfs_catalog_copy(NULL, &loading.catalog, error));
    archive->catalog = loading.catalog;
    TFS_TRY(tfs_store_read(archive->store, load_item, &loading, error));
    size_t count = loading.catalog->tables.by_id.count;
    if (loading.record_count != count)
        return tfs_fail(error, EIO, "the catalog in %s has %zu records, and should have %" PRIu64,
                        directory, count, loading.record_count);
    if (loading.has_root)
        return 0;
    if (!create)
        return tfs_fail(error, EIO, "the catalog in %s is missing: its file is empty", directory);
    return tfs_archive_save(archive, archive->catalog, tfs_slice_of(""), error);
}

int tfs_archive_open(struct tfs_env *env, const char *directory, bool create,
                     struct tfs_buffer *stamp, struct tfs_archive **out, struct tfs_error *error)
{
    struct tfs_archive *archive = calloc(1, sizeof *archive);
    if (archive == NULL)
        return tfs_no_memory(error);
    int code = tfs_store_open(env, directory, create ? TFS_OPEN_CREATE : TFS_OPEN_WRITE,
                              &archive->store, error);
    if (code == 0)
        code = load(archive, directory, create, stamp, error);
    if (code == 0)
        *out = archive;
    else
        tfs_archive_destroy(archive);
    return code;
}

int tfs_archive_read(struct tfs_env *env, const char *directory, const struct tfs_catalog **out,
                     struct tfs_error *error)
{
    struct tfs_archive archive = {0};
    struct tfs_buffer stamp = {0};
    int code = tfs_store_open(env, directory, TFS_OPEN_READ, &archive.store, error);
    if (code == 0)
        code = load(&archive, directory, false, &stamp, error);
    if (code == 0)
        *out = archive.catalog;
    else
        tfs_catalog_release(archive.catalog);
    tfs_store_destroy(archive.store);
    tfs_buffer_destroy(&stamp);
    return code;
}

void tfs_archive_destroy(struct tfs_archive *archive)
{
    if (archive == NULL)
        return;
    tfs_store_destroy(archive->store);
    tfs_catalog_release(archive->catalog);
    free(archive);
}

const struct tfs_catalog *tfs_archive_catalog(const struct tfs_archive *archive)
{
    return archive->catalog;
}

/* What one save writes. */
struct save {
    TFS_LIST(struct tfs_store_item) items;
    struct tfs_arena values;
    struct tfs_buffer scratch;
};

static int add_item(struct save *save, uint64_t id, struct tfs_error *error)
{
    TFS_TRY(tfs_buffer_check(&save->scratch, error));
    struct tfs_store_item item = {id, tfs_buffer_slice(&save->scratch)};
    save->scratch.size = 0;
    if (!tfs_arena_keep(&save->values, &item.value))
        return tfs_no_memory(error);
    return TFS_PUSH(&save->items, item, error);
}

static int add_table(struct save *save, const struct tfs_table *table, struct tfs_error *error)
{
    tfs_buffer_put_u8(&save->scratch, TABLE_RECORD);
    tfs_table_encode(&save->scratch, table);
    return add_item(save, table->id, error);
}

static int add_change(void *save, const struct tfs_table *before, const struct tfs_table *after,
                      struct tfs_error *error)
{
    return after != NULL ? add_table(save, after, error) : add_item(save, before->id, error);
}

static int store(struct tfs_archive *archive, const struct tfs_catalog *catalog,
                 struct tfs_slice stamp, bool whole, struct tfs_error *error)
{
    struct save save = {0};
    tfs_header_put(&save.scratch, &catalog_format);
    tfs_buffer_put_varint(&save.scratch, catalog->tables.by_id.count);
    tfs_buffer_put_slice(&save.scratch, stamp);
    tfs_catalog_encode_root(&save.scratch, catalog);
    int code = add_item(&save, ROOT_ID, error);
    for (size_t i = 0; whole && code == 0 && i < catalog->tables.by_id.count; i++)
        code = add_table(&save, catalog->tables.by_id.items[i], error);
    if (code == 0 && !whole)
        code = tfs_catalog_compare(archive->catalog, catalog, add_change, &save, error);
    if (code == 0)
        code = (whole ? tfs_store_replace : tfs_store_write)(archive->store, save.items.items,
                                                             save.items.count, error);
    if (code == 0) {
        const struct tfs_catalog *before = archive->catalog;
        archive->catalog = tfs_catalog_retain(catalog);
        tfs_catalog_release(before);
    }
    free(save.items.items);
    tfs_arena_destroy(&save.values);
    tfs_buffer_destroy(&save.scratch);
    return code;
}

int tfs_archive_save(struct tfs_archive *archive, const struct tfs_catalog *catalog,
                     struct tfs_slice stamp, struct tfs_error *error)
{
    return store(archive, catalog, stamp, false, error);
}

int tfs_archive_rewrite(struct tfs_archive *archive, const struct tfs_catalog *catalog,
                        struct tfs_slice stamp, struct tfs_error *error)
{
    return store(archive, catalog, stamp, true, error);
}

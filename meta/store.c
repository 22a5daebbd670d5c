/* A key is an id, big-endian so that it sorts. A value is followed by the CRC of its key and it. */
#include "meta/store.h"

#include "base/file.h"
#include "base/frame.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <lmdb.h>
#include <stdlib.h>

enum {
    FIRST_MAP_BYTES = 1024 * 1024, /* of addresses; the file is only as long as its pages */
    FULL_DISK_BYTES = 1024 * 1024, /* a disk with less room than this counts as full */
    FILE_MODE = 0600
};

struct tfs_store {
    struct tfs_env *env;
    struct tfs_path directory;
    MDB_env *lmdb;
    struct tfs_path path;
};

static int check(const struct tfs_store *store, int result, const char *action,
                 struct tfs_error *error)
{
    if (result == 0)
        return 0;
    return tfs_fail(error, result > 0 ? result : EIO, "cannot %s %s: %s", action, store->path.text,
                    mdb_strerror(result));
}

/* Touching the map past the file's end is SIGBUS, whereas a page of zeros is an error. A sound file
 * may be short too, since LMDB does not write pages that it freed at once. */
static int cover_map(const struct tfs_store *store, struct tfs_env *env, struct tfs_error *error)
{
    MDB_envinfo info;
    MDB_stat stat;
    TFS_TRY(check(store, mdb_env_info(store->lmdb, &info), "open", error));
    TFS_TRY(check(store, mdb_env_stat(store->lmdb, &stat), "open", error));
    uint64_t wanted = ((uint64_t)info.me_last_pgno + 1) * stat.ms_psize;
    uint64_t size = 0;
    struct tfs_file *file = NULL;
    TFS_TRY(tfs_file_open(env, store->path.text, TFS_OPEN_WRITE, &file, error));
    int code = tfs_file_size(file, &size, error);
    if (code == 0 && size < wanted)
        code = tfs_file_truncate(file, wanted, error);
    tfs_file_close(file);
    return code;
}

static int check_exists(const struct tfs_store *store, struct tfs_env *env, struct tfs_error *error)
{
    struct tfs_file *file = NULL;
    int code = tfs_file_open(env, store->path.text, TFS_OPEN_READ, &file, error);
    tfs_file_close(file);
    return code == ENOENT ? tfs_fail(error, EIO, "the catalog %s is missing", store->path.text)
                          : code;
}

static int map_file(struct tfs_store *store, unsigned flags, struct tfs_error *error)
{
    TFS_TRY(check(store, mdb_env_create(&store->lmdb), "open", error));
    TFS_TRY(check(store, mdb_env_set_mapsize(store->lmdb, FIRST_MAP_BYTES), "open", error));
    /* The node holds its directory and the caller takes turns, so no lock file is needed. */
    flags |= MDB_NOLOCK | MDB_NOTLS | MDB_NOSUBDIR;
    TFS_TRY(
        check(store, mdb_env_open(store->lmdb, store->path.text, flags, FILE_MODE), "open", error));
    int handle = -1;
    TFS_TRY(check(store, mdb_env_get_fd(store->lmdb, &handle), "open", error));
    fcntl(handle, F_SETFD, FD_CLOEXEC);
    return 0;
}

static int open_lmdb(struct tfs_store *store, struct tfs_env *env, const char *directory,
                     enum tfs_open_mode mode, struct tfs_error *error)
{
    bool create = mode == TFS_OPEN_CREATE;
    store->env = env;
    TFS_TRY(tfs_path_format(&store->directory, error, "%s", directory));
    TFS_TRY(tfs_path_format(&store->path, error, "%s/data.mdb", directory));
    TFS_TRY(create ? tfs_directory_make(env, directory, error) : check_exists(store, env, error));
    TFS_TRY(map_file(store, mode == TFS_OPEN_READ ? MDB_RDONLY : 0, error));
    if (mode == TFS_OPEN_READ)
        return 0;
    TFS_TRY(cover_map(store, env, error));
    /* A killed process's last commit may be only in the page cache, and log will go because of it.
     */
    TFS_TRY(check(store, mdb_env_sync(store->lmdb, 1), "sync", error));
    return create ? tfs_directory_sync(env, directory, error) : 0;
}

int tfs_store_open(struct tfs_env *env, const char *directory, enum tfs_open_mode mode,
                   struct tfs_store **out, struct tfs_error *error)
{
    struct tfs_store *store = calloc(1, sizeof *store);
    if (store == NULL)
        return tfs_no_memory(error);
    int code = open_lmdb(store, env, directory, mode, error);
    if (code != 0) {
        tfs_store_destroy(store);
        return code;
    }
    *out = store;
    return 0;
}

void tfs_store_destroy(struct tfs_store *store)
{
    if (store != NULL && store->lmdb != NULL)
        mdb_env_close(store->lmdb);
    free(store);
}

static uint32_t item_crc(struct tfs_store_item item)
{
    uint64_t key = htobe64(item.id);
    return tfs_crc32(tfs_crc32(0, &key, sizeof key), item.value.data, item.value.size);
}

static int decode_item(MDB_val key, MDB_val value, struct tfs_store_item *item,
                       struct tfs_error *error)
{
    struct tfs_cursor key_cursor = {key.mv_data, key.mv_size, false};
    struct tfs_cursor cursor = {value.mv_data, value.mv_size, false};
    item->id = be64toh(tfs_cursor_u64(&key_cursor));
    item->value = tfs_cursor_bytes(&cursor, cursor.left - sizeof(uint32_t));
    if (tfs_cursor_u32(&cursor) != item_crc(*item) || cursor.failed || key_cursor.failed)
        return tfs_fail(error, EIO, "record %" PRIu64 " fails its checksum", item->id);
    return 0;
}

int tfs_store_read(struct tfs_store *store,
                   int (*visit)(void *context, struct tfs_store_item, struct tfs_error *),
                   void *context, struct tfs_error *error)
{
    MDB_txn *transaction = NULL;
    MDB_cursor *cursor = NULL;
    MDB_dbi database = 0;
    MDB_val key;
    MDB_val value;
    TFS_TRY(
        check(store, mdb_txn_begin(store->lmdb, NULL, MDB_RDONLY, &transaction), "read", error));
    int result = mdb_dbi_open(transaction, NULL, 0, &database);
    if (result == 0)
        result = mdb_cursor_open(transaction, database, &cursor);
    int code = 0;
    while (code == 0 && result == 0 &&
           (result = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == 0) {
        struct tfs_store_item item;
        if (decode_item(key, value, &item, error) != 0 || visit(context, item, error) != 0)
            code = tfs_context(error, "%s", store->path.text);
    }
    mdb_cursor_close(cursor);
    mdb_txn_abort(transaction);
    TFS_TRY(code);
    return check(store, result == MDB_NOTFOUND ? 0 : result, "read", error);
}

/* These two give LMDB's results. */

static int write_item(MDB_txn *transaction, MDB_dbi database, struct tfs_store_item item)
{
    uint64_t id = htobe64(item.id);
    MDB_val key = {sizeof id, &id};
    if (item.value.size == 0) {
        int result = mdb_del(transaction, database, &key, NULL);
        return result == MDB_NOTFOUND ? 0 : result;
    }
    uint32_t crc = item_crc(item);
    MDB_val room = {item.value.size + sizeof crc, NULL};
    TFS_TRY(mdb_put(transaction, database, &key, &room, MDB_RESERVE));
    memcpy(room.mv_data, item.value.data, item.value.size);
    memcpy((char *)room.mv_data + item.value.size, &crc, sizeof crc);
    return 0;
}

static int write_items(MDB_env *lmdb, const struct tfs_store_item *items, size_t count)
{
    MDB_txn *transaction = NULL;
    MDB_dbi database = 0;
    TFS_TRY(mdb_txn_begin(lmdb, NULL, 0, &transaction));
    int result = mdb_dbi_open(transaction, NULL, 0, &database);
    for (size_t i = 0; result == 0 && i < count; i++)
        result = write_item(transaction, database, items[i]);
    if (result == 0)
        return mdb_txn_commit(transaction);
    mdb_txn_abort(transaction);
    return result;
}

static bool is_disk_full(const struct tfs_store *store)
{
    struct tfs_space space;
    return store->env->space(store->env, store->directory.text, &space) == 0 &&
           space.free_bytes < FULL_DISK_BYTES;
}

int tfs_store_write(struct tfs_store *store, const struct tfs_store_item *items, size_t count,
                    struct tfs_error *error)
{
    if (store->lmdb == NULL)
        return tfs_fail(error, EIO, "cannot write %s until a restart", store->path.text);
    int result;
    while ((result = write_items(store->lmdb, items, count)) == MDB_MAP_FULL) {
        MDB_envinfo info;
        TFS_TRY(check(store, mdb_env_info(store->lmdb, &info), "grow", error));
        if (check(store, mdb_env_set_mapsize(store->lmdb, info.me_mapsize * 2), "grow", error)) {
            /* It has given up the old map, and would crash if used. */
            mdb_env_close(store->lmdb);
            store->lmdb = NULL;
            return tfs_error_code(error);
        }
    }
    /* LMDB gives EIO for a write that the disk had room for only in part. */
    return check(store, result == EIO && is_disk_full(store) ? ENOSPC : result, "write", error);
}

static int fill_and_rename(struct tfs_store *fresh, const struct tfs_store *store,
                           const struct tfs_store_item *items, size_t count,
                           struct tfs_error *error)
{
    TFS_TRY(tfs_file_remove(store->env, fresh->path.text, error));
    TFS_TRY(map_file(fresh, 0, error));
    TFS_TRY(tfs_store_write(fresh, items, count, error));
    return check(store, store->env->rename(store->env, fresh->path.text, store->path.text),
                 "replace", error);
}

int tfs_store_replace(struct tfs_store *store, const struct tfs_store_item *items, size_t count,
                      struct tfs_error *error)
{
    struct tfs_store fresh = {.env = store->env, .directory = store->directory};
    TFS_TRY(tfs_path_format(&fresh.path, error, "%s.tmp", store->path.text));
    int code = fill_and_rename(&fresh, store, items, count, error);
    if (code != 0) {
        mdb_env_close(fresh.lmdb);
        store->env->remove(store->env, fresh.path.text);
        return code;
    }
    mdb_env_close(store->lmdb);
    store->lmdb = NULL;
    code = tfs_directory_sync(store->env, store->directory.text, error);
    /* After a failure a crash may leave either file, so neither takes more changes. */
    if (code == 0)
        store->lmdb = fresh.lmdb;
    else
        mdb_env_close(fresh.lmdb);
    return code;
}

/* It opens each part as a start would, through an env that writes nothing. */
#include "cluster/node/check.h"

#include "base/file.h"
#include "cluster/node/identity.h"
#include "engine/cfile/cfile.h"
#include "engine/tablet/tablet.h"
#include "meta/archive.h"

#include <inttypes.h>
#include <stdlib.h>

#define MEMORY_BYTES (64 * TFS_MIB)

struct checker {
    struct tfs_env env;
    struct tfs_env *real;
    struct tfs_check *check;
    const char *directory;
    struct tfs_identity identity;
    const struct tfs_catalog *catalog; /* or NULL */
    struct tfs_tablet_home home;
};

static int open_to_read(struct tfs_env *env, const char *path, enum tfs_open_mode mode, int *handle)
{
    struct tfs_env *real = TFS_CONTAINER(env, struct checker, env)->real;
    bool makes = mode == TFS_OPEN_CREATE || mode == TFS_OPEN_SCRATCH;
    return makes ? EROFS : real->open(real, path, TFS_OPEN_READ, handle);
}

static int skip_write(struct tfs_env *env, int handle, uint64_t offset, const void *data,
                      size_t size)
{
    (void)env, (void)handle, (void)offset, (void)data, (void)size;
    return 0;
}

static int skip_truncate(struct tfs_env *env, int handle, uint64_t size)
{
    (void)env, (void)handle, (void)size;
    return 0;
}

static int skip_path(struct tfs_env *env, const char *path)
{
    (void)env, (void)path;
    return 0;
}

static int skip_rename(struct tfs_env *env, const char *from, const char *to)
{
    (void)env, (void)from, (void)to;
    return EROFS;
}

/* True if all is well. */
static bool judge(struct checker *checker, int code, const struct tfs_error *error)
{
    if (code != 0) {
        bool newer = code == ENOTSUP;
        checker->check->newer += newer;
        checker->check->damaged += !newer;
        checker->check->report(checker->check->context, newer, error->message);
    }
    return code == 0;
}

static void take_log_line(void *context, enum tfs_log_level level, const char *line)
{
    struct tfs_error error;
    if (level == TFS_LOG_ERROR)
        judge(context, tfs_fail(&error, EIO, "%s", line), &error);
}

/* A missing folder has none. */
static int count_files(struct tfs_env *env, const char *directory, const char *folder,
                       const char *suffix, size_t *count, struct tfs_error *error)
{
    struct tfs_path path;
    uint64_t *numbers = NULL;
    TFS_TRY(tfs_path_format(&path, error, "%s/%s", directory, folder));
    int code = tfs_directory_numbers(env, path.text, suffix, &numbers, count, error);
    free(numbers);
    return code == ENOENT ? 0 : code;
}

int tfs_node_check_has_log(struct tfs_env *env, const char *directory, bool has_catalog,
                           struct tfs_error *error)
{
    size_t segments = 0;
    size_t manifests = 0;
    TFS_TRY(count_files(env, directory, "wal", ".wal", &segments, error));
    if (segments == 0)
        TFS_TRY(count_files(env, directory, "tablets", TFS_MANIFEST_SUFFIX, &manifests, error));
    if (segments == 0 && (has_catalog || manifests > 0))
        return tfs_fail(error, EIO, "the log %s/wal is missing", directory);
    return 0;
}

static int check_log(struct checker *checker, struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_raftlog *raftlog = NULL;
    TFS_TRY(tfs_node_check_has_log(&checker->env, checker->directory, checker->identity.has_catalog,
                                   error));
    TFS_TRY(tfs_path_format(&path, error, "%s/wal", checker->directory));
    TFS_TRY(tfs_raftlog_open(checker->home.runtime, path.text, checker->identity.server_id,
                             &raftlog, error));
    tfs_raftlog_destroy(raftlog);
    return 0;
}

static int check_catalog(struct checker *checker, struct tfs_error *error)
{
    struct tfs_path path;
    TFS_TRY(tfs_path_format(&path, error, "%s/catalog", checker->directory));
    TFS_TRY(tfs_archive_probe(&checker->env, path.text, error));
    return tfs_archive_read(&checker->env, path.text, &checker->catalog, error);
}

static void name_tablet(const struct checker *checker, uint64_t id, struct tfs_error *error)
{
    const tfs_table_list *tables =
        checker->catalog != NULL ? &checker->catalog->tables.by_id : NULL;
    tfs_error_prefix(error, "tablet %" PRIu64, id);
    for (size_t i = 0; tables != NULL && i < tables->count; i++)
        for (size_t j = 0; j < tables->items[i]->tablet_count; j++)
            if (tables->items[i]->tablet_ids[j] == id)
                tfs_error_prefix(error, "table %s", tables->items[i]->name);
}

static void check_tablet(struct checker *checker, uint64_t id)
{
    struct tfs_error error;
    struct tfs_tablet *tablet = NULL;
    tfs_block_list blocks = {0};
    checker->check->tablets++;
    if (tfs_tablet_create(&checker->home, id, &tablet, &error) != 0 ||
        tfs_tablet_load(tablet, &error) != 0 ||
        tfs_tablet_list_blocks(tablet, &blocks, &error) != 0) {
        name_tablet(checker, id, &error);
        judge(checker, tfs_error_code(&error), &error);
    }
    for (size_t i = 0; i < blocks.count; i++) {
        const struct tfs_block_place *place = tfs_block_place(blocks.items[i]);
        checker->check->blocks++;
        checker->check->bytes += place->length;
        if (tfs_cfile_verify(blocks.items[i], &error) == 0)
            continue;
        tfs_error_prefix(&error, "%s/data/%" PRIu64 ".data", checker->directory, place->container);
        name_tablet(checker, id, &error);
        judge(checker, tfs_error_code(&error), &error);
    }
    tfs_block_list_destroy(&blocks);
    tfs_tablet_destroy(tablet);
}

/* Only a master's directory says which replicas it should have. */
static void check_none_lost(struct checker *checker, const struct tfs_table *table,
                            const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < table->tablet_count; i++) {
        const struct tfs_holder *holder =
            tfs_placement_find(&table->placements[i], checker->identity.server_id);
        bool lost = holder != NULL && !holder->leaving &&
                    holder->since <= checker->identity.reconciled.revision;
        for (size_t j = 0; lost && j < count; j++)
            lost = ids[j] != table->tablet_ids[i];
        if (lost)
            check_tablet(checker, table->tablet_ids[i]);
    }
}

static int check_tablets(struct checker *checker, struct tfs_error *error)
{
    struct tfs_path data;
    struct tfs_path manifests;
    uint64_t *ids = NULL;
    size_t count = 0;
    TFS_TRY(tfs_path_format(&data, error, "%s/data", checker->directory));
    TFS_TRY(tfs_path_format(&manifests, error, "%s/tablets", checker->directory));
    TFS_TRY(tfs_blocks_open(checker->home.runtime, data.text, &checker->home.blocks, error));
    checker->home.directory = manifests.text;
    int code = tfs_directory_numbers(&checker->env, manifests.text, TFS_MANIFEST_SUFFIX, &ids,
                                     &count, error);
    for (size_t i = 0; i < count; i++)
        check_tablet(checker, ids[i]);
    const struct tfs_catalog *catalog = code == 0 ? checker->catalog : NULL;
    for (size_t i = 0; catalog != NULL && i < catalog->tables.by_id.count; i++)
        check_none_lost(checker, catalog->tables.by_id.items[i], ids, count);
    free(ids);
    tfs_blocks_destroy(checker->home.blocks);
    checker->home.directory = NULL;
    return code;
}

static int check_all(struct checker *checker, struct tfs_error *error)
{
    struct tfs_error cause;
    bool flawed = false;
    int code =
        tfs_identity_read(&checker->env, checker->directory, &checker->identity, &flawed, &cause);
    if (code == ENOENT)
        return tfs_fail(error, EINVAL, "%s is not a tabletfs data directory: it has no identity",
                        checker->directory);
    bool known = judge(checker, code, &cause);
    if (known && flawed)
        judge(checker,
              tfs_fail(&cause, EIO,
                       "%s/identity: one of its two copies is damaged; a start writes it again",
                       checker->directory),
              &cause);
    if (known && checker->identity.cluster_id == 0)
        return 0;
    if (known && checker->identity.has_catalog)
        judge(checker, check_catalog(checker, &cause), &cause);
    struct tfs_runtime_options options = {&checker->env,      MEMORY_BYTES,  1,
                                          checker->directory, take_log_line, checker};
    TFS_TRY(tfs_runtime_create(&options, &checker->home.runtime, error));
    if (known)
        judge(checker, check_log(checker, &cause), &cause);
    judge(checker, check_tablets(checker, &cause), &cause);
    tfs_runtime_destroy(checker->home.runtime);
    return 0;
}

int tfs_node_check(struct tfs_env *env, const char *directory, struct tfs_check *check,
                   struct tfs_error *error)
{
    struct checker checker = {*env, env, check, .directory = directory};
    checker.env.open = open_to_read;
    checker.env.write = skip_write;
    checker.env.truncate = skip_truncate;
    checker.env.remove = checker.env.make_directory = skip_path;
    checker.env.rename = skip_rename;
    struct tfs_file *claim = NULL;
    TFS_TRY(tfs_file_open(env, directory, TFS_OPEN_READ, &claim, error));
    int code = tfs_file_claim(claim, error);
    if (code == EWOULDBLOCK)
        code = tfs_fail(error, EBUSY,
                        "%s is in use; stop its process first, or write scrub to a table's ctl",
                        directory);
    if (code == 0)
        code = check_all(&checker, error);
    tfs_catalog_release(checker.catalog);
    tfs_cluster_destroy(&checker.identity.cluster);
    tfs_file_close(claim);
    return code;
}

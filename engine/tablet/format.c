/* Makes new tablets. A table may have a thousand, so their manifests share their waits. */
#include "engine/tablet/manifest.h"

enum {
    FILES_AT_ONCE = 32 /* each holds a descriptor */
};

static int make_empty(struct tfs_tablet *tablet, const struct tfs_tablet_origin *origin,
                      struct tfs_error *error)
{
    tablet->site.next_rowset_id = 1;
    tablet->epoch = 1;
    /* A range that was added has been empty since the table began. */
    uint64_t version = TFS_MAX(origin->version, origin->schema->past.since);
    tablet->applied.version = tablet->flushed.version = version;
    tablet->history.oldest = tablet->history.floor = origin->version;
    tablet->ledger.clock = version;
    tfs_ledger_encode(&tablet->flushed.ledger, &tablet->ledger);
    TFS_TRY(tfs_buffer_check(&tablet->flushed.ledger, error));
    return tfs_tablet_make_stores(tablet, origin, error);
}

static int name_files(const struct tfs_tablet *tablet, struct tfs_path *path,
                      struct tfs_path *temporary, struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_manifest_path(tablet, path, error));
    return tfs_path_format(temporary, error, "%s.tmp", path->text);
}

static int begin_manifest(struct tfs_tablet *tablet, struct tfs_file **file,
                          struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_path temporary;
    struct tfs_buffer bytes = {0};
    TFS_TRY(name_files(tablet, &path, &temporary, error));
    TFS_TRY(tfs_file_open(tablet->site.runtime->env, temporary.text, TFS_OPEN_CREATE, file, error));
    int code = tfs_manifest_encode(tablet, &bytes, &tablet->named, error);
    if (code == 0)
        code = tfs_file_write(*file, 0, bytes.data, bytes.size, error);
    if (code == 0)
        tfs_file_write_back(*file, 0, bytes.size);
    tfs_buffer_destroy(&bytes);
    return code;
}

/* Gives the file its name, or after an earlier failure removes it. */
static int end_manifest(struct tfs_tablet *tablet, int code, struct tfs_error *error)
{
    struct tfs_env *env = tablet->site.runtime->env;
    struct tfs_path path;
    struct tfs_path temporary;
    TFS_TRY(name_files(tablet, &path, &temporary, error));
    if (code == 0 && (code = env->rename(env, temporary.text, path.text)) != 0)
        tfs_error_set(error, code, "cannot make %s: %s", path.text, strerrordesc_np(code));
    if (code != 0)
        env->remove(env, temporary.text);
    return code;
}

/* With all the writes under way, the first sync carries the rest. */
static int write_manifests(struct tfs_tablet *const *tablets, size_t count, struct tfs_error *error)
{
    struct tfs_file *files[FILES_AT_ONCE] = {0};
    int code = 0;
    for (size_t i = 0; code == 0 && i < count; i++)
        code = begin_manifest(tablets[i], &files[i], error);
    for (size_t i = 0; code == 0 && i < count; i++)
        code = tfs_file_sync(files[i], error);
    for (size_t i = 0; i < count && files[i] != NULL; i++) {
        tfs_file_close(files[i]);
        code = end_manifest(tablets[i], code, error);
    }
    return code;
}

int tfs_tablets_format(struct tfs_tablet *const *tablets, const struct tfs_tablet_origin *origins,
                       size_t count, struct tfs_error *error)
{
    if (count == 0)
        return 0;
    for (size_t i = 0; i < count; i++)
        TFS_TRY(make_empty(tablets[i], &origins[i], error));
    for (size_t i = 0; i < count; i += FILES_AT_ONCE)
        TFS_TRY(write_manifests(tablets + i, TFS_MIN(count - i, (size_t)FILES_AT_ONCE), error));
    return tfs_directory_sync(tablets[0]->site.runtime->env, tablets[0]->directory, error);
}

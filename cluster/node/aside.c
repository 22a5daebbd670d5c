#include "cluster/node/aside.h"

#include "engine/tablet/tablet.h"

#include <inttypes.h>
#include <stdlib.h>

#define SUFFIX ".aside"

enum {
    DECIMAL = 10
};

/* Manifests say which tablets the rest belongs to, so they are removed last. */
static const char *const folders[] = {"data", "catalog", "wal", "tablets"};

struct walk {
    struct tfs_env *env;
    const char *directory;
    int (*visit)(struct walk *, const char *name, const char *path);
    uint64_t number;
    tfs_aside_tablets *tablets;
    struct tfs_error *error;

    struct tfs_path folder;
    bool changed; /* the folder */
    bool failed;  /* a visit */
};

static int visit_name(void *context, const char *name)
{
    struct walk *walk = context;
    struct tfs_path path;
    int code = tfs_path_format(&path, walk->error, "%s/%s", walk->folder.text, name);
    if (code == 0)
        code = walk->visit(walk, name, path.text);
    walk->failed = code != 0;
    return code;
}

/* A missing folder is an empty one. NULL stands for the directory itself. */
static int walk_folder(struct walk *walk, const char *folder)
{
    walk->changed = false;
    TFS_TRY(tfs_path_format(&walk->folder, walk->error, "%s%s%s", walk->directory,
                            folder != NULL ? "/" : "", folder != NULL ? folder : ""));
    int code = walk->env->list(walk->env, walk->folder.text, visit_name, walk);
    if (walk->failed)
        return code;
    if (code != 0 && code != ENOENT)
        return tfs_fail(walk->error, code, "cannot list %s: %s", walk->folder.text,
                        strerrordesc_np(code));
    return walk->changed ? tfs_directory_sync(walk->env, walk->folder.text, walk->error) : 0;
}

static int walk_folders(struct walk *walk)
{
    for (size_t i = 0; i < TFS_COUNT(folders); i++)
        TFS_TRY(walk_folder(walk, folders[i]));
    return 0;
}

static int note_number(struct walk *walk, const char *name, const char *path)
{
    const char *suffix = strstr(name, SUFFIX);
    (void)path;
    uint64_t number = suffix != NULL ? strtoull(suffix + strlen(SUFFIX), NULL, DECIMAL) : 0;
    walk->number = TFS_MAX(walk->number, number);
    return 0;
}

static int move_file(struct walk *walk, const char *name, const char *path)
{
    struct tfs_path to;
    /* An earlier attempt may have renamed it, and not come to the sync. */
    walk->changed = true;
    if (strstr(name, SUFFIX) != NULL || strcmp(name, "lost+found") == 0)
        return 0;
    TFS_TRY(tfs_path_format(&to, walk->error, "%s" SUFFIX "%" PRIu64, path, walk->number));
    int code = walk->env->rename(walk->env, path, to.text);
    return code == 0
               ? 0
               : tfs_fail(walk->error, code, "cannot make %s: %s", to.text, strerrordesc_np(code));
}

int tfs_aside_move(struct tfs_env *env, const char *directory, struct tfs_path *identity,
                   struct tfs_error *error)
{
    struct walk walk = {env, directory, note_number, .error = error};
    TFS_TRY(walk_folder(&walk, NULL));
    walk.number++;
    walk.visit = move_file;
    TFS_TRY(walk_folders(&walk));
    return tfs_path_format(identity, error, "%s/identity" SUFFIX "%" PRIu64, directory,
                           walk.number);
}

int tfs_aside_exists(struct tfs_env *env, const char *directory, bool *exists,
                     struct tfs_error *error)
{
    struct walk walk = {env, directory, note_number, .error = error};
    TFS_TRY(walk_folder(&walk, NULL));
    *exists = walk.number > 0;
    return 0;
}

static int note_tablet(struct walk *walk, const char *name, const char *path)
{
    (void)path;
    if (strstr(name, TFS_MANIFEST_SUFFIX SUFFIX) == NULL)
        return 0;
    return TFS_PUSH(walk->tablets, strtoull(name, NULL, DECIMAL), walk->error);
}

int tfs_aside_list(struct tfs_env *env, const char *directory, tfs_aside_tablets *tablets,
                   struct tfs_error *error)
{
    struct walk walk = {env, directory, note_tablet, .tablets = tablets, .error = error};
    return walk_folder(&walk, "tablets");
}

static int remove_file(struct walk *walk, const char *name, const char *path)
{
    if (strstr(name, SUFFIX) == NULL)
        return 0;
    walk->changed = true;
    return tfs_file_remove(walk->env, path, walk->error);
}

int tfs_aside_remove(struct tfs_env *env, const char *directory, struct tfs_error *error)
{
    struct walk walk = {env, directory, remove_file, .error = error};
    TFS_TRY(walk_folders(&walk));
    return walk_folder(&walk, NULL);
}

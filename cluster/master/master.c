/*     snapshot  version:u8  the whole catalog, as in meta/catalog.h
 */
#include "cluster/master/master.h"

#include "base/monitor.h"
#include "meta/archive.h"

#include <stdlib.h>

_Static_assert((int)TFS_CATALOG_GROUP_ID < (int)TFS_FIRST_CATALOG_ID, "no tablet may have its id");

enum {
    SNAPSHOT_VERSION = 1
};

struct tfs_master {
    struct tfs_machine machine;
    struct tfs_runtime *runtime;
    struct tfs_group *group;
    uint64_t era;

    struct tfs_monitor saving; /* guards the next two, and is taken first */
    struct tfs_archive *archive;
    uint64_t saved_count;

    struct tfs_monitor lock; /* guards the rest; never held for I/O */
    const struct tfs_catalog *catalog;
    struct tfs_buffer stamp;
    uint64_t change_count; /* of those two */
    bool open;             /* so `retry` may be submitted */
    struct tfs_task retry; /* of a save that failed, or that no proposer makes */
};

/* A reference to the catalog, whose stamp is appended. */
static const struct tfs_catalog *get_state(struct tfs_master *master, struct tfs_buffer *stamp,
                                           uint64_t *change_count)
{
    tfs_lock(&master->lock);
    const struct tfs_catalog *catalog = tfs_catalog_retain(master->catalog);
    tfs_buffer_put(stamp, master->stamp.data, master->stamp.size);
    *change_count = master->change_count;
    tfs_unlock(&master->lock);
    return catalog;
}

/* Takes the reference. */
static int set_state(struct tfs_master *master, const struct tfs_catalog *catalog,
                     struct tfs_slice stamp, struct tfs_error *error)
{
    const struct tfs_catalog *unused = catalog;
    tfs_lock(&master->lock);
    bool room = tfs_buffer_reserve(&master->stamp, stamp.size + 1) != NULL;
    if (room) {
        unused = master->catalog;
        master->catalog = catalog;
        master->stamp.size = 0;
        tfs_buffer_put(&master->stamp, stamp.data, stamp.size);
        master->change_count++;
    }
    tfs_unlock(&master->lock);
    tfs_catalog_release(unused);
    return room ? 0 : tfs_fail(error, EIO, "out of memory");
}

/* Every change is followed by a snapshot, so that the catalog holds no log. A failure, such as a
 * full disk, harms nothing: the log keeps the changes until a later save. */
static void save(struct tfs_master *master)
{
    struct tfs_error error;
    struct tfs_buffer stamp = {0};
    uint64_t change_count = 0;
    tfs_lock(&master->saving);
    const struct tfs_catalog *catalog = get_state(master, &stamp, &change_count);
    int code = tfs_buffer_check(&stamp, &error);
    if (code == 0 && change_count != master->saved_count)
        code = tfs_archive_save(master->archive, catalog, tfs_buffer_slice(&stamp), &error);
    if (code == 0)
        master->saved_count = change_count;
    tfs_unlock(&master->saving);
    if (code != 0 || tfs_group_snapshot_taken(master->group, tfs_buffer_slice(&stamp), &error) != 0)
        tfs_log(master->runtime, TFS_LOG_WARNING,
                "the catalog's changes stay in the log: %s; nothing is lost, but check the disk "
                "and its free space",
                error.message);
    tfs_catalog_release(catalog);
    tfs_buffer_destroy(&stamp);
}

int tfs_master_rewrite(struct tfs_master *master, struct tfs_error *error)
{
    struct tfs_buffer stamp = {0};
    uint64_t change_count = 0;
    tfs_lock(&master->saving);
    const struct tfs_catalog *catalog = get_state(master, &stamp, &change_count);
    int code = tfs_buffer_check(&stamp, error);
    if (code == 0)
        code = tfs_archive_rewrite(master->archive, catalog, tfs_buffer_slice(&stamp), error);
    tfs_unlock(&master->saving);
    tfs_catalog_release(catalog);
    tfs_buffer_destroy(&stamp);
    return code;
}

static void retry_save(struct tfs_task *task)
{
    save(TFS_CONTAINER(task, struct tfs_master, retry));
}

static void snapshot_soon(struct tfs_machine *machine)
{
    struct tfs_master *master = TFS_CONTAINER(machine, struct tfs_master, machine);
    tfs_lock(&master->lock);
    if (master->open && tfs_task_done(master->runtime->tasks, &master->retry))
        tfs_task_submit(master->runtime->tasks, &master->retry);
    tfs_unlock(&master->lock);
}

static int apply(struct tfs_machine *machine, const struct tfs_entry *entry, void *reply,
                 struct tfs_error *error)
{
    struct tfs_master *master = TFS_CONTAINER(machine, struct tfs_master, machine);
    struct tfs_cursor cursor = tfs_cursor_of(entry->data);
    struct tfs_master_command command;
    struct tfs_master_reply unheard;
    const struct tfs_catalog *before = tfs_master_catalog(master);
    const struct tfs_catalog *after = NULL;
    int code = tfs_master_command_decode(&cursor, &command, error);
    if (code == 0)
        code = tfs_master_command_apply(before, &command, &after, reply != NULL ? reply : &unheard,
                                        error);
    if (code == 0)
        code = set_state(master, after, entry->stamp, error);
    tfs_catalog_release(before);
    tfs_master_command_destroy(&command);
    if (reply == NULL)
        snapshot_soon(machine);
    return code;
}

static int give(struct tfs_machine *machine, struct tfs_buffer *stamp, struct tfs_buffer *state,
                struct tfs_error *error)
{
    struct tfs_master *master = TFS_CONTAINER(machine, struct tfs_master, machine);
    uint64_t change_count = 0;
    const struct tfs_catalog *catalog = get_state(master, stamp, &change_count);
    tfs_buffer_put_u8(state, SNAPSHOT_VERSION);
    tfs_catalog_export(state, catalog, 0);
    tfs_catalog_release(catalog);
    TFS_TRY(tfs_buffer_check(stamp, error));
    return tfs_buffer_check(state, error);
}

static int install(struct tfs_machine *machine, uint64_t server_id, struct tfs_slice stamp,
                   struct tfs_slice state, struct tfs_error *error)
{
    (void)server_id;
    struct tfs_master *master = TFS_CONTAINER(machine, struct tfs_master, machine);
    struct tfs_cursor cursor = tfs_cursor_of(state);
    unsigned version = tfs_cursor_u8(&cursor);
    if (version != SNAPSHOT_VERSION)
        return tfs_fail(error, ENOTSUP, "catalog snapshot version %u is unknown", version);
    const struct tfs_catalog *catalog = NULL;
    if (tfs_catalog_import(&cursor, NULL, &catalog, error) != 0)
        return error->code = EPROTO;
    tfs_lock(&master->saving);
    int code = tfs_archive_save(master->archive, catalog, stamp, error);
    if (code == 0)
        code = set_state(master, tfs_catalog_retain(catalog), stamp, error);
    tfs_unlock(&master->saving);
    tfs_catalog_release(catalog);
    return code;
}

int tfs_master_open(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog,
                    struct tfs_voters voters, const char *directory, bool create,
                    struct tfs_master **out, struct tfs_error *error)
{
    struct tfs_master *master = malloc(sizeof *master);
    if (master == NULL)
        return tfs_no_memory(error);
    *master = (struct tfs_master){
        {.apply = apply, .snapshot = snapshot_soon, .give = give, .install = install},
        runtime,
        .retry.run = retry_save};
    master->era = runtime->env->random(runtime->env) | 1;
    tfs_monitor_init(&master->lock, runtime->env);
    tfs_monitor_init(&master->saving, runtime->env);
    struct tfs_buffer stamp = {0};
    int code = tfs_archive_open(runtime->env, directory, create, &stamp, &master->archive, error);
    if (code == 0)
        code = set_state(master, tfs_catalog_retain(tfs_archive_catalog(master->archive)),
                         tfs_buffer_slice(&stamp), error);
    master->saved_count = master->change_count;
    if (code == 0 &&
        tfs_group_open_among(raftlog, TFS_CATALOG_GROUP_ID, voters, tfs_buffer_slice(&stamp),
                             &master->machine, &master->group, error) != 0)
        code = tfs_context(error, "the catalog");
    tfs_buffer_destroy(&stamp);
    if (code != 0) {
        tfs_master_destroy(master);
        return code;
    }
    tfs_lock(&master->lock);
    master->open = true;
    tfs_unlock(&master->lock);
    save(master);
    *out = master;
    return 0;
}

void tfs_master_destroy(struct tfs_master *master)
{
    if (master == NULL)
        return;
    tfs_lock(&master->lock);
    master->open = false;
    tfs_unlock(&master->lock);
    tfs_task_cancel(master->runtime->tasks, &master->retry);
    tfs_group_close(master->group);
    tfs_archive_destroy(master->archive);
    tfs_catalog_release(master->catalog);
    tfs_buffer_destroy(&master->stamp);
    free(master);
}

struct tfs_group *tfs_master_group(struct tfs_master *master)
{
    return master->group;
}

const struct tfs_catalog *tfs_master_catalog(struct tfs_master *master)
{
    tfs_lock(&master->lock);
    const struct tfs_catalog *catalog = tfs_catalog_retain(master->catalog);
    tfs_unlock(&master->lock);
    return catalog;
}

int tfs_master_propose(struct tfs_master *master, const struct tfs_master_command *command,
                       int64_t deadline_us, uint64_t *table_id, struct tfs_error *error)
{
    struct tfs_master_reply reply = {0};
    struct tfs_buffer bytes = {0};
    struct tfs_master_command dated = *command;
    dated.era = master->era;
    tfs_master_command_encode(&bytes, &dated);
    int code = tfs_buffer_check(&bytes, error);
    if (code == 0)
        code = tfs_group_propose_until(master->group, tfs_buffer_slice(&bytes), deadline_us, &reply,
                                       error);
    tfs_buffer_destroy(&bytes);
    TFS_TRY(code);
    save(master);
    if (table_id != NULL)
        *table_id = reply.table_id;
    if (reply.refusal.code != 0)
        *error = reply.refusal;
    return reply.refusal.code;
}

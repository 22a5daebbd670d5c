#include "cluster/master/master.h"

#include "base/monitor.h"
#include "cluster/master/command.h"
#include "cluster/master/snapshot.h"

#include <stdlib.h>

_Static_assert((int)TFS_CATALOG_GROUP_ID < (int)TFS_FIRST_CATALOG_ID, "no tablet may have its id");

struct tfs_master {
    struct tfs_machine machine;
    struct tfs_runtime *runtime;
    struct tfs_catalog *catalog;
    struct tfs_group *group;
    struct tfs_monitor lock; /* guards the next two, and the submitting of `retry` */
    bool closing;
    bool follows;          /* it is open, and may apply what others proposed */
    struct tfs_task retry; /* of a save that failed, or that no proposer makes */

    /* An install takes many changes. It holds both of these, so none is saved or seen alone. */
    struct tfs_monitor saving; /* guards `torn`, and is taken first */
    bool torn;                 /* by an install that failed */
    struct tfs_monitor state;  /* guards `stamp`; never held for I/O */
    struct tfs_buffer stamp;   /* of the catalog in memory */
};

static int save_catalog(struct tfs_master *master, struct tfs_buffer *stamp,
                        struct tfs_error *error)
{
    tfs_lock(&master->saving);
    int code = master->torn ? tfs_fail(error, EIO, "a snapshot is half installed")
                            : tfs_catalog_save(master->catalog, stamp, error);
    tfs_unlock(&master->saving);
    return code;
}

/* Every change is followed by a snapshot, so that the catalog holds no log. A failure, such as a
 * full disk, harms nothing: the log keeps the changes until a later save. */
static void save(struct tfs_master *master)
{
    struct tfs_error error;
    struct tfs_buffer stamp = {0};
    if (save_catalog(master, &stamp, &error) != 0 ||
        tfs_group_snapshot_taken(master->group, tfs_buffer_slice(&stamp), &error) != 0)
        tfs_log(master->runtime, TFS_LOG_WARNING, "the catalog's changes stay in the log: %s",
                error.message);
    tfs_buffer_destroy(&stamp);
}

static void retry_save(struct tfs_task *task)
{
    save(TFS_CONTAINER(task, struct tfs_master, retry));
}

static void snapshot_soon(struct tfs_machine *machine)
{
    struct tfs_master *master = TFS_CONTAINER(machine, struct tfs_master, machine);
    tfs_lock(&master->lock);
    if (!master->closing && tfs_task_done(master->runtime->tasks, &master->retry))
        tfs_task_submit(master->runtime->tasks, &master->retry);
    tfs_unlock(&master->lock);
}

static int set_stamp(struct tfs_master *master, struct tfs_slice stamp, struct tfs_error *error)
{
    master->stamp.size = 0;
    tfs_buffer_put(&master->stamp, stamp.data, stamp.size);
    return tfs_buffer_check(&master->stamp, error);
}

static int apply(struct tfs_machine *machine, const struct tfs_entry *entry, void *reply,
                 struct tfs_error *error)
{
    struct tfs_master *master = TFS_CONTAINER(machine, struct tfs_master, machine);
    tfs_lock(&master->state);
    int code = tfs_master_command_apply(master->catalog, entry, reply, error);
    /* A failure stays in the buffer, for `give` to report. */
    if (code == 0)
        set_stamp(master, entry->stamp, error);
    tfs_unlock(&master->state);
    tfs_lock(&master->lock);
    bool unsaved = master->follows && reply == NULL;
    tfs_unlock(&master->lock);
    if (unsaved)
        snapshot_soon(machine);
    return code;
}

static int give(struct tfs_machine *machine, struct tfs_buffer *stamp, struct tfs_buffer *state,
                struct tfs_error *error)
{
    struct tfs_master *master = TFS_CONTAINER(machine, struct tfs_master, machine);
    tfs_lock(&master->state);
    tfs_buffer_put(stamp, master->stamp.data, master->stamp.size);
    int code = tfs_buffer_check(&master->stamp, error);
    if (code == 0)
        code = tfs_master_snapshot_encode(master->catalog, state, error);
    tfs_unlock(&master->state);
    return code;
}

static int install(struct tfs_machine *machine, uint64_t server_id, struct tfs_slice stamp,
                   struct tfs_slice state, struct tfs_error *error)
{
    (void)server_id;
    struct tfs_master *master = TFS_CONTAINER(machine, struct tfs_master, machine);
    tfs_lock(&master->saving);
    tfs_lock(&master->state);
    int code = tfs_master_snapshot_restore(master->catalog, state, stamp, error);
    master->torn = code == EIO;
    if (code == 0)
        set_stamp(master, stamp, error);
    tfs_unlock(&master->state);
    tfs_unlock(&master->saving);
    struct tfs_buffer saved = {0};
    /* Memory has changed, so there is no trying again. */
    if (code == 0 && save_catalog(master, &saved, error) != 0)
        code = error->code = EIO;
    tfs_buffer_destroy(&saved);
    return code;
}

int tfs_master_open(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog, const char *directory,
                    bool create, struct tfs_master **out, struct tfs_error *error)
{
    struct tfs_voters alone = {1, {tfs_raftlog_server_id(raftlog)}};
    return tfs_master_open_among(runtime, raftlog, alone, directory, create, out, error);
}

int tfs_master_open_among(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog,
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
    tfs_monitor_init(&master->lock, runtime->env);
    tfs_monitor_init(&master->saving, runtime->env);
    tfs_monitor_init(&master->state, runtime->env);
    struct tfs_buffer stamp = {0};
    int code = tfs_catalog_open(runtime->env, directory, create, &stamp, &master->catalog, error);
    if (code == 0)
        code = set_stamp(master, tfs_buffer_slice(&stamp), error);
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
    master->follows = voters.count > 1;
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
    master->closing = true;
    tfs_unlock(&master->lock);
    tfs_task_cancel(master->runtime->tasks, &master->retry);
    tfs_group_close(master->group);
    tfs_catalog_destroy(master->catalog);
    tfs_buffer_destroy(&master->stamp);
    free(master);
}

const struct tfs_table *tfs_master_find(struct tfs_master *master, const char *name)
{
    tfs_lock(&master->state);
    const struct tfs_table *table = tfs_catalog_find(master->catalog, name);
    tfs_unlock(&master->state);
    return table;
}

const struct tfs_table *tfs_master_get(struct tfs_master *master, uint64_t table_id)
{
    tfs_lock(&master->state);
    const struct tfs_table *table = tfs_catalog_get(master->catalog, table_id);
    tfs_unlock(&master->state);
    return table;
}

int tfs_master_list(struct tfs_master *master, struct tfs_tables *out, struct tfs_error *error)
{
    tfs_lock(&master->state);
    int code = tfs_catalog_list(master->catalog, out, error);
    tfs_unlock(&master->state);
    return code;
}

bool tfs_master_allocated(struct tfs_master *master, uint64_t id)
{
    return id >= TFS_FIRST_CATALOG_ID && id < tfs_catalog_next_id(master->catalog);
}

/* `table` and `first_id` take those parts of the reply, and may be NULL. */
static int propose(struct tfs_master *master, struct tfs_master_command command,
                   const struct tfs_table **table, uint64_t *first_id, struct tfs_error *error)
{
    struct tfs_master_reply reply = {0};
    struct tfs_buffer bytes = {0};
    tfs_master_command_encode(&bytes, &command);
    int code = tfs_buffer_check(&bytes, error);
    if (code == 0)
        code = tfs_group_propose(master->group, tfs_buffer_slice(&bytes), &reply, error);
    tfs_buffer_destroy(&bytes);
    if (code == 0)
        save(master);
    if (code == 0 && reply.refusal.code != 0) {
        *error = reply.refusal;
        code = reply.refusal.code;
    }
    if (code == 0 && first_id != NULL)
        *first_id = reply.first_id;
    if (code == 0 && table != NULL)
        *table = reply.table;
    else
        tfs_table_release(reply.table);
    return code;
}

int tfs_master_create(struct tfs_master *master, const char *name, struct tfs_ownership ownership,
                      const struct tfs_table **out, struct tfs_error *error)
{
    TFS_TRY(tfs_table_name_check(tfs_slice_of(name), error));
    struct tfs_table table = {
        .name = name, .ownership = ownership, .created_us = tfs_wall_us(master->runtime)};
    struct tfs_master_command command = {TFS_MASTER_CREATE, .table = &table};
    return propose(master, command, out, NULL, error);
}

int tfs_master_rename(struct tfs_master *master, uint64_t table_id, const char *name,
                      struct tfs_error *error)
{
    TFS_TRY(tfs_table_name_check(tfs_slice_of(name), error));
    struct tfs_table table = {.id = table_id, .name = name};
    struct tfs_master_command command = {TFS_MASTER_RENAME, .table = &table};
    return propose(master, command, NULL, NULL, error);
}

int tfs_master_drop(struct tfs_master *master, const struct tfs_table *table,
                    struct tfs_error *error)
{
    struct tfs_table dropped = {.id = table->id, .name = ""};
    struct tfs_master_command command = {TFS_MASTER_DROP, 0, table->tablet_count, table->tablet_ids,
                                         &dropped};
    return propose(master, command, NULL, NULL, error);
}

int tfs_master_allocate_ids(struct tfs_master *master, size_t count, uint64_t *first,
                            struct tfs_error *error)
{
    struct tfs_table none = {.name = ""};
    struct tfs_master_command command = {TFS_MASTER_ALLOCATE, count, .table = &none};
    return propose(master, command, NULL, first, error);
}

int tfs_master_define(struct tfs_master *master, const struct tfs_table *table,
                      const struct tfs_schema *schema, const uint64_t *tablet_ids,
                      size_t tablet_count, struct tfs_error *error)
{
    struct tfs_table defined = {table->id, "", .schema = schema, .tablet_count = tablet_count,
                                .tablet_ids = tablet_ids};
    struct tfs_master_command command = {TFS_MASTER_DEFINE, 0, table->tablet_count,
                                         table->tablet_ids, &defined};
    return propose(master, command, NULL, NULL, error);
}

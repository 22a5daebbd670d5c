#include "cluster/master/master.h"

#include "base/monitor.h"
#include "cluster/master/command.h"

#include <stdlib.h>

_Static_assert((int)TFS_CATALOG_GROUP_ID < (int)TFS_FIRST_CATALOG_ID, "no tablet may have its id");

struct tfs_master {
    struct tfs_machine machine;
    struct tfs_runtime *runtime;
    struct tfs_catalog *catalog;
    struct tfs_group *group;
    struct tfs_monitor lock; /* guards `closing`, and the submitting of `retry` */
    bool closing;
    struct tfs_task retry; /* of a save that failed */
};

static int apply(struct tfs_machine *machine, const struct tfs_entry *entry, void *reply,
                 struct tfs_error *error)
{
    struct tfs_master *master = TFS_CONTAINER(machine, struct tfs_master, machine);
    return tfs_master_command_apply(master->catalog, entry, reply, error);
}

/* Every change is followed by a snapshot, so that the catalog holds no log. A failure, such as a
 * full disk, harms nothing: the log keeps the changes until a later save. */
static void save(struct tfs_master *master)
{
    struct tfs_error error;
    struct tfs_buffer stamp = {0};
    if (tfs_catalog_save(master->catalog, &stamp, &error) != 0 ||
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

int tfs_master_open(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog, const char *directory,
                    bool create, struct tfs_master **out, struct tfs_error *error)
{
    struct tfs_master *master = malloc(sizeof *master);
    if (master == NULL)
        return tfs_no_memory(error);
    *master = (struct tfs_master){
        {.apply = apply, .snapshot = snapshot_soon}, runtime, .retry.run = retry_save};
    tfs_monitor_init(&master->lock, runtime->env);
    struct tfs_buffer stamp = {0};
    int code = tfs_catalog_open(runtime->env, directory, create, &stamp, &master->catalog, error);
    if (code == 0 && tfs_group_open(raftlog, TFS_CATALOG_GROUP_ID, tfs_buffer_slice(&stamp),
                                    &master->machine, &master->group, error) != 0)
        code = tfs_context(error, "the catalog");
    tfs_buffer_destroy(&stamp);
    if (code != 0) {
        tfs_master_destroy(master);
        return code;
    }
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
    free(master);
}

const struct tfs_table *tfs_master_find(struct tfs_master *master, const char *name)
{
    return tfs_catalog_find(master->catalog, name);
}

const struct tfs_table *tfs_master_get(struct tfs_master *master, uint64_t table_id)
{
    return tfs_catalog_get(master->catalog, table_id);
}

int tfs_master_list(struct tfs_master *master, struct tfs_tables *out, struct tfs_error *error)
{
    return tfs_catalog_list(master->catalog, out, error);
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

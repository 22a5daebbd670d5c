/* A server's containers, and the maintenance that `ctl` asks for. */
#include "cluster/read/operations.h"

#include <inttypes.h>

#define CATCH_UP_US (5 * TFS_SECOND_US)
#define CATCH_UP_STEP_US (5 * TFS_MILLISECOND_US)

int tfs_read_containers(struct tfs_read_call *read, struct tfs_error *error)
{
    struct tfs_container_info *containers = NULL;
    size_t count = 0;
    TFS_TRY(tfs_blocks_containers(read->reads->server->home.blocks, read->arena, &containers,
                                  &count, error));
    tfs_containers_encode(read->answer, containers, count);
    return 0;
}

int tfs_read_container_bytes(struct tfs_read_call *read, struct tfs_error *error)
{
    const struct tfs_question *question = read->question;
    char *data = tfs_buffer_reserve(read->answer, question->size);
    if (data == NULL)
        return tfs_no_memory(error);
    read->answer->size += question->size;
    return tfs_blocks_read_container(read->reads->server->home.blocks, question->item,
                                     question->offset, data, question->size, error);
}

static void list_block(void *out, const struct tfs_block_record *record)
{
    tfs_buffer_printf(
        out, "%" PRIu64 ",%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s\n",
        record->place.id, record->live ? "live" : "deleted", record->place.offset,
        record->place.length, record->label.table_id, record->label.tablet_id,
        record->label.rowset_id, record->label.part);
}

int tfs_read_container_metadata(struct tfs_read_call *read, struct tfs_error *error)
{
    tfs_buffer_printf(read->answer, "block,state,offset,length,table,tablet,rowset,part\n");
    return tfs_blocks_visit_container(read->reads->server->home.blocks, read->question->item,
                                      list_block, read->answer, error);
}

/* A follower hears of a commit a moment after the writer does. One that is far behind works on
 * what it has. */
static void catch_up(struct tfs_replica *replica, uint64_t version)
{
    struct tfs_monitor pause;
    tfs_monitor_init(&pause, replica->runtime->env);
    int64_t now_us = tfs_monotonic_us(replica->runtime);
    int64_t deadline_us = now_us + CATCH_UP_US;
    tfs_lock(&pause);
    while (tfs_tablet_stat(replica->tablet).version < version && now_us < deadline_us) {
        tfs_wait_until(&pause, now_us + CATCH_UP_STEP_US);
        now_us = tfs_monotonic_us(replica->runtime);
    }
    tfs_unlock(&pause);
}

int tfs_read_upkeep(struct tfs_read_call *read, struct tfs_error *error)
{
    if (read->question->flags & TFS_READ_SCRUB)
        return tfs_replica_scrub(read->replica, error);
    catch_up(read->replica, read->question->version);
    tfs_read_log_time(read);
    return tfs_scheduler_run(read->reads->server->scheduler, read->replica,
                             (read->question->flags & TFS_READ_COMPACT) != 0, error);
}

int tfs_read_sweep(struct tfs_read_call *read, struct tfs_error *error)
{
    if (read->question->flags & TFS_READ_SCRUB)
        return tfs_warden_mend_shared(read->reads->server, error);
    return tfs_scheduler_sweep(read->reads->server->scheduler, error);
}

#include "raftlog/raftlog.h"

#include "raftlog/group/group.h"

#include <assert.h>
#include <stdlib.h>

#define RETAINED_BYTES (256 * TFS_MIB)

int tfs_raftlog_open(struct tfs_runtime *runtime, const char *directory, uint64_t server_id,
                     struct tfs_raftlog **out, struct tfs_error *error)
{
    if (server_id == 0)
        return tfs_fail(error, EINVAL, "a server's id cannot be 0");
    struct tfs_raftlog *raftlog = malloc(sizeof *raftlog);
    if (raftlog == NULL)
        return tfs_no_memory(error);
    *raftlog = (struct tfs_raftlog){
        .runtime = runtime, .server_id = server_id, .retained_bytes = RETAINED_BYTES};
    tfs_monitor_init(&raftlog->trimming, runtime->env);
    tfs_monitor_init(&raftlog->lock, runtime->env);
    int code = tfs_wal_open(runtime, directory, server_id, &raftlog->wal, error);
    if (code != 0) {
        free(raftlog);
        return code;
    }
    *out = raftlog;
    return 0;
}

void tfs_raftlog_destroy(struct tfs_raftlog *raftlog)
{
    if (raftlog == NULL)
        return;
    assert(raftlog->groups == NULL);
    tfs_peering_destroy(raftlog->network);
    tfs_wal_destroy(raftlog->wal);
    free(raftlog);
}

void tfs_raftlog_forget(struct tfs_raftlog *raftlog, uint64_t group_id)
{
    tfs_wal_forget(raftlog->wal, group_id);
}

int tfs_raftlog_bury(struct tfs_raftlog *raftlog, uint64_t group_id, struct tfs_error *error)
{
    struct tfs_record reset = {TFS_RECORD_RESET, group_id, .index = 0};
    struct tfs_wal_group *log = NULL;
    struct tfs_wal_append append;
    TFS_TRY(tfs_wal_attach(raftlog->wal, group_id, &log, error));
    int code = tfs_wal_reserve(log, 1, 0, &append, error);
    if (code == 0) {
        tfs_wal_submit(&append, &reset, 1);
        code = tfs_wal_wait(&append, error);
    }
    tfs_wal_detach(log);
    return code;
}

void tfs_raftlog_forget_closed(struct tfs_raftlog *raftlog)
{
    tfs_wal_forget_detached(raftlog->wal);
}

void tfs_raftlog_retain(struct tfs_raftlog *raftlog, uint64_t bytes)
{
    raftlog->retained_bytes = bytes;
}

int tfs_raftlog_health(struct tfs_raftlog *raftlog, struct tfs_error *error)
{
    return tfs_wal_health(raftlog->wal, error);
}

int tfs_raftlog_scrub(struct tfs_raftlog *raftlog, bool *damaged, struct tfs_error *error)
{
    TFS_TRY(tfs_wal_scrub(raftlog->wal, error));
    *damaged = tfs_wal_condemned(raftlog->wal) != 0;
    return 0;
}

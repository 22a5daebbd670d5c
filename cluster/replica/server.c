#include "cluster/replica/server.h"

#include "base/file.h"
#include "base/frame.h"

#include <inttypes.h>
#include <stdlib.h>

/* A follower that is further behind than this many flushes is quicker copied than sent the log. */
enum {
    RETAINED_FLUSHES = 8
};

static int open_parts(struct tfs_server *server, const char *directory, size_t flush_bytes,
                      struct tfs_error *error)
{
    struct tfs_runtime *runtime = server->home.runtime;
    struct tfs_path path;
    TFS_TRY(tfs_room_init(&server->room, runtime, directory, error));
    TFS_TRY(tfs_path_format(&path, error, "%s/tablets", directory));
    TFS_TRY(tfs_directory_make(runtime->env, path.text, error));
    /* A manifest renamed just before a kill may not be durable, and space is freed on its word. */
    TFS_TRY(tfs_directory_sync(runtime->env, path.text, error));
    server->home.directory = tfs_arena_string(&server->arena, tfs_slice_of(path.text));
    if (server->home.directory == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_path_format(&path, error, "%s/data", directory));
    TFS_TRY(tfs_blocks_open(runtime, path.text, &server->home.blocks, error));
    tfs_raftlog_retain(server->raftlog, RETAINED_FLUSHES * (uint64_t)flush_bytes);
    struct tfs_scheduler_options options = {runtime,         &server->roster, server->home.blocks,
                                            server->raftlog, flush_bytes,     &server->room};
    TFS_TRY(tfs_scheduler_create(&options, &server->scheduler, error));
    server->host = (struct tfs_replica_host){server->id,
                                             server->home,
                                             server->raftlog,
                                             server->router,
                                             .roster = &server->roster,
                                             .scheduler = server->scheduler,
                                             .room = &server->room,
                                             .meters = &server->meters,
                                             .bear = tfs_server_bear};
    return 0;
}

int tfs_server_open(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog,
                    struct tfs_router *router, uint64_t id, const char *directory,
                    size_t flush_bytes, struct tfs_server **out, struct tfs_error *error)
{
    struct tfs_server *server = calloc(1, sizeof *server);
    if (server == NULL)
        return tfs_no_memory(error);
    server->id = id;
    server->raftlog = raftlog;
    server->router = router;
    server->home.runtime = runtime;
    tfs_monitor_init(&server->changing, runtime->env);
    tfs_monitor_init(&server->bearing, runtime->env);
    tfs_monitor_init(&server->roster.lock, runtime->env);
    tfs_chore_init(&server->warden.chore, runtime->env, "warden", server);
    int code = open_parts(server, directory, flush_bytes, error);
    if (code == 0)
        *out = server;
    else
        tfs_server_destroy(server);
    return code;
}

void tfs_server_destroy(struct tfs_server *server)
{
    if (server == NULL)
        return;
    tfs_chore_stop(&server->warden.chore);
    /* Until it has stopped, a replica may add an heir, whose id is higher. */
    struct tfs_replica *replica;
    for (uint64_t id = 0; (replica = tfs_roster_after(&server->roster, id)) != NULL;) {
        id = replica->id;
        tfs_replica_stop(replica);
        tfs_replica_release(replica);
    }
    for (size_t i = 0; i < server->roster.replicas.count; i++)
        tfs_replica_stop(server->roster.replicas.items[i]);
    tfs_scheduler_destroy(server->scheduler);
    if (server->home.blocks != NULL)
        tfs_blocks_keep_all(server->home.blocks);
    tfs_replicas_destroy(&server->roster.replicas);
    tfs_blocks_destroy(server->home.blocks);
    tfs_arena_destroy(&server->arena);
    free(server);
}

void tfs_server_give_up(struct tfs_server *server, struct tfs_replica *replica,
                        const struct tfs_error *cause)
{
    tfs_error_set(&replica->failure, EIO, "tablet %" PRIu64 " cannot be opened: %s", replica->id,
                  cause->message);
    tfs_log(server->home.runtime, TFS_LOG_ERROR, "%s%s", replica->failure.message,
            tfs_disk_advice(
                cause,
                "; it heals if another replica is sound, or else restore the table from a backup; "
                "check the disk"));
    server->doubtful = true;
}

/* A replica that is reported as damaged is deleted, so a cause that says nothing against its files
 * ends the start instead. */
static int fail_unless_damage(const struct tfs_error *cause, struct tfs_error *error)
{
    int code = cause->code;
    if (code != ENOMEM && code != EMFILE && code != ENFILE && code != EACCES && code != ENOTSUP)
        return 0;
    *error = *cause;
    return code;
}

int tfs_server_load(struct tfs_server *server, uint64_t tablet_id, struct tfs_error *error)
{
    struct tfs_replica *replica = tfs_roster_find(&server->roster, tablet_id);
    tfs_replica_release(replica);
    if (replica != NULL)
        return 0;
    TFS_TRY(tfs_replica_create(&server->host, tablet_id, &replica, error));
    struct tfs_error cause;
    bool failed = tfs_tablet_load(replica->tablet, &cause) != 0;
    if (failed)
        tfs_server_give_up(server, replica, &cause);
    int code = tfs_roster_add(&server->roster, replica, error);
    tfs_replica_release(replica);
    return code == 0 && failed ? fail_unless_damage(&cause, error) : code;
}

static int load_directory(struct tfs_server *server, struct tfs_error *error)
{
    uint64_t *ids = NULL;
    size_t count = 0;
    int code = tfs_directory_numbers(server->home.runtime->env, server->home.directory,
                                     TFS_MANIFEST_SUFFIX, &ids, &count, error);
    for (size_t i = 0; code == 0 && i < count; i++)
        code = tfs_server_load(server, ids[i], error);
    free(ids);
    return code;
}

int tfs_server_replay(struct tfs_server *server, struct tfs_error *error)
{
    TFS_TRY(load_directory(server, error));
    /* Replaying a bulk batch writes its blocks again, and on a full disk needs their space. */
    struct tfs_error cause;
    tfs_room_give_back(&server->room);
    if (!server->doubtful)
        tfs_blocks_reclaim(server->home.blocks);
    if (tfs_blocks_collect(server->home.blocks, &cause) != 0)
        tfs_log(server->home.runtime, TFS_LOG_WARNING,
                "cannot give space back, and will retry: %s; check the disk", cause.message);

    /* A copy, since a split that is replayed adds its heir, and starts it. */
    tfs_replicas replicas = {0};
    int code = tfs_roster_list(&server->roster, &replicas, error);
    for (size_t i = 0; code == 0 && i < replicas.count; i++) {
        struct tfs_replica *replica = replicas.items[i];
        if (replica->failure.code == 0 && tfs_replica_start(replica, &cause) != 0) {
            tfs_server_give_up(server, replica, &cause);
            code = fail_unless_damage(&cause, error);
        }
    }
    tfs_replicas_destroy(&replicas);
    if (code == 0 && !server->doubtful)
        tfs_raftlog_forget_closed(server->raftlog);
    return code;
}

int tfs_server_find(struct tfs_server *server, uint64_t tablet_id, struct tfs_replica **out,
                    struct tfs_error *error)
{
    struct tfs_replica *replica = tfs_roster_find(&server->roster, tablet_id);
    if (replica == NULL)
        return tfs_fail(error, ENOENT, "the table has been dropped or given a new schema");
    if (replica->failure.code == 0) {
        *out = replica;
        return 0;
    }
    *error = replica->failure;
    tfs_replica_release(replica);
    return tfs_error_code(error);
}

int tfs_server_find_for(struct tfs_server *server, uint64_t tablet_id, bool remote,
                        struct tfs_replica **out, struct tfs_error *error)
{
    int code = tfs_server_find(server, tablet_id, out, error);
    if (code == 0)
        return 0;
    /* A server that has just started has yet to hear who the members are. */
    size_t members = tfs_router_members(server->router, tablet_id).count;
    if (code == ENOENT || members > 1 || (members == 0 && remote))
        return error->code = TFS_ELSEWHERE;
    return code;
}

int tfs_server_unless_moved(bool remote, int code, struct tfs_error *error)
{
    return code == ENOENT && remote ? (error->code = TFS_ELSEWHERE) : code;
}

static struct tfs_replica_report report_on(struct tfs_replica *replica)
{
    struct tfs_replica_report report = {
        .tablet_id = replica->id, .damaged = true, .newborn = replica->newborn};
    if (replica->failure.code != 0)
        return report;
    struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
    report.table_id = tfs_tablet_origin(replica->tablet)->table_id;
    report.leads = tfs_replica_term(replica) != 0;
    struct tfs_group_status log = tfs_replica_log_status(replica);
    report.damaged = stat.broken || log.failed || replica->damage.condition == TFS_BLOCKS_GIVEN_UP;
    report.term = log.term;
    report.epoch = stat.epoch;
    report.split_unsaved = stat.split_unsaved;
    report.rows = stat.rows;
    report.bytes = stat.stored_bytes;
    report.version = stat.version;
    return report;
}

int tfs_server_list(struct tfs_server *server, tfs_replica_reports *reports,
                    struct tfs_error *error)
{
    tfs_replicas replicas = {0};
    int code = tfs_roster_list(&server->roster, &replicas, error);
    for (size_t i = 0; code == 0 && i < replicas.count; i++)
        code = TFS_PUSH(reports, report_on(replicas.items[i]), error);
    tfs_replicas_destroy(&replicas);
    return code;
}

int tfs_server_list_one(struct tfs_server *server, uint64_t tablet_id, tfs_replica_reports *reports,
                        struct tfs_error *error)
{
    struct tfs_replica *replica = tfs_roster_find(&server->roster, tablet_id);
    int code = replica != NULL ? TFS_PUSH(reports, report_on(replica), error) : 0;
    tfs_replica_release(replica);
    return code;
}

int tfs_server_serve_copy(struct tfs_server *server, struct tfs_slice body,
                          struct tfs_buffer *reply, struct tfs_error *error)
{
    struct tfs_copy_request request;
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_copy_request_decode(body, &request, error));
    TFS_TRY(tfs_server_find(server, request.tablet_id, &replica, error));
    int code = tfs_replica_serve_copy(replica, request, reply, error);
    tfs_replica_release(replica);
    return code;
}

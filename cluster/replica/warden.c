#include "cluster/replica/warden.h"

#include "base/frame.h"
#include "cluster/replica/server.h"
#include "engine/cfile/cfile.h"

#define TICK_US (250 * TFS_MILLISECOND_US)
#define BYTES_PER_TICK ((int64_t)(4 * TFS_MIB))
#define LEAST_READ_BYTES ((int64_t)(16 * TFS_KIB)) /* what a small file or block counts as */
/* No record of the last scrub is kept, so a server that often restarts must still come to one. */
#define FIRST_SCRUB_US (600 * TFS_SECOND_US)

static void complain(struct tfs_server *server, int code, const struct tfs_error *error)
{
    if (code != 0)
        tfs_log(server->home.runtime, TFS_LOG_WARNING,
                "the scrub could not verify or mend a file: %s%s", error->message,
                tfs_disk_advice(error, "; check the disk"));
}

/* True once it is through. It holds no block between ticks, which would keep their space. A damaged
 * one becomes a suspect, like one that a reader meets. */
static bool scrub_some(struct tfs_warden *warden, struct tfs_replica *replica)
{
    tfs_block_list blocks = {0};
    struct tfs_error ignored;
    size_t i = 0;
    tfs_tablet_list_blocks(replica->tablet, &blocks, &ignored);
    for (; i < blocks.count && warden->credit_bytes > 0; i++) {
        const struct tfs_block_place *place = tfs_block_place(blocks.items[i]);
        if (place->id <= warden->block_id)
            continue;
        tfs_cfile_verify(blocks.items[i], &ignored);
        warden->block_id = place->id;
        warden->credit_bytes -= TFS_MAX((int64_t)place->length, LEAST_READ_BYTES);
    }
    bool through = i == blocks.count;
    tfs_block_list_destroy(&blocks);
    return through;
}

/* The scheduler would come to this too, but the server may be about to be stopped. */
static int mend_log(struct tfs_server *server, struct tfs_error *error)
{
    bool damaged = false;
    TFS_TRY(tfs_raftlog_scrub(server->raftlog, &damaged, error));
    if (!damaged)
        return 0;
    struct tfs_replica *replica;
    for (uint64_t id = 0; (replica = tfs_roster_after(&server->roster, id)) != NULL;) {
        id = replica->id;
        complain(server, tfs_scheduler_run(server->scheduler, replica, false, error), error);
        tfs_replica_release(replica);
    }
    return tfs_scheduler_sweep(server->scheduler, error);
}

int tfs_warden_mend_shared(struct tfs_server *server, struct tfs_error *error)
{
    const struct tfs_warden *warden = &server->warden;
    TFS_TRY(tfs_blocks_mend(server->home.blocks, true, error));
    TFS_TRY(mend_log(server, error));
    return warden->mend_node != NULL ? warden->mend_node(warden->node, error) : 0;
}

static void scrub(struct tfs_server *server)
{
    struct tfs_warden *warden = &server->warden;
    struct tfs_error error;
    int64_t now_us = tfs_monotonic_us(server->home.runtime);
    if (!warden->scrubbing && now_us >= warden->begin_us) {
        warden->scrubbing = true;
        warden->begin_us = now_us + warden->every_us;
        warden->tablet_id = warden->block_id = 0;
    }
    warden->credit_bytes = TFS_MIN(warden->credit_bytes, 0) + BYTES_PER_TICK;
    while (warden->scrubbing && warden->credit_bytes > 0) {
        struct tfs_replica *replica = tfs_roster_after(&server->roster, warden->tablet_id);
        if (replica == NULL) {
            complain(server, tfs_warden_mend_shared(server, &error), &error);
            warden->scrubbing = false;
        } else if (scrub_some(warden, replica)) {
            complain(server, tfs_replica_mend_manifest(replica, &error), &error);
            warden->tablet_id = replica->id;
            warden->block_id = 0;
            warden->credit_bytes -= LEAST_READ_BYTES;
        }
        tfs_replica_release(replica);
    }
}

/* With `changing`, so that a removal is durable before its blocks go. */
static bool all_are_open(struct tfs_server *server)
{
    bool open = true;
    tfs_lock(&server->roster.lock);
    for (size_t i = 0; i < server->roster.replicas.count; i++)
        open &= server->roster.replicas.items[i]->failure.code == 0;
    tfs_unlock(&server->roster.lock);
    return open;
}

/* What start-up kept for the replicas that it could not open goes once they have. */
static void settle(struct tfs_server *server)
{
    struct tfs_error error;
    tfs_lock(&server->changing);
    bool open = server->warden.settled = all_are_open(server);
    if (open && atomic_exchange(&server->doubtful, false)) {
        tfs_blocks_write_off(server->home.blocks);
        tfs_blocks_reclaim(server->home.blocks);
    }
    tfs_unlock(&server->changing);
    if (open)
        complain(server, tfs_blocks_mend(server->home.blocks, false, &error), &error);
}

/* A flush turns what is reserved for it, and the log that it covers, back into room. */
static void economise(struct tfs_server *server, struct tfs_replica *replica)
{
    struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
    if (stat.active_bytes >= TFS_WORTH_FLUSHING_BYTES)
        tfs_replica_request_flush(replica);
    if (tfs_replica_log_status(replica).paused)
        tfs_room_give_back(&server->room);
}

static void tick(void *context)
{
    struct tfs_server *server = context;
    struct tfs_warden *warden = &server->warden;
    bool full = tfs_room_is_full(&server->room, tfs_room_measure(&server->room));
    if (!full)
        tfs_room_set_aside(&server->room);
    if (!warden->settled)
        settle(server);
    scrub(server);

    uint64_t suspicions = tfs_blocks_suspicions(server->home.blocks);
    bool news = suspicions != warden->suspicions;
    struct tfs_round round = tfs_round_begin(&server->roster, TFS_ROUND_WARDEN,
                                             news || full ? SIZE_MAX : TFS_PATROL_REPLICAS);
    for (struct tfs_replica *replica; (replica = tfs_round_next(&round)) != NULL;) {
        tfs_replica_tend(replica, news);
        if (full)
            economise(server, replica);
        tfs_round_leave(&round, replica, replica->damage.condition != TFS_BLOCKS_SOUND);
    }
    warden->suspicions = suspicions;
}

int tfs_warden_start(struct tfs_server *server, int64_t scrub_every_us, struct tfs_error *error)
{
    struct tfs_warden *warden = &server->warden;
    warden->every_us = scrub_every_us;
    warden->begin_us =
        tfs_monotonic_us(server->home.runtime) + TFS_MIN(scrub_every_us, FIRST_SCRUB_US);
    return tfs_chore_start(&warden->chore, TICK_US, tick, error);
}

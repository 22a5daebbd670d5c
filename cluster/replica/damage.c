#include "cluster/replica/damage.h"

#include "cluster/replica/scheduler.h"
#include "engine/cfile/cfile.h"

#include <inttypes.h>

#define CATCH_UP_US (2 * TFS_SECOND_US)
/* Each round of asking may make the others read the whole tablet. */
#define FIRST_PAUSE_US (500 * TFS_MILLISECOND_US)
#define LONGEST_PAUSE_US (300 * TFS_SECOND_US)

/* Stops at the first damaged block. */
static int verify(struct tfs_replica *replica, bool only_suspects, struct tfs_error *error)
{
    tfs_block_list blocks = {0};
    int code = tfs_tablet_list_blocks(replica->tablet, &blocks, error);
    for (size_t i = 0; code == 0 && i < blocks.count; i++) {
        if (replica->stopped)
            code = tfs_fail(error, TFS_ELSEWHERE, "the replica has been closed");
        else if (!only_suspects || tfs_block_is_suspect(blocks.items[i]))
            code = tfs_cfile_verify(blocks.items[i], error);
    }
    tfs_block_list_destroy(&blocks);
    return code == 0 ? 0 : tfs_context(error, "tablet %" PRIu64, replica->id);
}

/* The answer to tfs_ask_to_vouch. */
static int vouch(struct tfs_replica *replica, uint64_t version, struct tfs_error *error)
{
    struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
    if (stat.broken || tfs_replica_log_status(replica).failed)
        return tfs_fail(error, EIO, "tablet %" PRIu64 " has failed", replica->id);
    if (stat.version < version)
        TFS_TRY(tfs_tablet_await(replica->tablet, version, true,
                                 tfs_monotonic_us(replica->runtime) + CATCH_UP_US, error));
    TFS_TRY(verify(replica, true, error));
    TFS_TRY(verify(replica, false, error));
    /* The masters take seconds to miss a server, so their word for a majority is not enough. */
    return version != 0 ? 0
                        : tfs_replica_confirm(
                              replica, tfs_monotonic_us(replica->runtime) + CATCH_UP_US, error);
}

bool tfs_ask_to_vouch(struct tfs_router *router, uint64_t server_id, uint64_t tablet_id,
                      uint64_t version, bool *answered)
{
    struct tfs_buffer body = {0};
    struct tfs_error ignored;
    tfs_copy_request_encode(
        &body, (struct tfs_copy_request){tablet_id, TFS_COPY_VOUCH, .offset = version});
    struct tfs_request request = {TFS_SERVICE_COPY, TFS_LANE_BULK, &body,
                                  .deadline_us = TFS_NO_DEADLINE};
    int code = tfs_router_ask_server(router, server_id, &request, &ignored);
    tfs_buffer_destroy(&body);
    tfs_buffer_destroy(&request.reply);
    if (answered != NULL)
        *answered = request.answered;
    return code == 0;
}

bool tfs_replica_ask_to_vouch(struct tfs_replica *replica, uint64_t server_id, bool *answered)
{
    return tfs_ask_to_vouch(replica->host->router, server_id, replica->id,
                            tfs_tablet_stat(replica->tablet).version, answered);
}

static struct tfs_members others_of(struct tfs_replica *replica)
{
    struct tfs_members members = tfs_router_members(replica->host->router, replica->id);
    struct tfs_members others = {0};
    for (size_t i = 0; i < members.count; i++)
        if (members.ids[i] != replica->host->server_id)
            others.ids[others.count++] = members.ids[i];
    return others;
}

static bool patch(struct tfs_replica *replica, struct tfs_members others)
{
    struct tfs_error ignored;
    if (tfs_patch_suspects(replica->tablet, replica->host->router, others, &ignored) != 0)
        return false;
    tfs_log(replica->runtime, TFS_LOG_WARNING,
            "tablet %" PRIu64 " has taken its damaged pages from other replicas", replica->id);
    return true;
}

/* To replace it, the others must also be able to go on as a majority. A rebuild is preferred to a
 * patch, which stays on the part of the disk that has failed. */
static void ask_others(struct tfs_replica *replica)
{
    struct tfs_damage *damage = &replica->damage;
    struct tfs_members others = others_of(replica);
    if (others.count == 0 && !tfs_replica_is_alone(replica))
        return; /* the server has just started */
    size_t present = 0;
    uint64_t heir_id = 0;
    for (size_t i = 0; i < others.count; i++) {
        bool answered = false;
        if (tfs_replica_ask_to_vouch(replica, others.ids[i], &answered))
            heir_id = others.ids[i];
        present += answered;
    }
    bool replaceable = heir_id != 0 && 2 * present > others.count;
    bool patched = !replaceable && present > 0 && patch(replica, others);
    damage->heir_id = patched ? 0 : heir_id;
    damage->condition = replaceable ? TFS_BLOCKS_GIVEN_UP
                        : patched   ? TFS_BLOCKS_SOUND
                                    : TFS_BLOCKS_STRANDED;
    if (replaceable)
        tfs_log(replica->runtime, TFS_LOG_WARNING,
                "tablet %" PRIu64 " will be rebuilt: server %" PRIu64 " has a sound replica",
                replica->id, heir_id);
}

/* With the lock. EIO if it is stranded. */
static int assess(struct tfs_replica *replica, struct tfs_error *error)
{
    struct tfs_damage *damage = &replica->damage;
    if (damage->condition == TFS_BLOCKS_GIVEN_UP)
        return 0;
    int code = verify(replica, true, error);
    if (code == 0) {
        damage->condition = TFS_BLOCKS_SOUND;
        damage->heir_id = 0;
    }
    if (code != EIO)
        return code;
    if (damage->condition == TFS_BLOCKS_SOUND) {
        tfs_log(replica->runtime, TFS_LOG_ERROR,
                "%s; it now looks for a sound copy; check the disk", error->message);
        damage->condition = TFS_BLOCKS_DAMAGED;
        damage->pause_us = FIRST_PAUSE_US;
    }
    bool was_stranded = damage->condition == TFS_BLOCKS_STRANDED;
    ask_others(replica);
    if (damage->condition == TFS_BLOCKS_STRANDED) {
        tfs_error_hint(error, "no replica in reach can heal it: start any server that is down, "
                              "restore a backup, or copy out what can be read and rm -r the table");
        if (!was_stranded)
            tfs_log(replica->runtime, TFS_LOG_ERROR, "%s", error->message);
    }
    damage->retry_us = tfs_monotonic_us(replica->runtime) + damage->pause_us;
    damage->pause_us = TFS_MIN(2 * damage->pause_us, LONGEST_PAUSE_US);
    return damage->condition == TFS_BLOCKS_STRANDED ? EIO : 0;
}

void tfs_replica_tend(struct tfs_replica *replica, bool news)
{
    struct tfs_damage *damage = &replica->damage;
    struct tfs_error ignored;
    if (!news && damage->condition == TFS_BLOCKS_SOUND)
        return;
    tfs_lock(&damage->lock);
    if (damage->condition == TFS_BLOCKS_SOUND ||
        tfs_monotonic_us(replica->runtime) >= damage->retry_us)
        assess(replica, &ignored);
    tfs_unlock(&damage->lock);
    uint64_t heir_id = damage->heir_id;
    if (heir_id != 0 && tfs_replica_term(replica) != 0)
        tfs_replica_transfer(replica, heir_id, 0, &ignored);
}

int tfs_replica_mend_manifest(struct tfs_replica *replica, struct tfs_error *error)
{
    if (tfs_tablet_check_manifest(replica->tablet, error) == 0)
        return 0;
    tfs_log(replica->runtime, TFS_LOG_WARNING, "%s; it will be written again", error->message);
    return tfs_scheduler_run(replica->scheduler, replica, false, error);
}

int tfs_replica_scrub(struct tfs_replica *replica, struct tfs_error *error)
{
    TFS_TRY(tfs_replica_mend_manifest(replica, error));
    int code = verify(replica, false, error);
    if (code != 0 && code != EIO)
        return code;
    tfs_lock(&replica->damage.lock);
    code = assess(replica, error);
    tfs_unlock(&replica->damage.lock);
    return code;
}

static bool has_suspect(struct tfs_replica *replica)
{
    uint64_t suspicions = tfs_blocks_suspicions(replica->host->home.blocks);
    if (suspicions == replica->damage.cleared_at)
        return false;
    tfs_block_list blocks = {0};
    struct tfs_error ignored;
    bool found = false;
    int code = tfs_tablet_list_blocks(replica->tablet, &blocks, &ignored);
    for (size_t i = 0; i < blocks.count; i++)
        found |= tfs_block_is_suspect(blocks.items[i]);
    tfs_block_list_destroy(&blocks);
    if (code == 0 && !found)
        replica->damage.cleared_at = suspicions;
    return found;
}

bool tfs_replica_is_damaged(struct tfs_replica *replica)
{
    return replica->damage.condition != TFS_BLOCKS_SOUND || has_suspect(replica);
}

bool tfs_replica_defers(struct tfs_replica *replica)
{
    bool hopeless =
        replica->damage.condition == TFS_BLOCKS_STRANDED && replica->damage.heir_id == 0;
    return !hopeless && has_suspect(replica) && !tfs_replica_is_alone(replica);
}

int tfs_replica_excuse(struct tfs_replica *replica, int code, struct tfs_error *error)
{
    return code == EIO && tfs_replica_defers(replica) ? (error->code = TFS_ELSEWHERE) : code;
}

int tfs_replica_serve_copy(struct tfs_replica *replica, struct tfs_copy_request request,
                           struct tfs_buffer *reply, struct tfs_error *error)
{
    if (request.page.size != 0)
        return tfs_patch_serve(replica->tablet, request.page, reply, error);
    return request.block_id == TFS_COPY_VOUCH
               ? vouch(replica, request.offset, error)
               : tfs_copier_serve(&replica->copier, request, reply, error);
}

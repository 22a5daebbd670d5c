#include "cluster/replica/room.h"

#include "cluster/replica/scheduler.h"

#include <inttypes.h>

#define FILE_BYTES TFS_MIB
#define LOG_BYTES (16 * TFS_MIB)
#define COMPACTION_BYTES (128 * TFS_MIB)

/* On a small disk, each takes no more than this part of it. */
enum {
    LOG_SHARE = 16,
    COMPACTION_SHARE = 8
};

int tfs_room_init(struct tfs_room *room, struct tfs_runtime *runtime, const char *directory,
                  struct tfs_error *error)
{
    room->runtime = runtime;
    tfs_monitor_init(&room->filing, runtime->env);
    tfs_monitor_init(&room->lock, runtime->env);
    TFS_TRY(tfs_path_format(&room->directory, error, "%s", directory));
    return tfs_path_format(&room->file, error, "%s/" TFS_RESERVE_FILE, directory);
}

struct tfs_space tfs_room_measure(const struct tfs_room *room)
{
    struct tfs_env *env = room->runtime->env;
    struct tfs_space space;
    if (env->space(env, room->directory.text, &space) != 0)
        space = (struct tfs_space){UINT64_MAX, UINT64_MAX};
    return space;
}

static uint64_t log_reserve(struct tfs_space space)
{
    return TFS_MIN(LOG_BYTES, space.total_bytes / LOG_SHARE);
}

static uint64_t reserve(const struct tfs_room *room, struct tfs_space space)
{
    uint64_t unflushed = atomic_load(&room->runtime->stores.used_bytes);
    return log_reserve(space) + TFS_MIN(COMPACTION_BYTES, space.total_bytes / COMPACTION_SHARE) +
           unflushed;
}

bool tfs_room_is_full(const struct tfs_room *room, struct tfs_space space)
{
    return space.free_bytes < reserve(room, space);
}

void tfs_room_hear(struct tfs_room *room, const uint64_t *full_ids, size_t count)
{
    tfs_lock(&room->lock);
    room->full_count = TFS_MIN(count, (size_t)TFS_MAX_FULL_SERVERS);
    memcpy(room->full_ids, full_ids, room->full_count * sizeof *full_ids);
    tfs_unlock(&room->lock);
}

/* Zeros would take no space on a filesystem that compresses. */
static int fill(struct tfs_env *env, struct tfs_file *file, struct tfs_error *error)
{
    enum {
        STEP_WORDS = 8192
    };
    uint64_t noise[STEP_WORDS];
    uint64_t state = env->random(env) | 1;
    for (uint64_t offset = 0; offset < FILE_BYTES; offset += sizeof noise) {
        for (size_t i = 0; i < STEP_WORDS; i++)
            noise[i] = state *= UINT64_C(0xd1342543de82ef95);
        TFS_TRY(tfs_file_write(file, offset, noise, sizeof noise, error));
    }
    return 0;
}

void tfs_room_set_aside(struct tfs_room *room)
{
    struct tfs_env *env = room->runtime->env;
    struct tfs_file *file = NULL;
    struct tfs_error ignored;
    tfs_lock(&room->filing);
    if (!room->has_file &&
        tfs_file_open(env, room->file.text, TFS_OPEN_CREATE, &file, &ignored) == 0)
        room->has_file = fill(env, file, &ignored) == 0;
    tfs_file_close(file);
    tfs_unlock(&room->filing);
}

void tfs_room_give_back(struct tfs_room *room)
{
    struct tfs_error ignored;
    if (tfs_room_measure(room).free_bytes >= FILE_BYTES)
        return;
    tfs_lock(&room->filing);
    tfs_file_remove(room->runtime->env, room->file.text, &ignored);
    room->has_file = false;
    tfs_unlock(&room->filing);
}

/* Gives the other members that have room, and says how many have none. */
static struct tfs_members sort_others(struct tfs_replica *replica, size_t *full)
{
    struct tfs_room *room = replica->host->room;
    struct tfs_members members = tfs_router_members(replica->host->router, replica->id);
    struct tfs_members roomy = {0};
    tfs_lock(&room->lock);
    for (size_t i = 0; i < members.count; i++) {
        bool listed = false;
        if (members.ids[i] == replica->host->server_id)
            continue;
        for (size_t j = 0; j < room->full_count; j++)
            listed |= room->full_ids[j] == members.ids[i];
        if (listed)
            ++*full;
        else
            roomy.ids[roomy.count++] = members.ids[i];
    }
    tfs_unlock(&room->lock);
    return roomy;
}

static bool hand_over(struct tfs_replica *replica, const struct tfs_members *heirs)
{
    for (size_t i = 0; i < heirs->count; i++) {
        struct tfs_error ignored;
        int code = tfs_replica_transfer(replica, heirs->ids[i], 0, &ignored);
        if (code != EAGAIN && code != EINVAL)
            return true;
    }
    return false;
}

/* A flush turns its reserve and its log into room, and what was dropped or refused a moment ago may
 * not have been swept yet. */
static struct tfs_space tidy(struct tfs_replica *replica, struct tfs_space space)
{
    struct tfs_error ignored;
    uint64_t unflushed = tfs_tablet_stat(replica->tablet).active_bytes;
    if (unflushed >= TFS_WORTH_FLUSHING_BYTES && unflushed < space.free_bytes)
        tfs_scheduler_run(replica->scheduler, replica, false, &ignored);
    tfs_scheduler_sweep(replica->scheduler, &ignored);
    return tfs_room_measure(replica->host->room);
}

static int refuse(const struct tfs_room *room, struct tfs_space space, struct tfs_error *error)
{
    return tfs_fail(
        error, ENOSPC,
        "the disk of %s is too full for this batch: %" PRIu64 " KiB are free, and %" PRIu64
        " KiB are kept for the log and maintenance; remove a table or other files",
        room->directory.text, space.free_bytes / TFS_KIB, reserve(room, space) / TFS_KIB);
}

int tfs_replica_find_room(struct tfs_replica *replica, enum tfs_demand demand, size_t bytes,
                          struct tfs_error *error)
{
    struct tfs_room *room = replica->host->room;
    /* A failure to log the batch could not be told from one that left it on the disk. */
    if (tfs_replica_is_alone(replica))
        TFS_TRY(tfs_raftlog_health(replica->host->raftlog, error));
    if (demand == TFS_DEMAND_NOTHING) {
        tfs_room_give_back(room);
        return 0;
    }
    struct tfs_space space = tfs_room_measure(room);
    if (space.free_bytes < reserve(room, space) + bytes)
        space = tidy(replica, space);
    bool log_fits = space.free_bytes >= log_reserve(space) + bytes;
    bool fits =
        demand == TFS_DEMAND_DELETES ? log_fits : space.free_bytes >= reserve(room, space) + bytes;
    if (tfs_replica_is_alone(replica))
        return fits ? 0 : refuse(room, space, error);

    size_t full = 0;
    struct tfs_members roomy = sort_others(replica, &full);
    if (fits && (demand == TFS_DEMAND_DELETES || roomy.count + 1 > full))
        return 0;
    if (fits)
        return tfs_fail(error, ENOSPC,
                        "the disks of %zu of the %zu servers of tablet %" PRIu64
                        " are full; remove a table or other files",
                        full, full + roomy.count + 1, replica->id);
    /* The master calls a server full only once a batch of no size would not fit. Until then two
     * that are nearly so would hand the lead back and forth. */
    if (!tfs_room_is_full(room, space) && log_fits)
        return 0;
    if (roomy.count <= full + 1)
        return refuse(room, space, error);
    if (hand_over(replica, &roomy))
        return tfs_fail(error, TFS_ELSEWHERE, "the disk of %s is full", room->directory.text);
    return log_fits ? 0 : refuse(room, space, error);
}

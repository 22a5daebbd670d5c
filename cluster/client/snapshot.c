/* Chooses a version, and pins it on one replica of each tablet. A snapshot holds only that. Each
 * scan takes a tablet's newest layout, so a reader that stalls keeps no memory store, and no
 * compacted block, alive. */
#include "cluster/client/held.h"
#include "cluster/client/remap.h"
#include "column/family.h"
#include "column/past.h"
#include "column/text.h"
#include "column/wide.h"

#include <inttypes.h>
#include <stdlib.h>

/* A follower read asks leaders for a later version only if it would otherwise be this old. */
#define TOLERATED_LAG_US (250 * TFS_MILLISECOND_US)
#define LEVEL_PATIENCE_US (500 * TFS_MILLISECOND_US)

struct taking {
    struct tfs_snapshot *snapshot;
    struct tfs_subject *subjects;
    bool from_leaders;
    bool held;                 /* it may read what only other snapshots still hold */
    uint64_t newest, complete; /* the highest and the lowest among the tablets */
};

static int refuse_as_too_old(uint64_t oldest, struct tfs_error *error)
{
    struct tfs_buffer time = {0};
    tfs_value_format(&time, (struct tfs_type){.kind = TFS_TIMESTAMPTZ},
                     (union tfs_value){.integer = (int64_t)oldest});
    tfs_error_set(error, ESTALE,
                  "that is outside the table's history, which begins at version %" PRIu64 " (%.*s)",
                  oldest, (int)time.size, time.size > 0 ? time.data : "");
    tfs_buffer_destroy(&time);
    return ESTALE;
}

static int take_standing(void *context, size_t index, struct tfs_cursor *answer,
                         struct tfs_error *error)
{
    struct taking *taking = context;
    struct tfs_snapshot *snapshot = taking->snapshot;
    struct tfs_standing standing = snapshot->held[index].standing = tfs_standing_decode(answer);
    if (standing.schema_version > snapshot->table->schema->version)
        return tfs_refuse_as_altered(error);
    taking->newest = TFS_MAX(taking->newest, standing.version);
    taking->complete = TFS_MIN(taking->complete, standing.complete);
    snapshot->oldest = TFS_MAX(snapshot->oldest, standing.oldest);
    snapshot->time_us = TFS_MAX(snapshot->time_us, standing.time_us);
    return tfs_lease_place(&snapshot->client->leases, &snapshot->leases[index],
                           taking->subjects[index].server_id, error);
}

static int ask_tablets(struct taking *taking, struct tfs_question question, struct tfs_error *error)
{
    struct tfs_snapshot *snapshot = taking->snapshot;
    taking->newest = 0;
    taking->complete = TFS_LATEST;
    for (size_t i = 0; i < snapshot->count; i++)
        taking->subjects[i] = tfs_snapshot_subject(snapshot, i);
    struct tfs_poll poll = {.client = snapshot->client,
                            .question = question,
                            .subjects = taking->subjects,
                            .count = snapshot->count,
                            .take = take_standing,
                            .context = taking};
    return tfs_poll_all(&poll, error);
}

/* A follower cannot tell an idle tablet from one whose news it has missed, until the leader logs
 * that nothing happened. False if some leader does not do so at once. */
static bool level_tablets(struct taking *taking, uint64_t version)
{
    struct tfs_snapshot *snapshot = taking->snapshot;
    for (size_t i = 0; i < snapshot->count; i++)
        taking->subjects[i] =
            (struct tfs_subject){.tablet_id = snapshot->held[i].tablet_id,
                                 .answered = snapshot->held[i].standing.complete >= version};
    struct tfs_poll poll = {
        .client = snapshot->client,
        .question = {.operation = TFS_READ_LEVEL, .flags = TFS_READ_LEADER, .version = version},
        .subjects = taking->subjects,
        .count = snapshot->count,
        .deadline_us = tfs_monotonic_us(snapshot->client->runtime) + LEVEL_PATIENCE_US};
    struct tfs_error ignored;
    bool level = tfs_poll_once(&poll, &ignored) == 0;
    for (size_t i = 0; i < snapshot->count; i++)
        level &= taking->subjects[i].answered;
    return level;
}

static uint64_t version_for_followers(struct taking *taking, uint64_t version)
{
    const struct tfs_snapshot *snapshot = taking->snapshot;
    int64_t age_us = tfs_wall_us(snapshot->client->runtime) - (int64_t)taking->complete;
    bool recent = age_us >= 0 && age_us < TOLERATED_LAG_US;
    if (version <= taking->complete || (!recent && level_tablets(taking, version)))
        return version;
    return TFS_MAX(taking->complete, snapshot->oldest);
}

static int pin_tablets(struct taking *taking, uint64_t version, struct tfs_error *error)
{
    const struct tfs_snapshot *snapshot = taking->snapshot;
    struct tfs_question question = {.operation = TFS_READ_PIN};
    if (taking->from_leaders)
        question.flags |= TFS_READ_LEADER;
    if (!taking->from_leaders || version != TFS_LATEST || snapshot->since != TFS_LATEST)
        question.flags |= TFS_READ_PAST;
    if (taking->held)
        question.flags |= TFS_READ_HELD;
    /* A batch may be finished, and yet so far committed only in a tablet that is left out. */
    if (taking->from_leaders && snapshot->count < snapshot->table->tablet_count)
        question.flags |= TFS_READ_DECIDED;
    return ask_tablets(taking, question, error);
}

static int check_history(const struct tfs_snapshot *snapshot, uint64_t version,
                         struct tfs_error *error)
{
    const struct tfs_schema *schema = snapshot->table->schema;
    if (TFS_MIN(snapshot->since, version) < snapshot->oldest)
        return refuse_as_too_old(snapshot->oldest, error);
    if (snapshot->since != TFS_LATEST &&
        tfs_schema_version_at(schema, snapshot->since) < schema->past.range_dropped_in)
        return tfs_fail(error, ESTALE,
                        "a range partition has been dropped since that version, and its rows can "
                        "no longer be listed");
    return 0;
}

/* The time is that of the tablet that is furthest ahead, which the others then log too. The past
 * is judged at its own time, but an idle table's last version is not kept whole for ever. */
static void choose_time(struct taking *taking, uint64_t version)
{
    struct tfs_snapshot *snapshot = taking->snapshot;
    const struct tfs_schema *schema = snapshot->table->schema;
    uint64_t now_us = snapshot->time_us;
    if (taking->complete < now_us && tfs_schema_expires(schema))
        level_tablets(taking, now_us);
    uint64_t earliest = now_us - TFS_MIN(now_us, (uint64_t)schema->settings.history_us);
    snapshot->time_us = tfs_expiry_time(TFS_MIN(now_us, TFS_MAX(version, earliest)));
}

/* Each tablet is pinned before the version is chosen, or its history might pass that first. */
static int choose_version(struct taking *taking, uint64_t version, struct tfs_error *error)
{
    struct tfs_snapshot *snapshot = taking->snapshot;
    TFS_TRY(pin_tablets(taking, version, error));
    /* A version that is named means the same on every mount, so it may not lag. Nor may a schema.
     */
    const struct tfs_schema_past *past = &snapshot->table->schema->past;
    uint64_t altered = TFS_MAX(past->since, past->oldest);
    if (!taking->from_leaders && (version != TFS_LATEST ? version : altered) > taking->complete) {
        taking->from_leaders = true;
        TFS_TRY(pin_tablets(taking, version, error));
    }
    choose_time(taking, version);
    /* The catalog has an ALTER before the tablets do. */
    version = TFS_MIN(version, TFS_MAX(taking->newest, altered));
    TFS_TRY(check_history(snapshot, version, error));
    if (!taking->from_leaders)
        version = version_for_followers(taking, version);
    struct tfs_question question = {
        .operation = TFS_READ_SETTLE, .version = version, .since = snapshot->since};
    TFS_TRY(ask_tablets(taking, question, error));
    /* A commit is listed only by the tablet that decided it, which may be one that is left out, or
     * dropped. */
    const struct tfs_schema *schema = snapshot->table->schema;
    bool all = snapshot->count >= snapshot->table->tablet_count &&
               tfs_schema_version_at(schema, version) >= schema->past.range_dropped_in;
    snapshot->version = all ? taking->newest : version;
    return 0;
}

static int take(struct tfs_snapshot *snapshot, const size_t *positions, size_t count,
                uint64_t version, unsigned flags, struct tfs_error *error)
{
    snapshot->leases = calloc(count + 1, sizeof *snapshot->leases);
    snapshot->tablet_ids = calloc(count + 1, sizeof *snapshot->tablet_ids);
    if (snapshot->leases == NULL || snapshot->tablet_ids == NULL)
        return tfs_no_memory(error);
    for (; snapshot->count < count; snapshot->count++) {
        snapshot->leases[snapshot->count].hold_id = tfs_leases_new_id(&snapshot->client->leases);
        struct tfs_held_tablet *held = &snapshot->held[snapshot->count];
        held->position = positions[snapshot->count];
        held->tablet_id = snapshot->tablet_ids[snapshot->count] =
            snapshot->table->tablet_ids[held->position];
    }
    struct taking taking = {.snapshot = snapshot,
                            .subjects = calloc(count + 1, sizeof *taking.subjects),
                            .from_leaders = (flags & TFS_READ_LEADER) != 0,
                            .held = (flags & TFS_READ_HELD) != 0};
    int code =
        taking.subjects != NULL ? choose_version(&taking, version, error) : tfs_no_memory(error);
    free(taking.subjects);
    return code;
}

static int attempt(struct tfs_client *client, const struct tfs_table *table,
                   const size_t *positions, size_t count, uint64_t version, uint64_t since,
                   unsigned flags, struct tfs_snapshot **out, struct tfs_error *error)
{

    struct tfs_snapshot *snapshot = calloc(1, sizeof *snapshot + count * sizeof snapshot->held[0]);
    if (snapshot == NULL)
        return tfs_no_memory(error);
    snapshot->client = client;
    snapshot->table = tfs_table_retain(table);
    snapshot->since = since == 0 ? TFS_LATEST : since;
    snapshot->oldest = table->schema->past.oldest;
    tfs_monitor_init(&snapshot->moving, client->runtime->env);
    int code = take(snapshot, positions, count, version, flags, error);
    if (code == 0)
        *out = snapshot;
    else
        tfs_snapshot_destroy(snapshot);
    return code;
}

typedef TFS_LIST(size_t) position_list;

/* Finds the tablets of `map` that have the keys which those named had in `table`. */
static int find_heirs(const struct tfs_table *map, const struct tfs_table *table,
                      const uint64_t *tablet_ids, size_t count, position_list *positions,
                      struct tfs_error *error)
{
    positions->count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t index = count == table->tablet_count && tablet_ids[i] == table->tablet_ids[i]
                           ? i
                           : tfs_table_find_tablet(table, tablet_ids[i]);
        size_t first = 0;
        if (index == TFS_NO_TABLET)
            return tfs_fail(error, ENOENT, "the table has no tablet %" PRIu64, tablet_ids[i]);
        for (size_t heirs = tfs_table_heirs(map, table, index, &first); heirs > 0; heirs--)
            TFS_TRY(TFS_PUSH(positions, first++, error));
    }
    return 0;
}

static int create(struct tfs_client *client, const struct tfs_table *table,
                  const uint64_t *tablet_ids, size_t count, uint64_t version, uint64_t since,
                  unsigned flags, struct tfs_snapshot **out, struct tfs_error *error)
{
    if (table->schema == NULL)
        return tfs_fail(error, EINVAL, "the table has no schema yet: write one to schema.sql");
    /* With no tablet it would have neither a version nor a history. */
    if (count == 0) {
        tablet_ids = table->tablet_ids;
        count = 1;
    }
    const struct tfs_table *map = NULL;
    position_list positions = {0};
    int code = tfs_client_map(client, table, &map, error);
    while (code == 0 &&
           (code = find_heirs(map, table, tablet_ids, count, &positions, error)) == 0 &&
           (code = attempt(client, map, positions.items, positions.count, version, since, flags,
                           out, error)) == TFS_SPLIT)
        code = tfs_client_remap(client, &map, 0, error);
    free(positions.items);
    tfs_table_release(map);
    return code;
}

int tfs_snapshot_of_heirs(const struct tfs_snapshot *snapshot, size_t index,
                          struct tfs_snapshot **out, struct tfs_error *error)
{
    uint64_t since = snapshot->since == TFS_LATEST ? 0 : snapshot->since;
    return create(snapshot->client, snapshot->table, &snapshot->tablet_ids[index], 1,
                  snapshot->version, since, TFS_READ_LEADER, out, error);
}

int tfs_client_snapshot_some(struct tfs_client *client, const struct tfs_table *table,
                             const uint64_t *tablet_ids, size_t count, uint64_t version,
                             uint64_t since, struct tfs_snapshot **out, struct tfs_error *error)
{
    return create(client, table, tablet_ids, count, version, since,
                  client->follower_reads ? 0 : TFS_READ_LEADER, out, error);
}

int tfs_client_snapshot(struct tfs_client *client, const struct tfs_table *table, uint64_t version,
                        uint64_t since, struct tfs_snapshot **out, struct tfs_error *error)
{
    return tfs_client_snapshot_some(client, table, table->tablet_ids, table->tablet_count, version,
                                    since, out, error);
}

int tfs_client_snapshot_held(struct tfs_client *client, const struct tfs_table *table,
                             uint64_t version, uint64_t since, struct tfs_snapshot **out,
                             struct tfs_error *error)
{
    return create(client, table, table->tablet_ids, table->tablet_count, version, since,
                  TFS_READ_LEADER | TFS_READ_HELD, out, error);
}

int tfs_client_snapshot_tablet(struct tfs_client *client, const struct tfs_table *table,
                               uint64_t tablet_id, struct tfs_snapshot **out,
                               struct tfs_error *error)
{
    for (size_t i = 0; i < table->tablet_count; i++) {
        if (table->tablet_ids[i] == tablet_id)
            return create(client, table, &tablet_id, 1, TFS_LATEST, 0, TFS_READ_LEADER, out, error);
    }
    return tfs_fail(error, ENOENT, "the table has no tablet %" PRIu64, tablet_id);
}

void tfs_snapshot_destroy(struct tfs_snapshot *snapshot)
{
    if (snapshot == NULL)
        return;
    tfs_leases_end(&snapshot->client->leases, snapshot->leases, snapshot->count);
    for (size_t i = 0; i < snapshot->count; i++)
        tfs_snapshot_destroy(snapshot->held[i].heirs);
    free(snapshot->tablet_ids);
    free(snapshot->leases);
    tfs_table_release(snapshot->table);
    free(snapshot);
}

const struct tfs_table *tfs_snapshot_table(const struct tfs_snapshot *snapshot)
{
    return snapshot->table;
}

const uint64_t *tfs_snapshot_tablets(const struct tfs_snapshot *snapshot, size_t *count)
{
    *count = snapshot->count;
    return snapshot->tablet_ids;
}

uint64_t tfs_snapshot_epoch(const struct tfs_snapshot *snapshot, uint64_t tablet_id)
{
    return snapshot->table->spans[tfs_table_find_tablet(snapshot->table, tablet_id)].epoch;
}

uint64_t tfs_snapshot_version(const struct tfs_snapshot *snapshot)
{
    return snapshot->version;
}

uint64_t tfs_snapshot_time(const struct tfs_snapshot *snapshot)
{
    return tfs_schema_expires(tfs_schema_at(snapshot->table->schema, snapshot->version))
               ? snapshot->time_us
               : 0;
}

uint64_t tfs_snapshot_oldest(const struct tfs_snapshot *snapshot)
{
    return snapshot->oldest;
}

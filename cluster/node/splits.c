/* Splits the tablets that this server leads. The catalog sets an id aside, the tablet logs the
 * split, and the catalog is told. Each step can be repeated, by whichever replica leads by then.
 * The same pass drops the successors that dead mounts have left. */
#include "cluster/master/protocol.h"
#include "cluster/node/parts.h"
#include "meta/spans.h"

#include <inttypes.h>

#define PATIENCE_US (3 * TFS_SECOND_US)
/* Compactions give way for this long after a tablet was last seen to be too large. */
#define DUE_US (2 * TFS_SECOND_US)
#define RETRY_US (5 * TFS_SECOND_US)
#define SUCCESSOR_LEASE_US (20 * TFS_SECOND_US)
#define SIBLINGS_US (10 * TFS_SECOND_US)

/* A tablet as the mirror has it. */
struct entry {
    const struct tfs_catalog *catalog;
    const struct tfs_table *table; /* NULL if it does not have the tablet */
    size_t index;
};

static struct entry look_up(struct tfs_node *node, struct tfs_replica *replica)
{
    struct entry entry = {.catalog = tfs_mirror_catalog(&node->mirror)};
    entry.table =
        tfs_table_index_get(&entry.catalog->tables, tfs_tablet_origin(replica->tablet)->table_id);
    if (entry.table != NULL &&
        (entry.index = tfs_table_find_tablet(entry.table, replica->id)) == TFS_NO_TABLET)
        entry.table = NULL;
    return entry;
}

/* ESTALE says that the step had been taken. */
static int change_catalog(struct tfs_node *node, struct tfs_replica *replica,
                          enum tfs_master_command_kind kind, struct tfs_table *table,
                          struct tfs_error *error)
{
    int64_t deadline_us = tfs_monotonic_us(node->runtime) + PATIENCE_US;
    struct tfs_master_command command = {kind, .expected = replica->id, .table = table};
    table->id = tfs_tablet_origin(replica->tablet)->table_id;
    table->name = "";
    int code = tfs_masters_change(node->router, &command, deadline_us, NULL, error);
    return code != 0 && code != ESTALE ? code : tfs_mirror_fetch(&node->mirror, deadline_us, error);
}

static int announce(struct tfs_node *node, struct tfs_replica *replica,
                    const struct tfs_split *split, struct tfs_error *error)
{
    struct tfs_placement placement = {.count = split->voter_count,
                                      .generation = TFS_HEIR_GENERATION};
    for (size_t i = 0; i < placement.count; i++)
        placement.members[i].server_id = split->voters[i];
    struct tfs_table heir = {.tablet_count = 1,
                             .tablet_ids = &split->heir_id,
                             .placements = &placement,
                             .spans = &(struct tfs_span){.lower = split->key}};
    return change_catalog(node, replica, TFS_MASTER_SPLIT, &heir, error);
}

/* Tells the catalog of the tablet's last split, unless it knows. */
static int finish(struct tfs_node *node, struct tfs_replica *replica, struct tfs_error *error)
{
    struct tfs_buffer last = {0};
    tfs_tablet_put_last_split(replica->tablet, &last);
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&last));
    uint64_t epoch = tfs_cursor_varint(&cursor);
    struct tfs_split split = tfs_split_decode(&cursor);
    struct entry entry = look_up(node, replica);
    /* A mirror that lacks the tablet may only be behind. */
    bool unknown = split.heir_id != 0 &&
                   (entry.table == NULL || entry.table->spans[entry.index].epoch < epoch);
    tfs_catalog_release(entry.catalog);
    int code = tfs_buffer_check(&last, error);
    if (code == 0 && unknown)
        code = announce(node, replica, &split, error);
    tfs_buffer_destroy(&last);
    return code;
}

/* The heir's id is left at 0 if none has been set aside. */
static int plan(struct tfs_node *node, struct tfs_replica *replica, uint64_t epoch,
                struct tfs_split *split, struct tfs_error *error)
{
    struct entry entry = look_up(node, replica);
    bool ready = entry.table != NULL && entry.table->spans[entry.index].epoch == epoch &&
                 !entry.table->placements[entry.index].moving;
    if (ready)
        *split = (struct tfs_split){entry.table->spans[entry.index].heir_id,
                                    .revision = entry.catalog->revision};
    tfs_catalog_release(entry.catalog);
    return ready ? 0
                 : tfs_fail(error, EBUSY,
                            "tablet %" PRIu64 " cannot split while it is new, or its replicas move",
                            replica->id);
}

static int split_tablet(struct tfs_node *node, struct tfs_replica *replica, uint64_t epoch,
                        struct tfs_error *error)
{
    uint64_t term = 0;
    struct tfs_split split = {0};
    TFS_TRY(tfs_writes_lead(node->writes, replica, &term, error));
    TFS_TRY(finish(node, replica, error));
    if (tfs_tablet_stat(replica->tablet).epoch > epoch)
        return 0;
    TFS_TRY(plan(node, replica, epoch, &split, error));
    if (split.heir_id == 0) {
        TFS_TRY(change_catalog(node, replica, TFS_MASTER_RESERVE, &(struct tfs_table){0}, error));
        TFS_TRY(plan(node, replica, epoch, &split, error));
    }
    if (split.heir_id == 0)
        return tfs_fail(error, EBUSY, "the catalog has yet to name the heir of tablet %" PRIu64,
                        replica->id);
    TFS_TRY(tfs_replica_split(replica, term, epoch, split, error));
    int code = finish(node, replica, error);
    /* A node that listens does this by itself. */
    if (code == 0 && node->wire == NULL)
        code = tfs_node_reconcile(node, 0, error);
    return code != 0 && tfs_tablet_stat(replica->tablet).epoch > epoch
               ? tfs_context(error, "the split was made, but is not finished")
               : code;
}

int tfs_node_serve_split(struct tfs_node *node, struct tfs_cursor *request, struct tfs_error *error)
{
    uint64_t tablet_id = tfs_cursor_varint(request);
    uint64_t epoch = tfs_cursor_varint(request);
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_cursor_check(request, "a request to split", error));
    int code = tfs_server_find(node->server, tablet_id, &replica, error);
    if (code != 0)
        return error->code = code == ENOENT || node->wire != NULL ? TFS_ELSEWHERE : code;
    replica->split_due_us = tfs_monotonic_us(node->runtime) + DUE_US;
    code = split_tablet(node, replica, epoch, error);
    if (code != EBUSY)
        replica->split_due_us = 0;
    tfs_replica_release(replica);
    /* The client then asks again, until its `timeout=`. */
    return code == EBUSY || code == ETIMEDOUT ? error->code = TFS_ELSEWHERE : code;
}

/* A replica that is born after its leader's first flush has to be copied, and a split flushes. */
static bool awaits_siblings(struct tfs_replica *replica)
{
    return replica->newborn && tfs_monotonic_us(replica->runtime) - replica->led_us < SIBLINGS_US &&
           !tfs_replica_all_begun(replica);
}

/* Its mount renews a lease for as long as ADD PRIMARY KEY runs. A successor that has taken its
 * table's place meanwhile is no longer there to drop. */
static int drop_if_abandoned(struct tfs_node *node, struct tfs_replica *replica,
                             struct tfs_error *error)
{
    int64_t now_us = tfs_monotonic_us(node->runtime);
    int64_t renewed_us = replica->renewed_us, led_us = replica->led_us;
    if (node->wire == NULL || now_us - TFS_MAX(renewed_us, led_us) < SUCCESSOR_LEASE_US)
        return 0;
    const struct tfs_catalog *catalog = tfs_mirror_catalog(&node->mirror);
    const struct tfs_table *successor = tfs_table_index_find(
        &catalog->tables, tfs_successor_name(tfs_tablet_origin(replica->tablet)->table_id).text);
    int code = 0;
    if (successor != NULL && tfs_table_has_tablet(successor, replica->id)) {
        struct tfs_table doomed = {.id = successor->id, .name = "", .bar_count = TFS_ANY_BAR_COUNT};
        struct tfs_master_command command = {TFS_MASTER_DROP, .expected = successor->first_version,
                                             .table = &doomed};
        code = tfs_masters_change(node->router, &command, now_us + PATIENCE_US, NULL, error);
    }
    tfs_catalog_release(catalog);
    return code;
}

/* Rows in memory have no size on disk until they are flushed. */
static int tend(struct tfs_node *node, struct tfs_replica *replica, bool *did_split,
                struct tfs_error *error)
{
    struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
    if (stat.epoch > TFS_MAX(replica->announced_epoch, 1))
        TFS_TRY(finish(node, replica, error));
    replica->announced_epoch = stat.epoch;
    TFS_TRY(drop_if_abandoned(node, replica, error));
    if (node->split_bytes == 0)
        return 0;
    if (stat.active_bytes >= TFS_MAX(node->split_bytes, TFS_MIB / 4))
        tfs_replica_request_flush(replica);
    if (stat.row_bytes < node->split_bytes)
        return 0;
    if (awaits_siblings(replica))
        return tfs_fail(error, TFS_ELSEWHERE, "its other replicas have yet to begin");
    replica->split_due_us = tfs_monotonic_us(node->runtime) + DUE_US;
    int code = split_tablet(node, replica, stat.epoch, error);
    replica->split_due_us = 0;
    TFS_TRY(code);
    if (tfs_tablet_stat(replica->tablet).epoch == stat.epoch)
        return tfs_fail(error, EDOM, "it has one key");
    *did_split = true;
    return 0;
}

void tfs_node_tend_splits(void *context)
{
    struct tfs_node *node = context;
    struct tfs_round round =
        tfs_round_begin(&node->server->roster, TFS_ROUND_SPLITTER, TFS_PATROL_REPLICAS);
    struct tfs_replica *replica;
    bool did_split = false;
    int code = 0;
    /* If the masters are away, they are so for every tablet. */
    while (code != ETIMEDOUT && code != ESHUTDOWN && (replica = tfs_round_next(&round)) != NULL) {
        struct tfs_error error;
        bool leads = tfs_replica_term(replica) != 0;
        bool due = leads && tfs_monotonic_us(node->runtime) >= replica->split_retry_us;
        code = due ? tend(node, replica, &did_split, &error) : 0;
        if (code != 0 && code != TFS_ELSEWHERE)
            replica->split_retry_us =
                tfs_monotonic_us(node->runtime) + (code == EBUSY ? TFS_SECOND_US : RETRY_US);
        if (code == EIO || code == ENOSPC || code == ENOMEM)
            tfs_log(
                node->runtime, TFS_LOG_WARNING,
                "tablet %" PRIu64
                ": a split failed, and will be retried: %s; if this goes on, see tabletfs status",
                replica->id, error.message);
        tfs_round_leave(&round, replica, code != 0 || (leads && !due));
    }
    if (did_split)
        tfs_chore_poke(&node->splitter);
}

/* An election and a split come just before each request of a commit, on each of its tablets. */
#include "cluster/replica/writes_state.h"
#include "sim/env/wrap.h"
#include "unit/cluster/support/ledger.h"

enum {
    IDS = 16,
    TABLETS = 4
};

static struct {
    struct rig *rig;
    enum tfs_write_step step;
    atomic_uint_least64_t tablet_id; /* 0 once it has happened */
    bool in_doubt;                   /* the old leader may have had the request */
    int code;
} intrusion;

static int elect_and_split(struct tfs_node *node, uint64_t tablet_id)
{
    struct tfs_error error;
    struct tfs_buffer request = {0};
    tfs_sessions_evict(&node->writes->sessions, tablet_id);
    struct tfs_replica *replica;
    TFS_TRY(tfs_server_find(node->server, tablet_id, &replica, &error));
    tfs_buffer_put_varint(&request, tablet_id);
    tfs_buffer_put_varint(&request, tfs_tablet_stat(replica->tablet).epoch);
    tfs_replica_release(replica);
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&request));
    int code = tfs_node_serve_split(node, &cursor, &error);
    tfs_buffer_destroy(&request);
    return code;
}

SIM_WRAP(tfs_write_ask);
int wrap_tfs_write_ask(struct tfs_runtime *runtime, struct tfs_router *router,
                       const struct tfs_write_request *request, int64_t patience_us,
                       struct tfs_write_answer *answer, struct tfs_error *error)
{
    uint64_t id = request->tablet_id;
    bool now = request->step == intrusion.step &&
               atomic_compare_exchange_strong(&intrusion.tablet_id, &id, 0);
    if (now)
        intrusion.code = elect_and_split(intrusion.rig->node, id);
    int code = real_tfs_write_ask(runtime, router, request, patience_us, answer, error);
    answer->in_doubt |= now && intrusion.in_doubt;
    return code;
}

/* Every id is there once, with that n. */
static void expect_everywhere(struct rig *rig, int64_t n)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    OK(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, &snapshot, &error));
    int64_t found[IDS];
    ledger_read_all(snapshot, found, IDS);
    for (size_t id = 0; id < IDS; id++)
        assert_int_equal(found[id], n);
    tfs_snapshot_destroy(snapshot);
}

static int commit(struct rig *rig, bool bulk, struct tfs_error *error)
{
    uint64_t version;
    struct tfs_write_options options = {0};
    struct tfs_batch *piece = ledger_piece(rig, INCREMENT(0, IDS, 5));
    if (!bulk)
        return rig_commit(rig, piece, options, &version, error);
    struct tfs_shares shares;
    assert_int_equal(rig_stage(rig, piece, options, (struct rig_cut){3, false}, &shares, error), 0);
    int code = tfs_shares_commit(&shares, TFS_INCREMENT, IDS, &version, error);
    tfs_shares_destroy(&shares);
    tfs_batch_destroy(piece);
    return code;
}

static void intrude(bool bulk, enum tfs_write_step step, size_t tablet, bool in_doubt)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){.seed = tablet});
    ledger_write(rig, INSERT(0, IDS, 1));
    while (rig_tablet_count(rig) < TABLETS)
        OK(tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_SPLIT, &error));
    rig_use_tablet(rig, tablet);
    intrusion.rig = rig;
    intrusion.step = step;
    intrusion.in_doubt = in_doubt;
    intrusion.tablet_id = rig->replica->id;
    int code = commit(rig, bulk, &error);
    assert_int_equal(intrusion.tablet_id, 0);
    assert_int_equal(intrusion.code, 0);
    assert_int_equal(rig_tablet_count(rig), TABLETS + 1);
    /* To learn that the decider has not committed is to abort, which drops what was staged. */
    bool refused = bulk && in_doubt && tablet == TABLETS - 1;
    if (refused)
        REFUSED(code, ECANCELED, "write it again");
    else
        OK(code);
    expect_everywhere(rig, refused ? 1 : 6);
    OK(commit(rig, bulk, &error));
    rig_crash(rig);
    expect_everywhere(rig, refused ? 6 : 11);
    rig_destroy(rig);
}

TEST(bulk_batch_is_applied_once_or_refused_whole)
{
    for (size_t tablet = 0; tablet < TABLETS; tablet++) {
        intrude(true, TFS_STEP_LOCK, tablet, false);
        intrude(true, TFS_STEP_READY, tablet, false);
        intrude(true, TFS_STEP_LOG, tablet, false);
        intrude(true, TFS_STEP_LOG, tablet, true);
    }
}

TEST(small_batch_is_applied_once)
{
    for (size_t tablet = 0; tablet < TABLETS; tablet++) {
        intrude(false, TFS_STEP_LOCK, tablet, false);
        intrude(false, TFS_STEP_LOG, tablet, false);
        intrude(false, TFS_STEP_LOG, tablet, true);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bulk_batch_is_applied_once_or_refused_whole),
        cmocka_unit_test(small_batch_is_applied_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

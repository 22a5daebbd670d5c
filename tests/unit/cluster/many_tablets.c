/* What an operation or a background round costs does not grow with the tablets that it leaves
 * alone. To look at a replica takes its locks, so locks are counted. */
#include "format/sql/sql.h"
#include "unit/cluster/support/ledger.h"

#include <stdio.h>

enum {
    CROWD = 2 * TFS_PATROL_REPLICAS
};

static void (*real_lock)(struct tfs_monitor *);
static _Thread_local size_t locks_taken;

static void count_lock(struct tfs_monitor *monitor)
{
    locks_taken++;
    real_lock(monitor);
}

static void add_crowd(struct rig *rig, const char *name)
{
    struct tfs_error error;
    const struct tfs_schema *schema;
    bool incomplete;
    char statement[100];
    snprintf(statement, sizeof statement,
             "CREATE TABLE (id int PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS %d", CROWD);
    OK(tfs_sql_parse(tfs_slice_of(statement), &schema, &incomplete, &error));
    rig_add_table(rig, name, schema);
    tfs_schema_release(schema);
}

static size_t locks_in_a_life(struct rig *rig)
{
    struct tfs_error error;
    size_t before = locks_taken;
    rig_add_table(rig, "brief", rig->table->schema);
    OK(rig_use_table(rig, "brief", &error));
    ledger_write(rig, INSERT(1, 1, 1));
    OK(tfs_client_drop(rig->client, rig->table, true, &error));
    OK(rig_use_table(rig, "t", &error));
    return locks_taken - before;
}

static size_t locks_in_an_idle_round(struct rig *rig)
{
    tfs_node_tend_splits(rig->node);
    size_t before = locks_taken;
    tfs_node_tend_splits(rig->node);
    return locks_taken - before;
}

TEST(other_tablets_add_nothing_to_a_create_a_write_a_drop_or_an_idle_round)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    rig_stop(rig);
    real_lock = rig->machine->env.lock;
    rig->machine->env.lock = count_lock;
    struct tfs_error error;
    OK(rig_start(rig, &error));
    add_crowd(rig, "some");
    size_t life = locks_in_a_life(rig);
    size_t round = locks_in_an_idle_round(rig);
    add_crowd(rig, "more");
    /* Now and then the log must grow, which takes a few. */
    assert_in_range(locks_in_a_life(rig), 1, life + CROWD / 2);
    assert_int_equal(locks_in_an_idle_round(rig), round);
    rig_destroy(rig);
}

/* Counts the visits, and says in `saw` whether one was to the rig's replica. */
static size_t walk(struct rig *rig, size_t patrol, bool unfinished, bool *saw)
{
    struct tfs_round round = tfs_round_begin(&rig->node->server->roster, TFS_ROUND_FLUSHER, patrol);
    size_t visits = 0;
    *saw = false;
    for (struct tfs_replica *replica; (replica = tfs_round_next(&round)) != NULL; visits++) {
        *saw |= replica == rig->replica;
        tfs_round_leave(&round, replica, unfinished);
    }
    return visits;
}

TEST(a_round_visits_what_is_new_changed_or_unfinished_and_patrols_the_rest)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    bool saw = false;
    add_crowd(rig, "crowd");
    assert_int_equal(walk(rig, 0, false, &saw), CROWD + 1);
    assert_int_equal(walk(rig, 0, false, &saw), 0);

    ledger_write(rig, INSERT(1, 1, 1));
    assert_true(walk(rig, 0, true, &saw) == 1 && saw);
    assert_true(walk(rig, 0, false, &saw) == 1 && saw);
    ledger_flush(rig);
    assert_true(walk(rig, 0, false, &saw) == 1 && saw);
    tfs_replica_request_flush(rig->replica);
    assert_true(walk(rig, 0, false, &saw) == 1 && saw);

    size_t sightings = 0;
    for (size_t i = 0; i < CROWD + 1; i++, sightings += saw)
        assert_int_equal(walk(rig, TFS_PATROL_REPLICAS, false, &saw), TFS_PATROL_REPLICAS);
    assert_int_equal(sightings, TFS_PATROL_REPLICAS);

    assert_int_equal(walk(rig, SIZE_MAX, true, &saw), CROWD + 1);
    OK(tfs_client_drop(rig->client, rig->table, true, &error));
    tfs_rounds_mark(rig->replica);
    assert_true(walk(rig, 0, false, &saw) == CROWD && !saw);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_tablets_add_nothing_to_a_create_a_write_a_drop_or_an_idle_round),
        cmocka_unit_test(a_round_visits_what_is_new_changed_or_unfinished_and_patrols_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "cluster/master/master.h"
#include "base/file.h"
#include "cluster/master/steward.h"
#include "support/faulty_disk.h"
#include "support/unit.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

struct catalog_rig {
    struct unit_world *world;
    struct tfs_raftlog *raftlog;
    struct tfs_master *master;
    struct tfs_path catalog;
    unsigned warnings;
};

static const struct tfs_ownership ownership = {1000, 100, 0750};

static void open_master(struct catalog_rig *rig, bool create)
{
    struct tfs_error error;
    struct tfs_runtime *runtime = rig->world->runtime;
    OK(tfs_raftlog_open(runtime, rig->world->directory, 1, &rig->raftlog, &error));
    OK(tfs_master_open(runtime, rig->raftlog, (struct tfs_voters){1, .ids = {1}}, rig->catalog.text,
                       create, &rig->master, &error));
}

static void close_master(struct catalog_rig *rig)
{
    tfs_master_destroy(rig->master);
    tfs_raftlog_destroy(rig->raftlog);
}

static void start(struct catalog_rig *rig)
{
    struct tfs_error error;
    *rig = (struct catalog_rig){.world = unit_world_create(TFS_MIB, 8)};
    faulty_disk_skip_syncs(&rig->world->env);
    OK(tfs_path_format(&rig->catalog, &error, "%s/catalog", rig->world->directory));
    open_master(rig, true);
}

static void finish(struct catalog_rig *rig)
{
    close_master(rig);
    unit_world_destroy(rig->world);
}

static void expect_tables(struct catalog_rig *rig, const char *wanted)
{
    struct tfs_error error;
    struct tfs_tables tables;
    struct tfs_buffer text = {0};
    const struct tfs_catalog *catalog = tfs_master_catalog(rig->master);
    OK(tfs_catalog_list(catalog, &tables, &error));
    tfs_catalog_release(catalog);
    for (size_t i = 0; i < tables.count; i++) {
        const struct tfs_table *table = tables.items[i];
        assert_memory_equal(&table->ownership, &ownership, sizeof ownership);
        tfs_buffer_printf(&text, "%s=%d", table->name, (int)table->id);
        if (table->schema != NULL)
            tfs_buffer_printf(&text, "(%s)%d", table->schema->columns[0].name,
                              (int)table->tablet_ids[table->tablet_count - 1]);
        tfs_buffer_printf(&text, " ");
    }
    assert_string_equal(text.data, wanted);
    tfs_buffer_destroy(&text);
    tfs_tables_destroy(&tables);
}

static int propose(struct tfs_master *master, enum tfs_master_command_kind kind, uint64_t expected,
                   const struct tfs_table *table, struct tfs_error *error)
{
    struct tfs_master_command command = {kind, .expected = expected, .table = table};
    return tfs_master_propose(master, &command, TFS_NO_DEADLINE, NULL, error);
}

#define NAMED(table_id, text) \
    (&(struct tfs_table){.id = (table_id), .name = (text), .ownership = ownership})

static int create(struct tfs_master *master, const char *name, struct tfs_error *error)
{
    return propose(master, TFS_MASTER_CREATE, 0, NAMED(0, name), error);
}

static uint64_t next_id(struct tfs_master *master)
{
    const struct tfs_catalog *catalog = tfs_master_catalog(master);
    uint64_t id = catalog->next_id;
    tfs_catalog_release(catalog);
    return id;
}

static void make_every_kind_of_change(struct tfs_master *master)
{
    struct tfs_error error;
    const struct tfs_schema *schema = NULL;
    struct tfs_column column = {
        .name = "price", .type = {.kind = TFS_BIGINT}, .default_value.state = TFS_NULL};
    OK(tfs_schema_create(&column, 1, NULL, 0, (struct tfs_table_settings){0}, &schema, &error));
    OK(create(master, "b", &error));
    OK(create(master, "a", &error));
    REFUSED(create(master, "a", &error), EEXIST, "named a");
    REFUSED(create(master, ".a", &error), EINVAL, "start with");
    struct tfs_table defined = {2,
                                "",
                                .first_version = 50,
                                .schema = schema,
                                .tablet_count = 1,
                                .tablet_ids = &(uint64_t){0},
                                .placements =
                                    &(struct tfs_placement){.count = 1, .members[0].server_id = 1}};
    OK(propose(master, TFS_MASTER_DEFINE, 0, &defined, &error));
    REFUSED(propose(master, TFS_MASTER_DEFINE, 0, &defined, &error), ESTALE, "has changed");
    REFUSED(propose(master, TFS_MASTER_DROP, 0, NAMED(2, ""), &error), ESTALE, "has changed");
    OK(propose(master, TFS_MASTER_BAR, 4, NAMED(2, ""), &error));
    REFUSED(propose(master, TFS_MASTER_DROP, 50, NAMED(2, ""), &error), ESTALE, "let writers in");
    defined.bar_count = 1;
    OK(propose(master, TFS_MASTER_DEFINE, 50, &defined, &error));
    REFUSED(propose(master, TFS_MASTER_BAR, 4, NAMED(2, ""), &error), ENOENT, "new schema");
    REFUSED(propose(master, TFS_MASTER_PLACE, 1, &defined, &error), ESTALE, "has changed");
    REFUSED(propose(master, TFS_MASTER_RENAME, 0, NAMED(2, "a"), &error), EEXIST, "named a");
    OK(propose(master, TFS_MASTER_RENAME, 0, NAMED(2, "c"), &error));
    OK(propose(master, TFS_MASTER_RENAME, 0, NAMED(2, "c"), &error));
    OK(create(master, "b", &error));
    OK(propose(master, TFS_MASTER_DROP, 0, NAMED(6, ""), &error));
    REFUSED(propose(master, TFS_MASTER_DROP, 0, NAMED(6, ""), &error), ENOENT, "dropped");
    REFUSED(propose(master, TFS_MASTER_RENAME, 0, NAMED(6, "d"), &error), ENOENT, "dropped");
    tfs_schema_release(schema);
}

static void expect_those_changes(struct catalog_rig *rig)
{
    expect_tables(rig, "a=3 c=2(price)5 ");
    assert_int_equal(next_id(rig->master), 7);
}

TEST(a_repeat_changes_nothing_though_later_changes_came_between)
{
    struct tfs_error error;
    struct catalog_rig rig;
    start(&rig);
    const struct tfs_master_command commands[] = {
        {TFS_MASTER_CREATE, 11, .table = NAMED(0, "a")},
        {TFS_MASTER_RENAME, 12, .table = NAMED(2, "b")},
        {TFS_MASTER_CREATE, 13, .table = NAMED(0, "a")},
        {TFS_MASTER_DROP, 14, .table = NAMED(3, "")},
        {TFS_MASTER_RENAME, 15, .table = NAMED(2, "c")},
    };
    static const uint64_t table_ids[] = {2, 2, 3, 3, 2};
    for (size_t round = 0; round < 2; round++) {
        for (size_t i = 0; i < TFS_COUNT(commands) - round; i++) {
            uint64_t table_id = 0;
            OK(tfs_master_propose(rig.master, &commands[i], TFS_NO_DEADLINE, &table_id, &error));
            assert_int_equal(table_id, table_ids[i]);
        }
        expect_tables(&rig, "c=2 ");
        close_master(&rig);
        open_master(&rig, false);
    }
    finish(&rig);
}

TEST(changes_last_whether_or_not_lmdb_had_them)
{
    struct tfs_error error;
    struct catalog_rig rig;
    struct tfs_path path;
    struct tfs_buffer empty = {0};
    start(&rig);
    OK(tfs_path_format(&path, &error, "%s/data.mdb", rig.catalog.text));
    OK(tfs_file_load(&rig.world->env, path.text, &empty, &error));
    make_every_kind_of_change(rig.master);
    expect_those_changes(&rig);
    close_master(&rig);
    open_master(&rig, false);
    expect_those_changes(&rig);
    close_master(&rig);

    OK(tfs_file_replace(&rig.world->env, path.text, tfs_buffer_slice(&empty), &error));
    open_master(&rig, false);
    expect_those_changes(&rig);
    tfs_buffer_destroy(&empty);
    finish(&rig);
}

static void count_warning(void *context, enum tfs_log_level level, const char *line)
{
    ((struct catalog_rig *)context)->warnings +=
        level == TFS_LOG_WARNING && strstr(line, "stay in the log") != NULL;
}

TEST(the_catalog_works_while_lmdb_cannot_write)
{
    struct tfs_error error;
    struct catalog_rig rig;
    start(&rig);
    rig.world->runtime->log = count_warning;
    rig.world->runtime->log_context = &rig;
    /* The log writes below this offset, and LMDB's pages lie above it. */
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, before.rlim_max});
    int code = create(rig.master, "a", &error);
    setrlimit(RLIMIT_FSIZE, &before);
    OK(code);
    assert_int_equal(rig.warnings, 1);
    OK(create(rig.master, "b", &error));
    assert_int_equal(rig.warnings, 1);
    close_master(&rig);
    open_master(&rig, false);
    expect_tables(&rig, "a=2 b=3 ");
    finish(&rig);
}

struct race {
    struct tfs_master *master;
    atomic_uint winners;
};

static int create_rival(void *context, size_t index, struct tfs_error *error)
{
    struct race *race = context;
    char name[] = {(char)('a' + index / 8), '\0'};
    int code = create(race->master, name, error);
    race->winners += code == 0;
    return code == EEXIST ? 0 : code;
}

TEST(of_rival_creations_exactly_one_succeeds)
{
    struct tfs_error error;
    struct catalog_rig rig;
    start(&rig);
    struct race race = {.master = rig.master};
    OK(tfs_tasks_for_each(rig.world->runtime->tasks, 64, 8, create_rival, &race, &error));
    assert_int_equal(race.winners, 8);
    close_master(&rig);
    open_master(&rig, false);
    assert_int_equal(next_id(rig.master), 10);
    finish(&rig);
}

/* Sends a heartbeat, and gives the revision that its reply would have. */
static uint64_t beat(struct tfs_steward *steward, uint64_t id, uint64_t revision, bool admits)
{
    struct tfs_error error;
    struct tfs_heartbeat heartbeat = {.server.id = id, .revision = revision};
    bool admitted = !admits;
    snprintf(heartbeat.server.address, sizeof heartbeat.server.address, "host%d:1", (int)id);
    const struct tfs_catalog *before = tfs_master_catalog(steward->master);
    OK(tfs_steward_admit(steward, before, &heartbeat, &admitted, &error));
    const struct tfs_catalog *after = tfs_master_catalog(steward->master);
    assert_int_equal(admitted, admits);
    assert_int_equal(tfs_cluster_find(&after->cluster, id) != NULL, admits);
    revision = before->revision;
    tfs_catalog_release(before);
    tfs_catalog_release(after);
    return revision;
}

TEST(heartbeat_older_than_the_list_of_servers_admits_none)
{
    struct catalog_rig rig;
    start(&rig);
    struct tfs_steward steward = {
        .runtime = rig.world->runtime, .master = rig.master, .server_id = 1};
    beat(&steward, 1, 0, true);
    uint64_t held_up = beat(&steward, 2, 0, false);
    beat(&steward, 3, beat(&steward, 3, 0, false), true);
    beat(&steward, 2, beat(&steward, 2, held_up, false), true);
    beat(&steward, 3, 0, true);
    finish(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heartbeat_older_than_the_list_of_servers_admits_none),
        cmocka_unit_test(a_repeat_changes_nothing_though_later_changes_came_between),
        cmocka_unit_test(changes_last_whether_or_not_lmdb_had_them),
        cmocka_unit_test(the_catalog_works_while_lmdb_cannot_write),
        cmocka_unit_test(of_rival_creations_exactly_one_succeeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

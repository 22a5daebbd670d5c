#include "cluster/master/master.h"
#include "base/file.h"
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
    OK(tfs_master_open(runtime, rig->raftlog, rig->catalog.text, create, &rig->master, &error));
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
    OK(tfs_master_list(rig->master, &tables, &error));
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

/* Leaves "a=3 c=2(price)5 ", having taken ids up to 6. */
static void make_every_kind_of_change(struct tfs_master *master)
{
    struct tfs_error error;
    const struct tfs_table *b = NULL;
    const struct tfs_table *other = NULL;
    const struct tfs_schema *schema = NULL;
    struct tfs_column column = {
        .name = "price", .type = {.kind = TFS_BIGINT}, .default_value.state = TFS_NULL};
    OK(tfs_schema_create(&column, 1, NULL, 0, (struct tfs_table_settings){0}, &schema, &error));
    OK(tfs_master_create(master, "b", ownership, &b, &error));
    OK(tfs_master_create(master, "a", ownership, NULL, &error));
    REFUSED(tfs_master_create(master, "a", ownership, &other, &error), EEXIST, "named a");
    REFUSED(tfs_master_create(master, ".a", ownership, &other, &error), EINVAL, "start with");
    uint64_t first = 0;
    OK(tfs_master_allocate_ids(master, 2, &first, &error));
    uint64_t tablets[] = {first, first + 1};
    OK(tfs_master_define(master, b, schema, tablets, 2, &error));
    REFUSED(tfs_master_define(master, b, schema, tablets, 1, &error), ESTALE, "has changed");
    REFUSED(tfs_master_drop(master, b, &error), ESTALE, "has changed");
    REFUSED(tfs_master_rename(master, b->id, "a", &error), EEXIST, "named a");
    OK(tfs_master_rename(master, b->id, "c", &error));
    OK(tfs_master_rename(master, b->id, "c", &error));
    OK(tfs_master_create(master, "b", ownership, &other, &error));
    OK(tfs_master_drop(master, other, &error));
    REFUSED(tfs_master_drop(master, other, &error), ENOENT, "dropped");
    REFUSED(tfs_master_rename(master, other->id, "d", &error), ENOENT, "dropped");
    tfs_table_release(b);
    tfs_table_release(other);
    tfs_schema_release(schema);
}

static void expect_those_changes(struct catalog_rig *rig)
{
    expect_tables(rig, "a=3 c=2(price)5 ");
    assert_null(tfs_master_find(rig->master, "b"));
    assert_null(tfs_master_get(rig->master, 6));
    assert_false(tfs_master_allocated(rig->master, TFS_CATALOG_GROUP_ID));
    assert_true(tfs_master_allocated(rig->master, 6));
    assert_false(tfs_master_allocated(rig->master, 7));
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
    int code = tfs_master_create(rig.master, "a", ownership, NULL, &error);
    setrlimit(RLIMIT_FSIZE, &before);
    OK(code);
    assert_int_equal(rig.warnings, 1);
    OK(tfs_master_create(rig.master, "b", ownership, NULL, &error));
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
    int code = tfs_master_create(race->master, name, ownership, NULL, error);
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
    assert_true(tfs_master_allocated(rig.master, 9));
    assert_false(tfs_master_allocated(rig.master, 10));
    finish(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_last_whether_or_not_lmdb_had_them),
        cmocka_unit_test(the_catalog_works_while_lmdb_cannot_write),
        cmocka_unit_test(of_rival_creations_exactly_one_succeeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

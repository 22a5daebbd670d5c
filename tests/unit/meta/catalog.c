#include "base/file.h"
#include "base/frame.h"
#include "meta/archive.h"
#include "meta/store.h"
#include "support/unit.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static int try_open(struct unit_world *world, bool create, const char *wanted_stamp,
                    struct tfs_archive **out, struct tfs_error *error)
{
    struct tfs_buffer stamp = {0};
    int code = tfs_archive_open(&world->env, world->directory, create, &stamp, out, error);
    if (code == 0)
        assert_true(tfs_slice_equal(tfs_buffer_slice(&stamp), tfs_slice_of(wanted_stamp)));
    tfs_buffer_destroy(&stamp);
    return code;
}

/* An id of 0 makes a table, and a NULL name drops one. */
static void set(struct tfs_catalog *catalog, uint64_t id, const char *name)
{
    struct tfs_error error;
    const struct tfs_table *table = NULL;
    struct tfs_table model = {
        .id = id != 0 ? id : catalog->next_id++, .name = name, .revision = ++catalog->revision};
    if (name != NULL)
        OK(tfs_table_make(&model, &table, &error));
    else
        catalog->dropped_revision = catalog->revision;
    OK(tfs_table_index_set(&catalog->tables, model.id, table, &error));
    tfs_table_release(table);
}

TEST(names_are_checked)
{
    struct tfs_error error;
    char longest[256];
    memset(longest, 'x', sizeof longest);
    OK(tfs_table_name_check((struct tfs_slice){longest, 255}, &error));
    OK(tfs_table_name_check(tfs_slice_of("readme caf\xc3\xa9.v2"), &error));
    REFUSED(tfs_table_name_check((struct tfs_slice){longest, 256}, &error), EINVAL, "255 bytes");
    static const char *const bad[][2] = {
        {"", "1 to 255"},          {".x", "start with"}, {"a/b", "contain"},
        {"README", "README"},      {"caf\xe9", "UTF-8"}, {"\xc0\xaf", "UTF-8"},
        {"\xed\xa0\x80", "UTF-8"},
    };
    for (size_t i = 0; i < TFS_COUNT(bad); i++)
        REFUSED(tfs_table_name_check(tfs_slice_of(bad[i][0]), &error), EINVAL, bad[i][1]);
}

TEST(the_map_grows_and_the_stamp_goes_with_the_saved_state)
{
    enum {
        COUNT = 10000
    };
    struct tfs_error error;
    struct unit_world *world = unit_world_create(TFS_MIB, 0);
    struct tfs_archive *archive = NULL;
    struct tfs_catalog *catalog = NULL;
    char name[256];
    REFUSED(try_open(world, false, "", &archive, &error), EIO, "is missing");
    OK(try_open(world, true, "", &archive, &error));
    OK(tfs_catalog_copy(NULL, &catalog, &error));
    for (int i = COUNT; i > 0; i--) {
        snprintf(name, sizeof name, "%0250d", i);
        set(catalog, 0, name);
    }
    OK(tfs_archive_save(archive, catalog, tfs_slice_of(name), &error));
    tfs_catalog_release(catalog);
    tfs_archive_destroy(archive);

    OK(try_open(world, false, name, &archive, &error));
    assert_int_equal(tfs_archive_catalog(archive)->next_id, 2 + COUNT);
    struct tfs_tables tables;
    OK(tfs_catalog_list(tfs_archive_catalog(archive), &tables, &error));
    assert_int_equal(tables.count, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(tables.items[i]->id, COUNT + 1 - i);
    tfs_tables_destroy(&tables);
    tfs_archive_destroy(archive);
    unit_world_destroy(world);
}

/* Brings `*copy` up to date, after checking that every cut of the bytes is refused. */
static void catch_up(const struct tfs_catalog *catalog, const struct tfs_catalog **copy)
{
    struct tfs_error error;
    struct tfs_buffer bytes = {0};
    const struct tfs_catalog *base = *copy;
    tfs_catalog_export(&bytes, catalog, base != NULL ? base->revision : 0);
    for (size_t size = 0; size <= bytes.size; size++) {
        struct tfs_cursor cursor = {bytes.data, size, false};
        assert_int_equal(tfs_catalog_import(&cursor, base, copy, &error),
                         size < bytes.size ? EIO : 0);
    }
    tfs_catalog_release(base);
    tfs_buffer_destroy(&bytes);
}

TEST(a_copy_that_takes_only_the_changes_ends_the_same)
{
    struct tfs_error error;
    struct tfs_catalog *catalog = NULL;
    const struct tfs_catalog *copy = NULL;
    unsigned seed = 1;
    OK(tfs_catalog_copy(NULL, &catalog, &error));
    for (size_t step = 0; step < 2000; step++) {
        catalog->next_id += rand_r(&seed) % 40; /* as tablets take ids */
        char name[] = {(char)('a' + rand_r(&seed) % 6), '\0'};
        const tfs_table_list *tables = &catalog->tables.by_id;
        const struct tfs_table *holder = tfs_table_index_find(&catalog->tables, name);
        if (holder != NULL && rand_r(&seed) % 3 == 0)
            set(catalog, holder->id, NULL);
        else if (holder == NULL && tables->count > 0 && rand_r(&seed) % 3 != 0)
            set(catalog, tables->items[(size_t)rand_r(&seed) % tables->count]->id, name);
        else if (holder == NULL)
            set(catalog, 0, name);
        if (rand_r(&seed) % 8 != 0)
            continue;
        catch_up(catalog, &copy);
        assert_int_equal(copy->tables.by_id.count, tables->count);
        for (size_t i = 0; i < tables->count; i++)
            assert_int_equal(tfs_table_index_find(&copy->tables, tables->items[i]->name)->id,
                             tables->items[i]->id);
    }
    tfs_catalog_release(copy);
    tfs_catalog_release(catalog);
}

static int count_change(void *count, const struct tfs_table *before, const struct tfs_table *after,
                        struct tfs_error *error)
{
    (void)before, (void)after, (void)error;
    ++*(size_t *)count;
    return 0;
}

TEST(a_change_to_a_copy_spares_the_original_and_touches_few_tables)
{
    enum {
        COUNT = 4000
    };
    struct tfs_error error;
    struct tfs_catalog *original = NULL, *copy = NULL;
    OK(tfs_catalog_copy(NULL, &original, &error));
    for (int i = 0; i < COUNT; i++) {
        char name[16];
        snprintf(name, sizeof name, "t%d", i);
        set(original, 0, name);
    }
    OK(tfs_catalog_copy(original, &copy, &error));
    set(copy, 1000, "renamed");
    set(copy, 1001, NULL);
    set(copy, 0, "new");

    size_t touched = 0, changes = 0;
    for (size_t i = 0; i < COUNT; i++)
        touched += original->tables.by_id.items[i]->references > 1;
    assert_in_range(touched, 1, COUNT / 8);
    OK(tfs_catalog_compare(original, copy, count_change, &changes, &error));
    assert_int_equal(changes, 3);
    assert_string_equal(tfs_table_index_get(&original->tables, 1000)->name, "t998");
    assert_int_equal(tfs_table_index_find(&original->tables, "t999")->id, 1001);
    tfs_catalog_release(original);
    assert_string_equal(tfs_table_index_get(&copy->tables, 1002)->name, "t1000");
    tfs_catalog_release(copy);
}

static struct unit_world *world_with_one_table(struct tfs_path *path)
{
    struct tfs_error error;
    struct unit_world *world = unit_world_create(TFS_MIB, 0);
    struct tfs_archive *archive = NULL;
    struct tfs_catalog *catalog = NULL;
    OK(try_open(world, true, "", &archive, &error));
    OK(tfs_catalog_copy(NULL, &catalog, &error));
    set(catalog, 0, "precious");
    OK(tfs_archive_save(archive, catalog, tfs_slice_of(""), &error));
    tfs_catalog_release(catalog);
    tfs_archive_destroy(archive);
    OK(tfs_path_format(path, &error, "%s/data.mdb", world->directory));
    return world;
}

TEST(a_changed_or_cut_file_is_reported)
{
    struct tfs_error error;
    struct tfs_path path;
    struct unit_world *world = world_with_one_table(&path);
    struct tfs_archive *archive = NULL;
    struct tfs_buffer file = {0};
    OK(tfs_file_load(&world->env, path.text, &file, &error));
    for (char *at = file.data; (at = memmem(at, file.size - (at - file.data), "precious", 8));)
        *at = 'P';
    OK(tfs_file_replace(&world->env, path.text, tfs_buffer_slice(&file), &error));
    REFUSED(try_open(world, false, "", &archive, &error), EIO, "fails its checksum");
    assert_int_equal(truncate(path.text, 2 * sysconf(_SC_PAGESIZE)), 0);
    REFUSED(try_open(world, false, "", &archive, &error), EIO, "data.mdb");
    assert_int_equal(truncate(path.text, 0), 0);
    REFUSED(try_open(world, false, "", &archive, &error), EIO, "empty");
    tfs_buffer_destroy(&file);
    unit_world_destroy(world);
}

static void tamper(struct unit_world *world, struct tfs_store_item item)
{
    struct tfs_error error;
    struct tfs_store *store = NULL;
    OK(tfs_store_open(&world->env, world->directory, TFS_OPEN_WRITE, &store, &error));
    OK(tfs_store_write(store, &item, 1, &error));
    tfs_store_destroy(store);
}

TEST(a_lost_record_or_an_unknown_version_is_reported)
{
    struct tfs_error error;
    struct tfs_path path;
    struct unit_world *world = world_with_one_table(&path);
    struct tfs_archive *archive = NULL;
    tamper(world, (struct tfs_store_item){.id = 2});
    REFUSED(try_open(world, false, "", &archive, &error), EIO, "should have 1");
    struct tfs_buffer root = {0};
    tfs_header_put(&root, &(struct tfs_format){"TFSCATLG", 2, "catalog"});
    tamper(world, (struct tfs_store_item){0, tfs_buffer_slice(&root)});
    REFUSED(try_open(world, false, "", &archive, &error), ENOTSUP, "catalog format version 2");
    tfs_buffer_destroy(&root);
    unit_world_destroy(world);
}

static int no_room(struct tfs_env *env, const char *path, struct tfs_space *space)
{
    (void)env, (void)path;
    *space = (struct tfs_space){.total_bytes = 1024 * TFS_MIB};
    return 0;
}

/* A limit on the size of files cuts a write short, as a disk does when it fills. */
TEST(a_write_that_fills_the_disk_is_enospc_and_can_be_repeated)
{
    static const char value[512 * 1024];
    struct tfs_error error;
    struct unit_world *world = unit_world_create(TFS_MIB, 0);
    struct tfs_env env = world->env;
    env.space = no_room;
    struct tfs_store *store = NULL;
    struct tfs_store_item item = {1, {value, sizeof value}};
    struct rlimit before;
    OK(tfs_store_open(&env, world->directory, TFS_OPEN_CREATE, &store, &error));
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof value / 2, before.rlim_max}),
                     0);
    int written = tfs_store_write(store, &item, 1, &error);
    int replaced = tfs_store_replace(store, &item, 1, &error);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(written, ENOSPC);
    assert_int_equal(replaced, ENOSPC);
    OK(tfs_store_write(store, &item, 1, &error));
    tfs_store_destroy(store);
    unit_world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_checked),
        cmocka_unit_test(the_map_grows_and_the_stamp_goes_with_the_saved_state),
        cmocka_unit_test(a_copy_that_takes_only_the_changes_ends_the_same),
        cmocka_unit_test(a_change_to_a_copy_spares_the_original_and_touches_few_tables),
        cmocka_unit_test(a_changed_or_cut_file_is_reported),
        cmocka_unit_test(a_lost_record_or_an_unknown_version_is_reported),
        cmocka_unit_test(a_write_that_fills_the_disk_is_enospc_and_can_be_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

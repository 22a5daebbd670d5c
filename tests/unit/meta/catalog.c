#include "meta/catalog.h"
#include "base/file.h"
#include "base/frame.h"
#include "meta/store.h"
#include "support/unit.h"

#include <stdio.h>
#include <unistd.h>

static int try_open(struct unit_world *world, bool create, const char *wanted_stamp,
                    struct tfs_catalog **out, struct tfs_error *error)
{
    struct tfs_buffer stamp = {0};
    int code = tfs_catalog_open(&world->env, world->directory, create, &stamp, out, error);
    if (code == 0)
        assert_true(tfs_slice_equal(tfs_buffer_slice(&stamp), tfs_slice_of(wanted_stamp)));
    tfs_buffer_destroy(&stamp);
    return code;
}

static void add(struct tfs_catalog *catalog, const char *name)
{
    struct tfs_error error;
    const struct tfs_table *table = NULL;
    struct tfs_table model = {.id = tfs_catalog_next_id(catalog), .name = name};
    OK(tfs_table_make(&model, &table, &error));
    struct tfs_catalog_change change = {table->id, table, 1, tfs_slice_of(name)};
    OK(tfs_catalog_change(catalog, &change, &error));
    tfs_table_release(table);
}

static void save(struct tfs_catalog *catalog)
{
    struct tfs_error error;
    struct tfs_buffer stamp = {0};
    OK(tfs_catalog_save(catalog, &stamp, &error));
    tfs_buffer_destroy(&stamp);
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
    struct tfs_catalog *catalog = NULL;
    char name[256];
    REFUSED(try_open(world, false, "", &catalog, &error), EIO, "is missing");
    OK(try_open(world, true, "", &catalog, &error));
    for (int i = COUNT; i > 0; i--) {
        snprintf(name, sizeof name, "%0250d", i);
        add(catalog, name);
    }
    save(catalog);
    add(catalog, "unsaved");
    tfs_catalog_destroy(catalog);

    OK(try_open(world, false, name, &catalog, &error));
    assert_int_equal(tfs_catalog_next_id(catalog), 2 + COUNT);
    struct tfs_tables tables;
    OK(tfs_catalog_list(catalog, &tables, &error));
    assert_int_equal(tables.count, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(tables.items[i]->id, COUNT + 1 - i);
    tfs_tables_destroy(&tables);
    tfs_catalog_destroy(catalog);
    unit_world_destroy(world);
}

static struct unit_world *world_with_one_table(struct tfs_path *path)
{
    struct tfs_error error;
    struct unit_world *world = unit_world_create(TFS_MIB, 0);
    struct tfs_catalog *catalog = NULL;
    OK(try_open(world, true, "", &catalog, &error));
    add(catalog, "precious");
    save(catalog);
    tfs_catalog_destroy(catalog);
    OK(tfs_path_format(path, &error, "%s/data.mdb", world->directory));
    return world;
}

TEST(a_changed_or_cut_file_is_reported)
{
    struct tfs_error error;
    struct tfs_path path;
    struct unit_world *world = world_with_one_table(&path);
    struct tfs_catalog *catalog = NULL;
    struct tfs_buffer file = {0};
    OK(tfs_file_load(&world->env, path.text, &file, &error));
    for (char *at = file.data; (at = memmem(at, file.size - (at - file.data), "precious", 8));)
        *at = 'P';
    OK(tfs_file_replace(&world->env, path.text, tfs_buffer_slice(&file), &error));
    REFUSED(try_open(world, false, "", &catalog, &error), EIO, "fails its checksum");
    assert_int_equal(truncate(path.text, 2 * sysconf(_SC_PAGESIZE)), 0);
    REFUSED(try_open(world, false, "", &catalog, &error), EIO, "data.mdb");
    assert_int_equal(truncate(path.text, 0), 0);
    REFUSED(try_open(world, false, "", &catalog, &error), EIO, "empty");
    tfs_buffer_destroy(&file);
    unit_world_destroy(world);
}

static void tamper(struct unit_world *world, struct tfs_store_item item)
{
    struct tfs_error error;
    struct tfs_store *store = NULL;
    OK(tfs_store_open(&world->env, world->directory, false, &store, &error));
    OK(tfs_store_write(store, &item, 1, &error));
    tfs_store_destroy(store);
}

TEST(a_lost_record_or_an_unknown_version_is_reported)
{
    struct tfs_error error;
    struct tfs_path path;
    struct unit_world *world = world_with_one_table(&path);
    struct tfs_catalog *catalog = NULL;
    tamper(world, (struct tfs_store_item){.id = 2});
    REFUSED(try_open(world, false, "", &catalog, &error), EIO, "should have 1");
    struct tfs_buffer root = {0};
    tfs_header_put(&root, &(struct tfs_format){"TFSCATLG", 2, "catalog"});
    tamper(world, (struct tfs_store_item){0, tfs_buffer_slice(&root)});
    REFUSED(try_open(world, false, "", &catalog, &error), ENOTSUP, "catalog format version 2");
    tfs_buffer_destroy(&root);
    unit_world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_checked),
        cmocka_unit_test(the_map_grows_and_the_stamp_goes_with_the_saved_state),
        cmocka_unit_test(a_changed_or_cut_file_is_reported),
        cmocka_unit_test(a_lost_record_or_an_unknown_version_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

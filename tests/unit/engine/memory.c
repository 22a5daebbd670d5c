/* The B+tree of the memory stores, and the cells that it holds. */
#include "engine/memory/memstore.h"
#include "support/unit.h"

#include <stdio.h>

enum {
    KEYS = 5000 /* enough for three levels */
};

/* The model is an array, by the number that a key spells. */
struct slot {
    char text[8];
    uint64_t version; /* of its newest revision, or 0 */
};

static void expect_walk(struct tfs_memstore *store, const struct slot *slots, size_t low,
                        size_t high, uint64_t changed_after)
{
    struct tfs_memcursor cursor = {
        .store = store,
        .range = {tfs_slice_of(slots[low].text), tfs_slice_of(high < KEYS ? slots[high].text : "")},
        .changed_after = changed_after,
    };
    for (size_t i = low; i < high; i++) {
        if (slots[i].version <= changed_after)
            continue;
        const struct tfs_memrow *row = tfs_memcursor_next(&cursor);
        assert_non_null(row);
        assert_true(tfs_slice_equal(row->key, tfs_slice_of(slots[i].text)));
        assert_int_equal(row->newest->version, slots[i].version);
    }
    assert_null(tfs_memcursor_next(&cursor));
}

static void expect_slots(struct tfs_memstore *store, const struct slot *slots)
{
    size_t present = 0;
    for (size_t i = 0; i < KEYS; i++) {
        const struct tfs_revision *newest = tfs_memstore_get(store, tfs_slice_of(slots[i].text));
        assert_int_equal(newest == NULL ? 0 : newest->version, slots[i].version);
        present += newest != NULL;
    }
    assert_int_equal(tfs_memstore_stat(store).keys, present);
    expect_walk(store, slots, 0, KEYS, 0);
}

TEST(tree_agrees_with_a_sorted_array_whatever_the_order_of_writes)
{
    struct tfs_error error;
    struct unit_world *world = unit_world_create(TFS_MIB, 0);
    struct slot slots[KEYS];
    for (uint64_t order = 0; order < 3; order++) {
        uint64_t seed = order;
        struct tfs_memstore *store;
        OK(tfs_memstore_create(world->runtime, &store, &error));
        for (size_t i = 0; i < KEYS; i++) {
            snprintf(slots[i].text, sizeof slots[i].text, "%05zu", i);
            slots[i].version = 0;
        }
        for (uint64_t version = 1; version <= KEYS; version++) {
            size_t positions[] = {version - 1, KEYS - version, unit_below(&seed, KEYS)};
            struct slot *slot = &slots[positions[order]];
            slot->version = version;
            OK(tfs_memstore_put(store, tfs_slice_of(slot->text), version, TFS_CHANGE_INSERT,
                                (struct tfs_slice){0}, &error));
            size_t low = unit_below(&seed, KEYS);
            if (version % 16 == 0)
                expect_walk(store, slots, low, low + unit_below(&seed, KEYS - low + 1),
                            unit_below(&seed, version));
        }
        expect_slots(store, slots);
        assert_int_equal(world->runtime->stores.used_bytes, tfs_memstore_stat(store).bytes);
        tfs_memstore_release(store);
        assert_int_equal(world->runtime->stores.used_bytes, 0);
    }
    unit_world_destroy(world);
}

#define BYTES(literal) ((struct tfs_slice){literal, sizeof(literal) - 1})

static void expect_bytes(struct tfs_slice found, struct tfs_slice wanted)
{
    assert_int_equal(found.size, wanted.size);
    assert_memory_equal(found.data, wanted.data, wanted.size);
}

/* Column 1 is -2, column 2 is NULL, column 3 is 1.0, and column 17 is "hi". */
#define SAMPLE                       \
    BYTES("\x08\x03"                 \
          "\x14"                     \
          "\x19\0\0\0\0\0\0\xf0\x3f" \
          "\x8b\x01\x02hi")

TEST(cells_are_stored_as_documented)
{
    struct tfs_buffer cells = {0};
    struct tfs_type bigint = {.kind = TFS_BIGINT};
    tfs_cells_put(&cells, &(struct tfs_column){.id = 1}, bigint,
                  (struct tfs_datum){.value.integer = -2});
    tfs_cells_put(&cells, &(struct tfs_column){.id = 2}, bigint,
                  (struct tfs_datum){.state = TFS_NULL});
    tfs_cells_put(&cells, &(struct tfs_column){.id = 3}, (struct tfs_type){.kind = TFS_DOUBLE},
                  (struct tfs_datum){.value.real = 1});
    tfs_cells_put(&cells, &(struct tfs_column){.id = 4}, bigint,
                  (struct tfs_datum){.state = TFS_ABSENT});
    tfs_cells_put(&cells, &(struct tfs_column){.id = 17}, (struct tfs_type){.kind = TFS_TEXT},
                  (struct tfs_datum){.value.bytes = BYTES("hi")});
    expect_bytes(tfs_buffer_slice(&cells), SAMPLE);
    tfs_buffer_destroy(&cells);

    assert_int_equal(tfs_cells_find(SAMPLE, &(struct tfs_column){.id = 1}).value.integer, -2);
    assert_int_equal(tfs_cells_find(SAMPLE, &(struct tfs_column){.id = 2}).state, TFS_NULL);
    assert_true(tfs_cells_find(SAMPLE, &(struct tfs_column){.id = 3}).value.real == 1);
    assert_int_equal(tfs_cells_find(SAMPLE, &(struct tfs_column){.id = 4}).state, TFS_ABSENT);
    expect_bytes(tfs_cells_find(SAMPLE, &(struct tfs_column){.id = 17}).value.bytes, BYTES("hi"));
    assert_int_equal(tfs_cells_mask(SAMPLE), 0x2000e);
}

TEST(cell_that_is_cut_short_or_has_an_unknown_tag_fails_the_cursor)
{
    const struct tfs_slice bad[] = {BYTES("\x08"), BYTES("\x19\0\0"), BYTES("\x8b"),
                                    BYTES("\x8b\x01\x02h"), BYTES("\x0d")};
    for (size_t i = 0; i < TFS_COUNT(bad); i++) {
        struct tfs_cursor cursor = tfs_cursor_of(bad[i]);
        struct tfs_cell cell;
        assert_false(tfs_cells_next(&cursor, &cell));
        assert_true(cursor.failed);
    }
}

enum {
    COLUMNS = 6
};

/* Each of `values` is 0 for no cell, 1 for NULL, or itself. */
static struct tfs_buffer pack(const int64_t values[COLUMNS])
{
    struct tfs_buffer cells = {0};
    for (uint32_t id = 0; id < COLUMNS; id++) {
        struct tfs_datum datum = {.value.integer = values[id]};
        if (values[id] < 2)
            datum = (struct tfs_datum){.state = values[id] == 0 ? TFS_ABSENT : TFS_NULL};
        tfs_cells_put(&cells, &(struct tfs_column){.id = id}, (struct tfs_type){.kind = TFS_BIGINT},
                      datum);
    }
    return cells;
}

TEST(overlay_and_subtract_work_column_by_column)
{
    uint64_t seed = 1;
    for (size_t round = 0; round < 2000; round++) {
        int64_t older[COLUMNS], newer[COLUMNS], both[COLUMNS], changed[COLUMNS];
        for (size_t i = 0; i < COLUMNS; i++) {
            older[i] = (int64_t)unit_below(&seed, 4);
            newer[i] = (int64_t)unit_below(&seed, 4);
            both[i] = newer[i] != 0 ? newer[i] : older[i];
            changed[i] = newer[i] != older[i] ? newer[i] : 0;
        }
        struct tfs_buffer cells[6] = {pack(older), pack(newer), pack(both), pack(changed)};
        tfs_cells_overlay(&cells[4], tfs_buffer_slice(&cells[0]), tfs_buffer_slice(&cells[1]));
        tfs_cells_subtract(&cells[5], tfs_buffer_slice(&cells[1]), tfs_buffer_slice(&cells[0]));
        assert_true(tfs_slice_equal(tfs_buffer_slice(&cells[4]), tfs_buffer_slice(&cells[2])));
        assert_true(tfs_slice_equal(tfs_buffer_slice(&cells[5]), tfs_buffer_slice(&cells[3])));
        for (size_t i = 0; i < TFS_COUNT(cells); i++)
            tfs_buffer_destroy(&cells[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tree_agrees_with_a_sorted_array_whatever_the_order_of_writes),
        cmocka_unit_test(cells_are_stored_as_documented),
        cmocka_unit_test(cell_that_is_cut_short_or_has_an_unknown_tag_fails_the_cursor),
        cmocka_unit_test(overlay_and_subtract_work_column_by_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

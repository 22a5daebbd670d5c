#include "fs/read/drawing.h"

#include "column/key.h"
#include "format/sql/sql.h"
#include "support/unit.h"

#include <stdio.h>

enum {
    KEYS = 200
};

/* The caller frees the text. Rowset i has the keys from bounds[i][0] to bounds[i][1]. */
static char *draw(struct tfs_rowset_description *rowsets, int64_t (*bounds)[2], size_t count)
{
    struct tfs_error error;
    const struct tfs_schema *schema = NULL;
    bool incomplete;
    OK(tfs_sql_parse(tfs_slice_of("CREATE TABLE (id int PRIMARY KEY)"), &schema, &incomplete,
                     &error));
    struct tfs_buffer keys[KEYS] = {0}, text = {0};
    for (int64_t key = 0; key < KEYS; key++)
        tfs_key_encode(schema, &(union tfs_value){.integer = key}, &keys[key]);
    for (size_t i = 0; i < count; i++) {
        rowsets[i].min_key = tfs_buffer_slice(&keys[bounds[i][0]]);
        rowsets[i].max_key = tfs_buffer_slice(&keys[bounds[i][1]]);
    }
    OK(tfs_draw_store(&text, schema, rowsets, count, &error));
    char *copy = strndup(text.data, text.size);
    for (size_t key = 0; key < KEYS; key++)
        tfs_buffer_destroy(&keys[key]);
    tfs_buffer_destroy(&text);
    tfs_schema_release(schema);
    return copy;
}

TEST(rowsets_are_drawn_in_key_order_with_their_deltas)
{
    struct tfs_part_description part = {.place.length = 1536};
    struct tfs_rowset_description rowsets[] = {
        {.id = 1, .rows = 7},
        {.id = 2, .rows = 5000, .visible = true, .redo_changes = 3, .deltamem_rows = 1024},
        {.id = 3, .rows = 11, .visible = true, .part_count = 1, .parts = &part},
    };
    char *text = draw(rowsets, (int64_t[][2]){{0, 99}, {10, 99}, {0, 10}}, TFS_COUNT(rowsets));
    /* clang-format off */
    assert_string_equal(text,
"  ROWSET  = clean  # pending deltas  . replaced          ROWS    SIZE     REDO DELTAMEM  KEYS\n"
"       1 |........................................|         7    0.0K        0        0  0 to 99\n"
"       3 |========================                |        11    1.5K        0        0  0 to 10\n"
"       2 |                ########################|      5000    0.0K        3     1024+ 10 to 99\n"
" overlap |1111111111111111222222221111111111111111| at most 2\n");
    /* clang-format on */
    free(text);
}

TEST(the_overlap_is_exact_however_many_rowsets_share_a_column)
{
    for (uint64_t seed = 1, count = 1; count <= 60; count++) {
        struct tfs_rowset_description rowsets[60] = {0};
        int64_t bounds[60][2];
        size_t depths[KEYS] = {0}, deepest = 0;
        for (size_t i = 0; i < count; i++) {
            rowsets[i].visible = unit_below(&seed, 4) > 0;
            bounds[i][0] = (int64_t)unit_below(&seed, KEYS - 2 * count);
            bounds[i][1] = bounds[i][0] + (int64_t)unit_below(&seed, 2 * count);
            for (int64_t key = bounds[i][0]; key <= bounds[i][1]; key++) {
                depths[key] += rowsets[i].visible;
                deepest = TFS_MAX(deepest, depths[key]);
            }
        }
        char expected[64], *text = draw(rowsets, bounds, count);
        snprintf(expected, sizeof expected, "| at most %zu\n", deepest);
        assert_non_null(strstr(text, expected));
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rowsets_are_drawn_in_key_order_with_their_deltas),
        cmocka_unit_test(the_overlap_is_exact_however_many_rowsets_share_a_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

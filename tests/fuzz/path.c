/* The steps of a view, such as where/id.gt.3/select/name. What they compile to must survive the
 * wire.
 */
#include "fs/view/terms.h"
#include "support/fuzz.h"

#include <limits.h>

static int take_steps(struct tfs_view *view, char *path, const struct tfs_schema *schema)
{
    struct tfs_error error;
    for (const char *name; (name = strsep(&path, "/")) != NULL;) {
        if (view->steps & TFS_STEP_ROW)
            return tfs_view_take_column(view, name, schema, &error);
        const struct tfs_view_step *step = tfs_view_find_step(name);
        const char *argument = strsep(&path, "/");
        /* The kernel passes no other names. */
        if (step == NULL || argument == NULL || argument[0] == 0 || strlen(argument) > NAME_MAX * 4)
            return 0;
        TFS_TRY(tfs_view_take_step(view, step, argument, schema, &error));
    }
    return 0;
}

static void expect_to_survive(struct tfs_filter filter, struct tfs_arena *arena)
{
    struct tfs_error error;
    struct tfs_buffer first = {0}, second = {0};
    tfs_filter_encode(&first, filter);
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&first));
    MUST(tfs_filter_decode(&cursor, arena, &filter, &error));
    tfs_filter_encode(&second, filter);
    fuzz_expect_same(&first, &second);
    tfs_buffer_destroy(&first);
    tfs_buffer_destroy(&second);
}

void fuzz(struct tfs_cursor *input)
{
    static const char *const statements[] = {FUZZ_TABLE, FUZZ_WIDE_TABLE};
    static const struct tfs_schema *schemas[TFS_COUNT(statements) + 1];
    size_t choice = tfs_cursor_u8(input) % TFS_COUNT(schemas);
    if (choice < TFS_COUNT(statements) && schemas[choice] == NULL)
        schemas[choice] = fuzz_schema(statements[choice]);

    struct tfs_error error;
    struct tfs_buffer path = fuzz_rest(input);
    struct tfs_arena arena = {0};
    struct tfs_view view = {0};
    struct tfs_view_terms terms;
    if (take_steps(&view, path.data, schemas[choice]) == 0 &&
        tfs_view_terms(&view, schemas[choice], &arena, &terms, &error) == 0) {
        EXPECT(tfs_view_version(&view, 0) != 0);
        expect_to_survive(terms.filter, &arena);
        expect_to_survive(terms.key_filter, &arena);
    }
    tfs_arena_destroy(&arena);
    tfs_buffer_destroy(&path);
}

/* CREATE TABLE, ALTER TABLE and a lone key. A schema must print, and encode, as what makes it
 * again.
 *
 *     input  a statement  [NUL  an ALTER of its table]
 */
#include "format/sql/sql.h"
#include "support/fuzz.h"

static void expect_to_survive(const struct tfs_schema *schema)
{
    struct tfs_error error;
    struct tfs_buffer text = {0}, bytes = {0};
    const struct tfs_schema *parsed, *decoded;
    bool incomplete;
    tfs_sql_print(&text, "t", schema);
    MUST(tfs_sql_parse(tfs_buffer_slice(&text), &parsed, &incomplete, &error));
    EXPECT(tfs_schema_equivalent(schema, parsed));

    tfs_schema_encode(&bytes, schema);
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&bytes));
    MUST(tfs_schema_decode(&cursor, &decoded, &error));
    EXPECT(cursor.left == 0 && tfs_schema_equivalent(schema, decoded));

    tfs_schema_release(parsed);
    tfs_schema_release(decoded);
    tfs_buffer_destroy(&text);
    tfs_buffer_destroy(&bytes);
}

void fuzz(struct tfs_cursor *input)
{
    struct tfs_error error;
    struct tfs_buffer text = fuzz_rest(input);
    struct tfs_slice first = tfs_slice_of(text.data), second = tfs_buffer_slice(&text);
    const struct tfs_schema *schema, *altered;
    bool incomplete;
    if (tfs_sql_parse(first, &schema, &incomplete, &error) == 0) {
        expect_to_survive(schema);
        size_t used = TFS_MIN(first.size + 1, text.size);
        second = (struct tfs_slice){text.data + used, text.size - used};
    } else {
        schema = fuzz_schema(FUZZ_TABLE);
    }
    if (tfs_sql_is_alter(second) &&
        tfs_sql_parse_alter(second, schema, &altered, &incomplete, &error) == 0) {
        expect_to_survive(altered);
        tfs_schema_release(altered);
    }
    struct tfs_arena arena = {0};
    struct tfs_key_names names;
    if (tfs_sql_is_key_clause(second))
        tfs_sql_parse_key(second, &arena, &names, &incomplete, &error);
    tfs_arena_destroy(&arena);
    tfs_schema_release(schema);
    tfs_buffer_destroy(&text);
}

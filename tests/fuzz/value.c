/* One value as text, for every type. It must print as what reads back the same, and the type that
 * is inferred from it must hold it.
 *
 *     input  spelling:u8  precision:u8  scale:u8  text
 */
#include "column/text/guess.h"
#include "support/fuzz.h"

static bool try_type(struct tfs_type type, struct tfs_slice text, struct tfs_spelling spelling)
{
    struct tfs_error error;
    struct tfs_arena arena = {0};
    struct tfs_buffer first = {0}, second = {0};
    union tfs_value value, again;
    bool fits = tfs_value_read(type, text, spelling, &arena, &value, &error) == 0;
    if (fits) {
        tfs_value_format(&first, type, value);
        tfs_buffer_printf(&first, "%s", "");
        MUST(tfs_value_parse(type, tfs_buffer_slice(&first), &arena, &again, &error));
        EXPECT(tfs_value_compare(tfs_type_storage(type), value, again) == 0);
        tfs_value_format(&second, type, again);
        fuzz_expect_same(&first, &second);
    } else {
        EXPECT(tfs_type_is_valid(tfs_type_admitting(type, text, spelling)));
    }
    tfs_buffer_destroy(&first);
    tfs_buffer_destroy(&second);
    tfs_arena_destroy(&arena);
    return fits;
}

void fuzz(struct tfs_cursor *input)
{
    unsigned choice = tfs_cursor_u8(input);
    struct tfs_spelling spelling = {choice % 4, choice / 4 % 3};
    struct tfs_type decimal = {.kind = TFS_DECIMAL};
    decimal.precision = 1 + tfs_cursor_u8(input) % TFS_MAX_DECIMAL_DIGITS;
    decimal.scale = tfs_cursor_u8(input) % (decimal.precision + 1);
    struct tfs_buffer copy = fuzz_rest(input);
    struct tfs_slice text = tfs_buffer_slice(&copy);

    for (unsigned kind = TFS_BOOLEAN; kind <= TFS_BINARY; kind++)
        try_type(kind == TFS_DECIMAL ? decimal : (struct tfs_type){.kind = kind}, text, spelling);

    struct tfs_guess guess = {0};
    tfs_guess_add(&guess, text, spelling);
    struct tfs_type guessed = tfs_guess_type(guess);
    /* For commas in a number, the survey goes on to choose a spelling. */
    bool settled = (guess.seen & (TFS_SEEN_COMMA | TFS_SEEN_GROUPS)) == 0;
    EXPECT(try_type(guessed, text, spelling) || guessed.kind == TFS_TEXT || !settled);
    tfs_buffer_destroy(&copy);
}

#include "format/input/survey.h"
#include "support/csv.h"
#include "support/unit.h"

static const struct tfs_type texts[] = {{.kind = TFS_TEXT}};

static void put_digits(struct tfs_buffer *out, uint64_t *seed, size_t most)
{
    for (size_t count = 1 + unit_below(seed, most); count > 0; count--)
        tfs_buffer_put_u8(out, (uint8_t)('0' + unit_below(seed, 10)));
}

/* Mostly values of one kind, so that the quick loops have something to pass over. */
static void put_value(struct tfs_buffer *out, uint64_t *seed, size_t kind, size_t digits)
{
    static const char *const others[] = {"2026-03-01",
                                         "2026-03-01 12:00:00",
                                         "true",
                                         "2026-03-01T12:00:00Z",
                                         "NA",
                                         "1e3",
                                         ".5",
                                         "0",
                                         "-0.0",
                                         "nan",
                                         "1,5",
                                         "1.500",
                                         "1.234.567",
                                         "2026-02-30",
                                         "9007199254740993"};
    if (kind < 4 || unit_below(seed, 12) == 0) {
        bool stray = kind >= 4 || unit_below(seed, 12) == 0;
        tfs_buffer_printf(out, "%s", others[stray ? unit_below(seed, TFS_COUNT(others)) : kind]);
        return;
    }
    tfs_buffer_printf(out, "%s%d", unit_below(seed, 4) == 0 ? "-" : "", (int)unit_below(seed, 60));
    if (unit_below(seed, 2) == 0)
        put_digits(out, seed, digits);
    if (kind > 5 && unit_below(seed, 4) != 0) {
        tfs_buffer_put_u8(out, '.');
        put_digits(out, seed, digits);
    }
}

TEST(the_quick_loops_choose_the_type_that_the_plain_guess_does)
{
    struct tfs_error error;
    struct tfs_csv_layout layout = csv_layout(csv_schema(texts, 1));
    layout.dialect.delimiter = ';';
    for (uint64_t round = 1, seed = 1; round <= 4000; round++) {
        struct tfs_csv_piece piece = {.records = 12, .first_line = 1};
        struct tfs_guess plain = {0};
        struct tfs_type_survey *survey;
        size_t kind = unit_below(&seed, 10);
        size_t digits = 1 + unit_below(&seed, 20);
        layout.dialect.spelling.mark = (enum tfs_decimal_mark)(round % 4);
        for (size_t row = 0; row < piece.records; row++) {
            size_t start = piece.text.size;
            put_value(&piece.text, &seed, kind, digits);
            tfs_guess_add(&plain,
                          (struct tfs_slice){piece.text.data + start, piece.text.size - start},
                          layout.dialect.spelling);
            tfs_buffer_put_u8(&piece.text, '\n');
        }
        OK(tfs_type_survey_create(&survey, &error));
        OK(tfs_csv_survey(&layout, &piece, NULL, survey, &error));
        struct tfs_type type = tfs_guess_type(survey->guesses[0]);
        assert_string_equal(tfs_type_name(type).text, tfs_type_name(tfs_guess_type(plain)).text);
        assert_int_equal(tfs_guess_decimal_mark(survey->guesses[0]), tfs_guess_decimal_mark(plain));

        /* And that type takes every value. */
        struct tfs_csv_layout typed = layout;
        struct tfs_batch *batch;
        typed.schema = csv_schema(&type, 1);
        OK(tfs_csv_read(&typed, &piece, NULL, &batch, &error));
        assert_int_equal(batch->rows, piece.records);
        tfs_batch_destroy(batch);
        tfs_schema_release(typed.schema);
        tfs_type_survey_destroy(survey);
        tfs_buffer_destroy(&piece.text);
    }
    tfs_schema_release(layout.schema);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_quick_loops_choose_the_type_that_the_plain_guess_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

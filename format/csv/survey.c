/* A column's values are mostly like those before them. Each loop here passes over the clean
 * spellings that could not change the guess, and hands any other value to the plain function. */
#include "format/input/survey.h"

#include "column/text/clean.h"
#include "format/csv/picker.h"
#include "format/csv/quotes.h"
#include "format/input/cell.h"

/* What a guess already covers. */
struct cover {
    unsigned scale;
    uint64_t limit;
    size_t longest;
    bool with_zone;
};

static inline bool covers_text(struct cover cover, struct tfs_slice field)
{
    (void)cover;
    return field.size > 0;
}

static inline __attribute__((always_inline)) bool covers_number(struct cover cover,
                                                                struct tfs_slice field)
{
    int64_t value;
    const char *digits = field.data + (field.data[0] == '-');
    bool padded = digits[0] == '0' && digits + 1 < field.data + field.size && digits[1] != '.';
    return field.size <= cover.longest && !padded &&
           tfs_clean_number(field, cover.scale, cover.limit, &value);
}

static inline bool covers_boolean(struct cover cover, struct tfs_slice field)
{
    int64_t value;
    (void)cover;
    return tfs_clean_boolean(field, &value);
}

static inline bool covers_date(struct cover cover, struct tfs_slice field)
{
    int64_t value;
    (void)cover;
    return tfs_clean_date(field, &value);
}

static inline bool covers_timestamp(struct cover cover, struct tfs_slice field)
{
    int64_t value;
    return tfs_clean_timestamp(field, cover.with_zone, &value) &&
           !(cover.with_zone && tfs_clean_timestamp(field, false, &value));
}

/* Returns the first row from `row` on that is not covered. Inlined, for a loop of each kind. */
static inline __attribute__((always_inline)) size_t
pass(struct tfs_csv_block block, size_t row, size_t field, struct cover cover,
     bool (*covers)(struct cover cover, struct tfs_slice field))
{
    bool quoting = block.dialect->syntax == TFS_SYNTAX_CSV;
    for (; row < block.count; row++) {
        struct tfs_slice text = tfs_csv_field(&block, row, field);
        if (!__builtin_expect(covers(cover, text), true) &&
            !(quoting && covers(cover, tfs_csv_within_quotes(text))))
            break;
    }
    return row;
}

static struct cover cover_of_numbers(struct tfs_guess guess, enum tfs_decimal_mark mark)
{
    bool points = (guess.seen & TFS_SEEN_POINT) && (guess.seen & TFS_SEEN_SURE_MARK);
    unsigned scale = points && mark != TFS_DECIMALS_COMMA ? guess.scale : 0;
    scale = TFS_MIN(scale, (unsigned)TFS_MAX_NARROW_DIGITS);
    unsigned digits = TFS_MIN(guess.whole_digits + scale, (unsigned)TFS_MAX_NARROW_DIGITS);
    /* "0.5" has a digit before its point, though it is below any limit. */
    size_t longest = guess.whole_digits == 0             ? 0
                     : guess.seen & TFS_SEEN_PAST_DOUBLE ? SIZE_MAX
                                                         : TFS_DOUBLE_DIGITS;
    return (struct cover){scale, tfs_powers_of_ten[digits] - 1, longest, false};
}

static size_t pass_covered(const struct tfs_csv_block *block, size_t row, size_t field,
                           struct tfs_guess guess)
{
    struct cover cover = {.with_zone = guess.seen & TFS_SEEN_TIMESTAMPTZ};
    if (guess.seen & TFS_SEEN_TEXT)
        return guess.seen & TFS_SEEN_GAP ? block->count
                                         : pass(*block, row, field, cover, covers_text);
    if (tfs_cell_misleads(block->dialect, (struct tfs_type){.kind = TFS_BIGINT}))
        return row;
    if (guess.seen & TFS_SEEN_NUMBER)
        return pass(*block, row, field, cover_of_numbers(guess, block->dialect->spelling.mark),
                    covers_number);
    if (guess.seen & (TFS_SEEN_TIMESTAMP | TFS_SEEN_TIMESTAMPTZ))
        return pass(*block, row, field, cover, covers_timestamp);
    if (guess.seen & TFS_SEEN_DATE)
        return pass(*block, row, field, cover, covers_date);
    return guess.seen & TFS_SEEN_BOOLEAN ? pass(*block, row, field, cover, covers_boolean) : row;
}

/* A field with a stray quote is text here; the reader will refuse it. */
static void add_plainly(const struct tfs_csv_dialect *dialect, struct tfs_slice field,
                        struct tfs_guess *guess)
{
    struct tfs_error ignored;
    if (field.size == 0)
        guess->seen |= TFS_SEEN_GAP;
    else if (guess->seen & TFS_SEEN_TEXT || tfs_csv_unquote(dialect, &field, NULL, &ignored) != 0)
        guess->seen |= TFS_SEEN_TEXT;
    else if (tfs_text_trim(field).size == 0 ||
             tfs_slice_equal(tfs_text_trim(field), dialect->null_text))
        guess->seen |= TFS_SEEN_MARKER;
    else
        tfs_guess_add(guess, field, dialect->spelling);
}

static void add_column(const struct tfs_csv_picker *picker, const struct tfs_csv_block *block,
                       size_t field, struct tfs_type_survey *survey)
{
    int32_t target = picker->layout->targets[field];
    const char *name = picker->layout->schema->columns[target].name;
    struct tfs_guess *guess = &survey->guesses[target];
    for (size_t row = 0; (row = pass_covered(block, row, field, *guess)) < block->count; row++) {
        struct tfs_slice text = tfs_csv_field(block, row, field);
        struct tfs_guess before = *guess;
        add_plainly(block->dialect, text, guess);
        if (!(guess->seen & ~before.seen & TFS_SEEN_TEXT) ||
            !tfs_text_is_word(tfs_csv_within_quotes(tfs_text_trim(text)), name))
            continue;
        *guess = before;
        if (survey->name_lines[target] == 0)
            survey->name_lines[target] = picker->lines.items[row];
    }
}

static void add_totals(const struct tfs_csv_picker *picker, size_t row,
                       struct tfs_type_survey *survey)
{
    const struct tfs_csv_layout *layout = picker->layout;
    struct tfs_csv_block last = tfs_csv_picked(picker, row, NULL);
    survey->totals_line = picker->lines.items[row];
    for (size_t field = 0; field < layout->field_count; field++) {
        if (layout->targets[field] >= 0)
            add_plainly(last.dialect, tfs_csv_field(&last, 0, field),
                        &survey->totals[layout->targets[field]]);
    }
}

static int add_block(struct tfs_csv_picker *picker, struct tfs_type_survey *survey,
                     struct tfs_error *error)
{
    TFS_TRY(tfs_csv_pick(picker, error));
    struct tfs_csv_block block = tfs_csv_picked(picker, 0, NULL);
    if (block.count == 0)
        return 0;
    tfs_type_survey_admit_totals(survey);
    if (tfs_csv_is_totals(picker, block.count - 1))
        add_totals(picker, --block.count, survey);
    for (size_t field = 0; field < picker->layout->field_count; field++) {
        if (picker->layout->targets[field] >= 0)
            add_column(picker, &block, field, survey);
    }
    survey->rows += block.count;
    return 0;
}

int tfs_csv_survey(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                   struct tfs_skips *skips, struct tfs_type_survey *survey, struct tfs_error *error)
{
    struct tfs_csv_picker picker = tfs_csv_picker(layout, piece, skips);
    int code = 0;
    while (code == 0 && !tfs_csv_scanner_done(&picker.scanner))
        code = add_block(&picker, survey, error);
    tfs_csv_picker_destroy(&picker);
    return code;
}

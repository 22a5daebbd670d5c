#include "column/text/guess.h"

#include "column/text/real.h"
#include "column/text/spelling.h"

enum {
    SEEN_TIMES = TFS_SEEN_DATE | TFS_SEEN_TIMESTAMP | TFS_SEEN_TIMESTAMPTZ,
    SEEN_NUMBERS = TFS_SEEN_NUMBER | TFS_SEEN_NOT_FINITE,
    SEEN_KINDS = TFS_SEEN_TEXT | TFS_SEEN_BOOLEAN | SEEN_TIMES | SEEN_NUMBERS,
    ROOMY_SCALE = 9 /* with more, 18 digits would leave little room before the point */
};

bool tfs_text_is_marker(struct tfs_slice text)
{
    static const char *const markers[] = {"NA", "N/A", "n/a", "#N/A", "null", "NULL", "\\N"};
    for (size_t i = 0; i < TFS_COUNT(markers); i++) {
        if (tfs_slice_equal(text, tfs_slice_of(markers[i])))
            return true;
    }
    return false;
}

static char digit_at(const struct tfs_numeral *numeral, size_t at)
{
    size_t whole = numeral->whole.size;
    if (at < whole)
        return numeral->whole.data[at];
    return (char)(at - whole < numeral->fraction.size ? numeral->fraction.data[at - whole] : '0');
}

static size_t count_digits(const struct tfs_numeral *numeral)
{
    return numeral->whole.size + numeral->fraction.size;
}

static size_t leading_zeros(const struct tfs_numeral *numeral)
{
    size_t zeros = 0;
    while (zeros < count_digits(numeral) && digit_at(numeral, zeros) == '0')
        zeros++;
    return zeros;
}

/* True if the nearest double prints as the same number. Being the nearest, it can differ in
 * magnitude only if its digits differ too. */
static bool survives_as_double(struct tfs_slice text, const struct tfs_numeral *numeral)
{
    if (!numeral->has_exponent && count_digits(numeral) <= TFS_DOUBLE_DIGITS)
        return true;
    double value;
    char printed[TFS_REAL_BYTES];
    struct tfs_numeral back;
    if (tfs_real_scan(text.data, text.size, false, &value) != 0)
        return false;
    char *end = tfs_real_print(printed, value, false);
    tfs_numeral_read((struct tfs_slice){printed, (size_t)(end - printed)}, &back);
    size_t ours = leading_zeros(numeral);
    size_t theirs = leading_zeros(&back);
    while (ours < count_digits(numeral) || theirs < count_digits(&back)) {
        if (digit_at(numeral, ours++) != digit_at(&back, theirs++))
            return false;
    }
    return true;
}

static uint8_t clamped(int64_t digits)
{
    return (uint8_t)(digits < 0 ? 0 : TFS_MIN(digits, UINT8_MAX));
}

/* 00420 and +49 are codes, and 1. is a label. */
static bool is_written_as_number(struct tfs_slice text, const struct tfs_numeral *numeral)
{
    return text.data[0] != '+' && text.data[text.size - 1] != '.' &&
           (numeral->whole.size < 2 || numeral->whole.data[0] != '0');
}

static uint16_t seen_in_marks(const struct tfs_plain_number *plain, bool has_fraction,
                              enum tfs_decimal_mark mark)
{
    char groups = (char)(mark == TFS_DECIMALS_EITHER ? plain->group_mark : '\0');
    uint16_t seen = groups != '\0' ? TFS_SEEN_GROUPS : 0;
    if (groups == '.' || (has_fraction && plain->had_comma))
        seen |= TFS_SEEN_COMMA;
    else if (groups == ',' || has_fraction)
        seen |= TFS_SEEN_POINT;
    return has_fraction && !plain->may_be_thousands ? seen | TFS_SEEN_SURE_MARK : seen;
}

static bool add_number(struct tfs_guess *guess, struct tfs_slice text, enum tfs_decimal_mark mark)
{
    struct tfs_plain_number plain;
    struct tfs_numeral numeral;
    union tfs_value value;
    if (!tfs_number_respell(&text, mark, &plain) || !tfs_numeral_read(text, &numeral) ||
        !is_written_as_number(text, &numeral))
        return false;
    struct tfs_guess one = {TFS_SEEN_NUMBER,
                            clamped((int64_t)numeral.whole.size + numeral.exponent),
                            clamped((int64_t)numeral.fraction.size - numeral.exponent)};
    one.seen |= seen_in_marks(&plain, numeral.fraction.size > 0, mark);
    if (numeral.has_exponent)
        one.seen |= TFS_SEEN_EXPONENT;
    if (one.whole_digits > TFS_MAX_NARROW_DIGITS &&
        tfs_spelled_number((struct tfs_type){.kind = TFS_BIGINT}, text, &value) != NULL)
        one.seen |= TFS_SEEN_PAST_BIGINT;
    if (!(guess->seen & TFS_SEEN_PAST_DOUBLE) && !survives_as_double(text, &numeral))
        one.seen |= TFS_SEEN_PAST_DOUBLE;
    tfs_guess_merge(guess, one);
    return true;
}

static uint16_t seen_in_words(struct tfs_slice text, enum tfs_date_order dates)
{
    static const char *const not_finite[] = {"nan", "inf", "-inf", "infinity", "-infinity"};
    if (tfs_text_is_word(text, "true") || tfs_text_is_word(text, "false"))
        return TFS_SEEN_BOOLEAN;
    for (size_t i = 0; i < TFS_COUNT(not_finite); i++) {
        if (tfs_text_is_word(text, not_finite[i]))
            return TFS_SEEN_NOT_FINITE;
    }
    enum tfs_type_kind kind = tfs_spelled_time_kind(text, dates);
    return kind == 0 ? TFS_SEEN_TEXT : TFS_SEEN_DATE << (kind - TFS_DATE);
}

void tfs_guess_add(struct tfs_guess *guess, struct tfs_slice text, struct tfs_spelling spelling)
{
    text = tfs_text_trim(text);
    if (text.size == 0)
        guess->seen |= TFS_SEEN_GAP;
    else if (tfs_text_is_marker(text))
        guess->seen |= TFS_SEEN_MARKER;
    else if (!add_number(guess, text, spelling.mark))
        guess->seen |= seen_in_words(text, spelling.dates);
}

void tfs_guess_merge(struct tfs_guess *guess, struct tfs_guess other)
{
    guess->seen |= other.seen;
    guess->whole_digits = TFS_MAX(guess->whole_digits, other.whole_digits);
    guess->scale = TFS_MAX(guess->scale, other.scale);
}

static struct tfs_type number_type(struct tfs_guess guess)
{
    unsigned digits = guess.whole_digits + guess.scale;
    if ((guess.seen & TFS_SEEN_POINT) && (guess.seen & TFS_SEEN_COMMA))
        return (struct tfs_type){.kind = TFS_TEXT};
    /* With no decimals, groups may be those of 192.168.100.200 or of a telephone number. */
    if ((guess.seen & TFS_SEEN_GROUPS) && !(guess.seen & TFS_SEEN_SURE_MARK))
        return (struct tfs_type){.kind = TFS_TEXT};
    if ((guess.seen & (TFS_SEEN_EXPONENT | TFS_SEEN_NOT_FINITE)) &&
        !(guess.seen & TFS_SEEN_PAST_DOUBLE))
        return (struct tfs_type){.kind = TFS_DOUBLE};
    if ((guess.seen & TFS_SEEN_NOT_FINITE) || digits > TFS_MAX_DECIMAL_DIGITS)
        return (struct tfs_type){.kind = TFS_TEXT};
    if (guess.scale == 0 && !(guess.seen & TFS_SEEN_PAST_BIGINT))
        return (struct tfs_type){.kind = TFS_BIGINT};
    bool narrow = digits <= TFS_MAX_NARROW_DIGITS && guess.scale <= ROOMY_SCALE;
    return (struct tfs_type){TFS_DECIMAL, narrow ? TFS_MAX_NARROW_DIGITS : TFS_MAX_DECIMAL_DIGITS,
                             guess.scale, 0};
}

struct tfs_type tfs_guess_type(struct tfs_guess guess)
{
    switch (guess.seen & SEEN_KINDS) {
    case TFS_SEEN_NUMBER:
    case SEEN_NUMBERS:
        return number_type(guess);
    case TFS_SEEN_BOOLEAN:
        return (struct tfs_type){.kind = TFS_BOOLEAN};
    case TFS_SEEN_DATE:
        return (struct tfs_type){.kind = TFS_DATE};
    case TFS_SEEN_TIMESTAMP:
    case TFS_SEEN_TIMESTAMP | TFS_SEEN_DATE:
        return (struct tfs_type){.kind = TFS_TIMESTAMP};
    case TFS_SEEN_TIMESTAMPTZ:
        return (struct tfs_type){.kind = TFS_TIMESTAMPTZ};
    default:
        return (struct tfs_type){.kind = TFS_TEXT};
    }
}

unsigned tfs_guess_decimal_mark(struct tfs_guess guess)
{
    bool sure = (guess.seen & TFS_SEEN_SURE_MARK) && tfs_type_is_number(tfs_guess_type(guess));
    return sure ? guess.seen & (TFS_SEEN_POINT | TFS_SEEN_COMMA) : 0;
}

/* What the values of a type would show, at worst. */
static struct tfs_guess guess_of_type(struct tfs_type type)
{
    enum {
        EXACT = TFS_SEEN_NUMBER | TFS_SEEN_PAST_DOUBLE
    };
    static const struct tfs_guess guesses[] = {
        [TFS_BOOLEAN] = {TFS_SEEN_BOOLEAN, 0, 0},
        [TFS_TINYINT] = {TFS_SEEN_NUMBER, 3, 0},
        [TFS_SMALLINT] = {TFS_SEEN_NUMBER, 5, 0},
        [TFS_INT] = {TFS_SEEN_NUMBER, 10, 0},
        [TFS_BIGINT] = {EXACT, 19, 0},
        [TFS_FLOAT] = {SEEN_NUMBERS, 0, 0},
        [TFS_DOUBLE] = {SEEN_NUMBERS, 0, 0},
        [TFS_DATE] = {TFS_SEEN_DATE, 0, 0},
        [TFS_TIMESTAMP] = {TFS_SEEN_TIMESTAMP, 0, 0},
        [TFS_TIMESTAMPTZ] = {TFS_SEEN_TIMESTAMPTZ, 0, 0},
        [TFS_TEXT] = {TFS_SEEN_TEXT, 0, 0},
        [TFS_BINARY] = {TFS_SEEN_TEXT, 0, 0},
    };
    if (type.kind == TFS_DECIMAL)
        return (struct tfs_guess){EXACT | TFS_SEEN_PAST_BIGINT, type.precision - type.scale,
                                  type.scale};
    return guesses[type.kind];
}

struct tfs_type tfs_type_admitting(struct tfs_type type, struct tfs_slice text,
                                   struct tfs_spelling spelling)
{
    struct tfs_guess guess = guess_of_type(type);
    guess.seen |= TFS_SEEN_SURE_MARK;
    tfs_guess_add(&guess, text, spelling);
    return tfs_guess_type(guess);
}

/* The spellings of booleans and numbers. */
#include "column/text.h"
#include "column/text/clean.h"
#include "column/text/real.h"
#include "column/text/spelling.h"

/* More than the digits of any text, so a larger exponent gives the same verdict. */
#define EXPONENT_CAP ((int64_t)1 << 40)

const char *tfs_spelled_boolean(struct tfs_slice text, union tfs_value *out)
{
    static const char *const words[][2] = {{"false", "true"}, {"f", "t"}, {"no", "yes"},
                                           {"n", "y"},        {"0", "1"}, {"off", "on"}};
    for (size_t i = 0; i < TFS_COUNT(words); i++) {
        out->integer = tfs_text_is_word(text, words[i][1]);
        if (out->integer || tfs_text_is_word(text, words[i][0]))
            return NULL;
    }
    return "";
}

bool tfs_clean_long_scaled(const char *text, size_t size, unsigned scale, uint64_t *out)
{
    const char *point = memchr(text, '.', size);
    size_t whole = point == NULL ? size : (size_t)(point - text);
    size_t places = point == NULL ? 0 : size - whole - 1;
    uint64_t units = 0;
    uint64_t fraction = 0;
    if (places > scale || whole + scale > TFS_MAX_WORD_POWER ||
        !tfs_clean_digits(text, whole, &units) ||
        (point != NULL && !tfs_clean_digits(point + 1, places, &fraction)))
        return false;
    *out = units * tfs_powers_of_ten[scale] + fraction * tfs_powers_of_ten[scale - places];
    return true;
}

/* True for a minus. */
static bool take_sign(struct tfs_letters *letters)
{
    return !tfs_letters_take(letters, '+') && tfs_letters_take(letters, '-');
}

bool tfs_numeral_read(struct tfs_slice text, struct tfs_numeral *numeral)
{
    struct tfs_letters letters = {text.data, text.data + text.size};
    *numeral = (struct tfs_numeral){.negative = take_sign(&letters)};
    numeral->whole = tfs_letters_digits(&letters);
    if (tfs_letters_take(&letters, '.'))
        numeral->fraction = tfs_letters_digits(&letters);
    if (tfs_letters_take(&letters, 'e') || tfs_letters_take(&letters, 'E')) {
        int64_t sign = take_sign(&letters) ? -1 : 1;
        struct tfs_slice digits = tfs_letters_digits(&letters);
        if (digits.size == 0)
            return false;
        numeral->has_exponent = true;
        numeral->exponent = sign * tfs_digits_value(digits, EXPONENT_CAP);
    }
    return letters.at == letters.end && numeral->whole.size + numeral->fraction.size > 0;
}

/* Adds digits to `sum`. The first is worth 10^place, and each later one a tenth of the last. */
static const char *add_digits(struct tfs_slice digits, int64_t place, unsigned scale,
                              tfs_uint128 *sum)
{
    for (size_t i = 0; i < digits.size; i++, place--) {
        if (digits.data[i] == '0')
            continue;
        if (place >= TFS_MAX_DECIMAL_DIGITS)
            return TFS_OUT_OF_RANGE;
        if (place < 0)
            return scale == 0 ? "it has a fraction" : "it has too many decimal places";
        *sum += tfs_wide_power_of_ten((unsigned)place) * (unsigned)(digits.data[i] - '0');
    }
    return NULL;
}

const char *tfs_spelled_number(struct tfs_type type, struct tfs_slice text, union tfs_value *out)
{
    struct tfs_numeral numeral;
    if (!tfs_numeral_read(text, &numeral))
        return "";

    int64_t units = numeral.exponent + type.scale;
    tfs_uint128 magnitude = 0;
    const char *cause =
        add_digits(numeral.whole, units + (int64_t)numeral.whole.size - 1, type.scale, &magnitude);
    if (cause == NULL)
        cause = add_digits(numeral.fraction, units - 1, type.scale, &magnitude);
    if (cause != NULL)
        return cause;
    if (magnitude > tfs_number_limit(type) + (numeral.negative && type.kind != TFS_DECIMAL))
        return TFS_OUT_OF_RANGE;

    tfs_int128 value = numeral.negative ? -(tfs_int128)magnitude : (tfs_int128)magnitude;
    if (tfs_type_storage(type) == TFS_STORE_WIDE)
        out->wide = value;
    else
        out->integer = (int64_t)value;
    return NULL;
}

const char *tfs_spelled_real(struct tfs_type type, struct tfs_slice text, union tfs_value *out)
{
    size_t plus = text.size > 1 && text.data[0] == '+' && text.data[1] != '-';
    int code =
        tfs_real_scan(text.data + plus, text.size - plus, type.kind == TFS_FLOAT, &out->real);
    if (code == ERANGE)
        return TFS_OUT_OF_RANGE;
    return code == 0 ? NULL : "";
}

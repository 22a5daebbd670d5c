/* Decimal commas, and the marks between groups of digits. */
#include "column/text/spelling.h"

#define UNICODE_MINUS "\xE2\x88\x92"

static bool take_text(struct tfs_letters *letters, const char *text)
{
    size_t size = strlen(text);
    bool found =
        (size_t)(letters->end - letters->at) >= size && memcmp(letters->at, text, size) == 0;
    letters->at += found ? size : 0;
    return found;
}

/* The mark that comes next, as its place in the list plus one, or 0. */
static size_t take_group_mark(struct tfs_letters *letters, char decimal_mark)
{
    static const char *const marks[] = {
        ",", ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89", "\xE2\x80\x99"};
    for (size_t i = 0; i < TFS_COUNT(marks); i++) {
        if (marks[i][0] != decimal_mark && take_text(letters, marks[i]))
            return i + 1;
    }
    return 0;
}

static bool may_lead_groups(struct tfs_slice digits)
{
    return digits.size > 0 && digits.size <= TFS_GROUP_DIGITS && digits.data[0] != '0';
}

/* Returns the end of what it wrote, or NULL if a group is malformed. */
static char *copy_groups(struct tfs_letters *letters, char decimal_mark, char *out,
                         char *group_mark)
{
    struct tfs_slice first = tfs_letters_digits(letters);
    out = mempcpy(out, first.data, first.size);
    for (size_t used = 0, mark; (mark = take_group_mark(letters, decimal_mark)) != 0; used = mark) {
        struct tfs_slice group = tfs_letters_digits(letters);
        if (!may_lead_groups(first) || group.size != TFS_GROUP_DIGITS ||
            (used != 0 && mark != used))
            return NULL;
        *group_mark = first.data[first.size];
        out = mempcpy(out, group.data, group.size);
    }
    return out;
}

/* A mark that comes twice stands between groups. */
static char last_mark(struct tfs_slice text)
{
    const char *comma = memrchr(text.data, ',', text.size);
    const char *point = memrchr(text.data, '.', text.size);
    const char *last = comma == NULL || (point != NULL && point > comma) ? point : comma;
    if (last == NULL)
        return '.';
    bool repeated = memchr(text.data, *last, text.size) != last;
    return (*last == ',') != repeated ? ',' : '.';
}

static bool has_only(struct tfs_slice text, const char *bytes)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\0' || strchr(bytes, text.data[i]) == NULL)
            return false;
    }
    return true;
}

/* "1,234" gets its cause, and "12,5x" needs none. */
static bool is_ambiguous(struct tfs_slice text, struct tfs_plain_number *plain)
{
    plain->cause = "a comma or a space is ambiguous, as it may mark thousands or decimals; give "
                   "with/decimal.comma for 1.234,5 or with/decimal.point for 1,234.5";
    return has_only(text, "0123456789+-., '\xC2\xA0") && !has_only(text, "0123456789+-.");
}

static bool may_be_thousands(struct tfs_slice text)
{
    struct tfs_numeral numeral;
    return tfs_numeral_read(text, &numeral) && !numeral.has_exponent &&
           may_lead_groups(numeral.whole) && numeral.fraction.size == TFS_GROUP_DIGITS;
}

bool tfs_number_respell(struct tfs_slice *text, enum tfs_decimal_mark mark,
                        struct tfs_plain_number *plain)
{
    struct tfs_letters letters = {text->data, text->data + text->size};
    plain->had_comma = plain->may_be_thousands = false;
    plain->group_mark = '\0';
    if (mark == TFS_DECIMALS_UNSTATED && is_ambiguous(*text, plain))
        return false;
    char decimal_mark = mark == TFS_DECIMALS_COMMA ? ',' : '.';
    if (mark == TFS_DECIMALS_EITHER)
        decimal_mark = last_mark(*text);
    if (text->size > sizeof plain->text) {
        plain->cause = "";
        return decimal_mark == '.' || memchr(text->data, '.', text->size) == NULL;
    }

    char *out = plain->text;
    if (take_text(&letters, "-") || take_text(&letters, UNICODE_MINUS))
        *out++ = '-';
    else if (take_text(&letters, "+"))
        *out++ = '+';
    if (mark != TFS_DECIMALS_UNSTATED)
        out = copy_groups(&letters, decimal_mark, out, &plain->group_mark);
    plain->cause = mark == TFS_DECIMALS_COMMA && memchr(text->data, '.', text->size) != NULL
                       ? "under with/decimal.comma, a point stands between groups of three digits"
                       : "";
    if (out == NULL)
        return false;
    if (tfs_letters_take(&letters, decimal_mark)) {
        plain->had_comma = decimal_mark == ',';
        *out++ = '.';
    }
    out = mempcpy(out, letters.at, (size_t)(letters.end - letters.at));
    *text = (struct tfs_slice){plain->text, (size_t)(out - plain->text)};
    plain->may_be_thousands = mark == TFS_DECIMALS_EITHER && may_be_thousands(*text);
    return true;
}

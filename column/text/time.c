/* The spellings of dates and timestamps. */
#include "column/text.h"
#include "column/text/calendar.h"
#include "column/text/spelling.h"

#include <strings.h>

#define MINUTE_US (60 * TFS_SECOND_US)

enum {
    PART_CAP = 100000,
    YEAR_DIGITS = 4,
    FRACTION_DIGITS = 6,
    MAX_OFFSET_HOURS = 18
};

/* A third of a date. */
struct part {
    uint32_t value;
    size_t digits; /* 0 for the name of a month */
};

static void skip_spaces(struct tfs_letters *letters)
{
    while (tfs_letters_take(letters, ' '))
        continue;
}

static struct tfs_slice take_word(struct tfs_letters *letters)
{
    const char *start = letters->at;
    while (letters->at < letters->end && (*letters->at | ' ') >= 'a' && (*letters->at | ' ') <= 'z')
        letters->at++;
    return (struct tfs_slice){start, (size_t)(letters->at - start)};
}

/* Digits, or at least three letters of an English month. */
static bool take_part(struct tfs_letters *letters, struct part *part)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    struct tfs_slice digits = tfs_letters_digits(letters);
    *part = (struct part){(uint32_t)tfs_digits_value(digits, PART_CAP), digits.size};
    if (digits.size > 0)
        return true;
    struct tfs_slice word = take_word(letters);
    for (uint32_t i = 0; i < TFS_COUNT(months) && word.size >= 3; i++) {
        if (strncasecmp(word.data, months[i], word.size) == 0)
            part->value = i + 1;
    }
    return part->value != 0;
}

/* The mark between two parts, which is a space if there is nothing else; 0 if there is none. */
static char take_mark(struct tfs_letters *letters)
{
    const char *start = letters->at;
    for (const char *mark = "-/.,"; *mark != '\0' && letters->at == start; mark++)
        tfs_letters_take(letters, *mark);
    skip_spaces(letters);
    if (letters->at == start)
        return '\0';
    return *start;
}

static const char *order_parts(const struct part part[3], const char mark[2],
                               enum tfs_date_order order, struct tfs_date *date)
{
    bool year_first = part[0].digits == YEAR_DIGITS;
    bool named_first = part[0].digits == 0;
    bool named = named_first || part[1].digits == 0;
    bool month_first = named_first || (!named && !year_first && order == TFS_DATES_MDY);
    struct part year = part[year_first ? 0 : 2];
    struct part month = part[month_first ? 0 : 1];
    struct part day = part[year_first ? 2 : month_first ? 1 : 0];
    if (day.digits == 0 || day.digits > 2 || month.digits > 2 || year.digits == 0)
        return "";
    if (!named && (mark[0] != mark[1] || mark[0] == ' ' || mark[0] == ','))
        return "";
    if (year.digits != YEAR_DIGITS)
        return "a year needs four digits";
    /* Even 25/04/2026 is refused, so that a file's fate does not hang on which days it holds. */
    if (!named && !year_first && mark[0] != '.' && order == TFS_DATES_UNAMBIGUOUS)
        return "the order of day and month is ambiguous, so give with/dates.dmy or "
               "with/dates.mdy, or write it as YYYY-MM-DD";
    *date = (struct tfs_date){year.value, month.value, day.value};
    return tfs_date_exists(*date) ? NULL : "there is no such day";
}

static const char *take_date(struct tfs_letters *letters, enum tfs_date_order order,
                             struct tfs_date *date)
{
    struct part parts[3];
    char marks[2];
    for (size_t i = 0; i < TFS_COUNT(parts); i++) {
        if (!take_part(letters, &parts[i]))
            return "";
        if (i == TFS_COUNT(marks))
            break;
        marks[i] = take_mark(letters);
        if (marks[i] == '\0')
            return "";
    }
    return order_parts(parts, marks, order, date);
}

static bool take_two_digits(struct tfs_letters *letters, int64_t *value)
{
    struct tfs_slice digits = tfs_letters_digits(letters);
    *value = tfs_digits_value(digits, PART_CAP);
    return digits.size == 2;
}

static const char *take_fraction(struct tfs_letters *letters, int64_t *fraction_us)
{
    struct tfs_slice digits = tfs_letters_digits(letters);
    for (size_t i = 0; i < FRACTION_DIGITS; i++)
        *fraction_us = *fraction_us * 10 + (i < digits.size ? digits.data[i] - '0' : 0);
    for (size_t i = FRACTION_DIGITS; i < digits.size; i++) {
        if (digits.data[i] != '0')
            return "it is finer than a microsecond";
    }
    return digits.size == 0 ? "" : NULL;
}

/* Moves past an AM or PM, if there is one, and gives the hour of the day; 24 if there is none. */
static int64_t take_half_day(struct tfs_letters *letters, int64_t hour)
{
    struct tfs_letters ahead = *letters;
    skip_spaces(&ahead);
    struct tfs_slice word = take_word(&ahead);
    bool afternoon = tfs_text_is_word(word, "pm");
    if (!afternoon && !tfs_text_is_word(word, "am"))
        return hour;
    *letters = ahead;
    return hour < 1 || hour > 12 ? 24 : hour % 12 + (afternoon ? 12 : 0);
}

static const char *take_clock(struct tfs_letters *letters, int64_t *day_us)
{
    struct tfs_slice digits = tfs_letters_digits(letters);
    int64_t hour = tfs_digits_value(digits, PART_CAP);
    int64_t minute;
    int64_t second = 0;
    int64_t fraction_us = 0;
    if (digits.size == 0 || digits.size > 2 || !tfs_letters_take(letters, ':') ||
        !take_two_digits(letters, &minute))
        return "";
    if (tfs_letters_take(letters, ':')) {
        if (!take_two_digits(letters, &second))
            return "";
        const char *cause = tfs_letters_take(letters, '.') || tfs_letters_take(letters, ',')
                                ? take_fraction(letters, &fraction_us)
                                : NULL;
        if (cause != NULL)
            return cause;
    }
    hour = take_half_day(letters, hour);
    *day_us = (hour * 60 + minute) * MINUTE_US + second * TFS_SECOND_US + fraction_us;
    return hour < 24 && minute < 60 && second < 60 ? NULL : "there is no such time of day";
}

static bool take_offset(struct tfs_letters *letters, int64_t *offset_us)
{
    bool behind = tfs_letters_take(letters, '-');
    if (!behind && !tfs_letters_take(letters, '+')) {
        struct tfs_slice zone = take_word(letters);
        return tfs_text_is_word(zone, "z") || tfs_text_is_word(zone, "utc") ||
               tfs_text_is_word(zone, "gmt");
    }
    struct tfs_slice digits = tfs_letters_digits(letters);
    int64_t hours = tfs_digits_value(digits, PART_CAP);
    int64_t minutes = 0;
    if (digits.size == 4) {
        minutes = hours % 100;
        hours /= 100;
    } else if (digits.size == 0 || digits.size > 2 ||
               (tfs_letters_take(letters, ':') && !take_two_digits(letters, &minutes))) {
        return false;
    }
    *offset_us = (behind ? -1 : 1) * (hours * 60 + minutes) * MINUTE_US;
    return hours <= MAX_OFFSET_HOURS && minutes < 60;
}

/* All that follows the date, as microseconds after its midnight in UTC. */
static const char *take_time(struct tfs_letters *letters, struct tfs_type type, int64_t *day_us)
{
    if (!tfs_letters_take(letters, 'T') && !tfs_letters_take(letters, 't'))
        skip_spaces(letters);
    const char *cause = take_clock(letters, day_us);
    if (cause != NULL || letters->at == letters->end)
        return cause;
    skip_spaces(letters);
    int64_t offset_us = 0;
    if (!take_offset(letters, &offset_us) || letters->at != letters->end)
        return "";
    *day_us -= offset_us;
    return type.kind == TFS_TIMESTAMPTZ ? NULL : "it has a time zone, which needs a timestamptz";
}

const char *tfs_spelled_time(struct tfs_type type, struct tfs_slice text, enum tfs_date_order order,
                             union tfs_value *out)
{
    struct tfs_letters letters = {text.data, text.data + text.size};
    struct tfs_date date;
    int64_t day_us = 0;
    const char *cause = take_date(&letters, order, &date);
    if (cause == NULL && letters.at != letters.end)
        cause = take_time(&letters, type, &day_us);
    if (cause != NULL)
        return cause;

    int64_t days = tfs_date_to_days(date);
    if (type.kind == TFS_DATE) {
        out->integer = days;
        return day_us == 0 ? NULL : "it has a time of day";
    }
    out->integer = days * TFS_DAY_US + day_us;
    bool in_range = out->integer >= TFS_FIRST_DAY * TFS_DAY_US &&
                    out->integer < (TFS_LAST_DAY + 1) * TFS_DAY_US;
    return in_range ? NULL : TFS_OUT_OF_RANGE;
}

enum tfs_type_kind tfs_spelled_time_kind(struct tfs_slice text, enum tfs_date_order order)
{
    union tfs_value value;
    if (tfs_spelled_time((struct tfs_type){.kind = TFS_TIMESTAMP}, text, order, &value) == NULL)
        return memchr(text.data, ':', text.size) == NULL ? TFS_DATE : TFS_TIMESTAMP;
    struct tfs_type zoned = {.kind = TFS_TIMESTAMPTZ};
    return tfs_spelled_time(zoned, text, order, &value) == NULL ? TFS_TIMESTAMPTZ : 0;
}

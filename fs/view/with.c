#include "fs/view/with.h"

#include "base/units.h"

#include <ctype.h>
#include <iconv.h>
#include <limits.h>
#include <stdlib.h>

#define LEAST_INTERVAL_US (10 * TFS_MILLISECOND_US)
enum {
    MAX_SKIP_DIGITS = 9
};

struct option {
    const char *name;
    bool (*take)(struct tfs_with *with, const char *value); /* NULL for a flag */
    const char *expected;
    size_t flag_offset;
};

static bool take_delimiter(struct tfs_with *with, const char *value)
{
    static const char *const names[] = {"comma", "semicolon", "tab", "pipe"};
    for (size_t i = 0; i < TFS_COUNT(names); i++) {
        with->delimiter = ",;\t|"[i];
        if (strcmp(value, names[i]) == 0)
            return true;
    }
    return false;
}

static bool take_decimal(struct tfs_with *with, const char *value)
{
    with->decimal_comma = strcmp(value, "comma") == 0;
    with->decimal_point = strcmp(value, "point") == 0;
    return with->decimal_comma || with->decimal_point;
}

static bool take_dates(struct tfs_with *with, const char *value)
{
    with->dates = strcmp(value, "dmy") == 0 ? TFS_DATES_DMY : TFS_DATES_MDY;
    return with->dates == TFS_DATES_DMY || strcmp(value, "mdy") == 0;
}

static bool take_skip(struct tfs_with *with, const char *value)
{
    size_t digits = strspn(value, "0123456789");
    with->skip_lines = (uint32_t)strtoul(value, NULL, 10);
    return digits > 0 && digits <= MAX_SKIP_DIGITS && value[digits] == '\0';
}

static bool take_header(struct tfs_with *with, const char *value)
{
    with->no_header = strcmp(value, "no") == 0;
    with->header_yes = strcmp(value, "yes") == 0;
    return with->no_header || with->header_yes;
}

static bool keep_text(char *out, const char *value)
{
    size_t size = strlen(value);
    if (size == 0 || size >= TFS_WITH_TEXT_BYTES)
        return false;
    memcpy(out, value, size + 1);
    return true;
}

/* After a slash, iconv takes orders to drop or replace characters. */
static bool take_encoding(struct tfs_with *with, const char *value)
{
    if (!keep_text(with->encoding, value) || strchr(value, '/') != NULL)
        return false;
    iconv_t converter = iconv_open("UTF-8", value);
    return (intptr_t)converter != -1 && iconv_close(converter) == 0;
}

static bool take_null(struct tfs_with *with, const char *value)
{
    return keep_text(with->null_text, value);
}

static bool take_every(struct tfs_with *with, const char *value)
{
    return tfs_duration_parse(tfs_slice_of(value), &with->every_us) &&
           with->every_us >= LEAST_INTERVAL_US;
}

static const struct option options[] = {
    {"delimiter", take_delimiter, .expected = "delimiter.comma, .semicolon, .tab or .pipe"},
    {"decimal", take_decimal, .expected = "decimal.comma or decimal.point"},
    {"dates", take_dates, .expected = "dates.dmy or dates.mdy"},
    {"skip", take_skip, .expected = "a number of lines, as in skip.2"},
    {"header", take_header, .expected = "header.no or header.yes"},
    {"encoding", take_encoding, .expected = "a name from iconv -l, as in encoding.windows-1252"},
    {"null", take_null, .expected = "from 1 to 47 bytes of text, as in null.NA"},
    {"every", take_every, .expected = "an interval of at least 10ms, as in every.1s"},
    {"rowid", .flag_offset = offsetof(struct tfs_with, rowid)},
    {"ignore", .flag_offset = offsetof(struct tfs_with, ignore)},
    {"skip-bad", .flag_offset = offsetof(struct tfs_with, skip_bad)},
    {"spreadsheet", .flag_offset = offsetof(struct tfs_with, spreadsheet)},
};

bool tfs_percent_decode(struct tfs_slice text, char *out, size_t *size)
{
    *size = 0;
    for (size_t at = 0; at < text.size; at++) {
        char byte = text.data[at];
        if (byte == '%') {
            if (text.size - at < 3 || !isxdigit((uint8_t)text.data[at + 1]) ||
                !isxdigit((uint8_t)text.data[at + 2]))
                return false;
            byte = (char)strtoul((char[]){text.data[at + 1], text.data[at + 2], '\0'}, NULL, 16);
            at += 2;
        }
        out[(*size)++] = byte;
    }
    out[*size] = '\0';
    return true;
}

static int take_option(struct tfs_with *with, struct tfs_slice text, struct tfs_error *error)
{
    char name[NAME_MAX + 1];
    size_t size = 0;
    if (text.size > NAME_MAX || !tfs_percent_decode(text, name, &size) || strlen(name) != size)
        return tfs_fail(error, EINVAL, "%s: a %% must begin %%XX, and is itself %%25",
                        tfs_text_excerpt(text).text);
    char *value = name;
    strsep(&value, ".");
    for (const struct option *option = options; option < options + TFS_COUNT(options); option++) {
        if (strcmp(option->name, name) != 0 || (option->take == NULL && value != NULL))
            continue;
        if (option->take == NULL)
            *(bool *)((char *)with + option->flag_offset) = true;
        else if (!option->take(with, value == NULL ? "" : value))
            return tfs_fail(error, EINVAL, "%s: expected %s", tfs_text_excerpt(text).text,
                            option->expected);
        return 0;
    }
    return tfs_fail(error, EINVAL,
                    "%s is not an option; there are delimiter.NAME, decimal.comma, dates.dmy, "
                    "dates.mdy, skip.N, header.no, encoding.NAME, null.TEXT, every.1s, rowid, "
                    "ignore, skip-bad and spreadsheet",
                    tfs_text_excerpt(text).text);
}

int tfs_with_parse(struct tfs_with *with, const char *argument, struct tfs_error *error)
{
    for (const char *at = argument;; at++) {
        struct tfs_slice option = {at, strcspn(at, ",")};
        TFS_TRY(take_option(with, option, error));
        at += option.size;
        if (*at == '\0')
            return 0;
    }
}

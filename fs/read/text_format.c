#include "fs/read/text_format.h"

#include <stdio.h>

enum {
    CSV = 1 << TFS_SYNTAX_CSV,
    TSV = 1 << TFS_SYNTAX_TSV,
    JSONL = 1 << TFS_SYNTAX_JSONL
};

struct tfs_style tfs_text_format_style(const struct tfs_text_format *format)
{
    const struct tfs_with *with = &format->with;
    return (struct tfs_style){
        .syntax = format->syntax,
        .delimiter = (char)(format->syntax == TFS_SYNTAX_CSV ? with->delimiter : 0),
        .decimal_comma = with->decimal_comma,
        .dates = with->dates,
        .no_header = with->no_header,
        .spreadsheet = with->spreadsheet,
        .null_text = tfs_slice_of(with->null_text),
        .encoding = with->encoding[0] != '\0' ? with->encoding : NULL,
    };
}

int tfs_text_format_printer(const struct tfs_text_format *format, const char *const *names,
                            size_t count, bool with_operations, struct tfs_printer **out,
                            struct tfs_error *error)
{
    struct tfs_style style = tfs_text_format_style(format);
    return tfs_printer_create(&style, names, count, with_operations, out, error);
}

/* `syntax` is a bit, or 0 for a file that is none of them. */
static int check_options(const struct tfs_with *with, unsigned syntax, const char *file,
                         struct tfs_error *error)
{
    const struct {
        const char *name;
        bool given;
        unsigned syntaxes; /* whose reading it applies to */
    } options[] = {
        {"skip.N", with->skip_lines != 0, 0},
        {"every", with->every_us != 0, 0},
        {"ignore", with->ignore, 0},
        {"skip-bad", with->skip_bad, 0},
        {"delimiter", with->delimiter != 0, with->delimiter == '\t' ? CSV | TSV : CSV},
        {"decimal.comma", with->decimal_comma, CSV | TSV},
        {"decimal.point", with->decimal_point, CSV | TSV | JSONL},
        {"header.yes", with->header_yes, CSV | TSV},
        {"header.no", with->no_header, CSV | TSV},
        {"null", with->null_text[0] != '\0', CSV | TSV},
        {"spreadsheet", with->spreadsheet, CSV | TSV},
        {"dates", with->dates != TFS_DATES_UNAMBIGUOUS, CSV | TSV | JSONL},
        {"encoding", with->encoding[0] != '\0', CSV | TSV | JSONL},
    };
    for (size_t i = 0; i < TFS_COUNT(options); i++) {
        if (options[i].given && options[i].syntaxes == 0)
            return tfs_fail(error, EINVAL, "with/%s applies to writing, not to reading",
                            options[i].name);
        if (options[i].given && (options[i].syntaxes & syntax) == 0)
            return tfs_fail(error, EINVAL, "with/%s does not apply to reading %s", options[i].name,
                            file);
    }
    return 0;
}

int tfs_refuse_text_options(const struct tfs_with *with, const char *file, struct tfs_error *error)
{
    return check_options(with, 0, file, error);
}

/* Quoted or escaped, it would be a value and not NULL. */
static int check_null_text(const struct tfs_style *style, struct tfs_error *error)
{
    struct tfs_slice text = style->null_text;
    bool escaped = style->syntax == TFS_SYNTAX_TSV && strcmp(text.data, "\\N") != 0;
    char special[] = {'\n', '\r', tfs_style_delimiter(style), escaped ? '\\' : '"', '\0'};
    if (strpbrk(text.data, special) == NULL && tfs_text_valid_bytes(text) == text.size)
        return 0;
    return tfs_fail(error, EINVAL, "with/null: %s cannot stand in a field as it is",
                    tfs_text_excerpt(text).text);
}

int tfs_text_format_init(enum tfs_syntax syntax, const struct tfs_with *with,
                         struct tfs_text_format *out, struct tfs_error *error)
{
    static const char *const names[] = {
        [TFS_SYNTAX_CSV] = "CSV", [TFS_SYNTAX_TSV] = "TSV", [TFS_SYNTAX_JSONL] = "JSON Lines"};
    TFS_TRY(check_options(with, 1U << syntax, names[syntax], error));
    *out = (struct tfs_text_format){.syntax = syntax, .with = *with};
    struct tfs_style style = tfs_text_format_style(out);
    out->stored_widths = syntax == TFS_SYNTAX_CSV && !tfs_style_respells(&style) &&
                         !style.no_header && style.encoding == NULL;
    snprintf(out->name, sizeof out->name, "%d %d %d %d %d %d %s/%s", style.syntax, style.delimiter,
             style.decimal_comma, style.dates, style.no_header, style.spreadsheet, with->encoding,
             with->null_text);
    return check_null_text(&style, error);
}

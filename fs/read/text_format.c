#include "fs/read/text_format.h"

#include "format/print/printer.h"

#include <stdio.h>

enum {
    CSV = 1 << TFS_SYNTAX_CSV,
    TSV = 1 << TFS_SYNTAX_TSV,
    JSONL = 1 << TFS_SYNTAX_JSONL
};

static struct tfs_style style_of(const struct tfs_text_format *format)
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

static int create(const struct tfs_text_format *format, const char *const *names, size_t count,
                  bool with_operations, void **writer, struct tfs_error *error)
{
    struct tfs_style style = style_of(format);
    struct tfs_printer *printer;
    TFS_TRY(tfs_printer_create(&style, names, count, with_operations, &printer, error));
    *writer = printer;
    return 0;
}

static void destroy(void *writer)
{
    tfs_printer_destroy(writer);
}

static void write_header(const void *writer, struct tfs_buffer *out)
{
    tfs_print_header(writer, out);
}

static int write_rows(void *writer, const struct tfs_batch *batch, struct tfs_buffer *out,
                      struct tfs_error *error)
{
    return tfs_print_rows(writer, batch, 0, batch->rows, out, error);
}

static int measure(void *writer, const struct tfs_batch *batch, size_t start, size_t count,
                   uint64_t *bytes, struct tfs_error *error)
{
    return tfs_measure_rows(writer, batch, start, count, bytes, error);
}

#define CALLS .create = create, destroy, write_header, write_rows, measure
const struct tfs_text_format tfs_text_csv = {"CSV", true, TFS_SYNTAX_CSV, CALLS};
const struct tfs_text_format tfs_text_tsv = {"TSV", false, TFS_SYNTAX_TSV, CALLS};
const struct tfs_text_format tfs_text_jsonl = {"JSON Lines", false, TFS_SYNTAX_JSONL, CALLS};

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

int tfs_text_format_adapt(const struct tfs_text_format *base, const struct tfs_with *with,
                          struct tfs_text_format *out, struct tfs_error *error)
{
    TFS_TRY(check_options(with, 1U << base->syntax, base->name, error));
    *out = *base;
    out->with = *with;
    struct tfs_style style = style_of(out);
    TFS_TRY(check_null_text(&style, error));
    if (!tfs_style_respells(&style) && !style.no_header && style.encoding == NULL)
        return 0;
    out->stored_widths = false;
    snprintf(out->name, sizeof out->name, "%d %d %d %d %d %d %s/%s", style.syntax, style.delimiter,
             style.decimal_comma, style.dates, style.no_header, style.spreadsheet, with->encoding,
             with->null_text);
    return 0;
}

#include "format/print/field.h"

#include "column/text/print.h"
#include "column/text/quoting.h"
#include "format/print/escape.h"

static char *double_quotes(char *out, struct tfs_slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        out[0] = text.data[i];
        out[1] = '"';
        out += 1 + (text.data[i] == '"');
    }
    return out;
}

static bool holds(struct tfs_slice text, char byte)
{
    return text.size > 0 && memchr(text.data, byte, text.size) != NULL;
}

/* Spreadsheets look past leading spaces. */
static bool runs_as_formula(const struct tfs_style *style, struct tfs_slice text)
{
    size_t at = 0;
    while (style->spreadsheet && at < text.size && text.data[at] == ' ')
        at++;
    return style->spreadsheet && at < text.size && holds(tfs_slice_of("=+-@\t\r\n"), text.data[at]);
}

static bool needs_quotes(const struct tfs_style *style, struct tfs_slice text, bool binary)
{
    return text.size == 0 || holds(text, '"') || holds(text, tfs_style_delimiter(style)) ||
           (!binary && (holds(text, '\n') || holds(text, '\r') || tfs_starts_with_bom(text)));
}

static char *print_tsv(char *out, struct tfs_slice text, bool binary, bool disguised)
{
    if (!binary) {
        bool hidden = text.size > 0 && (disguised || tfs_starts_with_bom(text));
        return hidden ? tfs_escape_first(out, text) : tfs_escape(out, TFS_SYNTAX_TSV, text);
    }
    if (disguised && text.size > 0 && !tfs_binary_escapes(text.data[0])) {
        out = tfs_escape_first(out, (struct tfs_slice){text.data, 1});
        text = (struct tfs_slice){text.data + 1, text.size - 1};
    }
    return tfs_escape_binary(out, TFS_SYNTAX_TSV, text);
}

static char *print_csv_binary(char *out, struct tfs_slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        out = tfs_print_binary(out, (struct tfs_slice){bytes.data + i, 1});
        if (bytes.data[i] == '"')
            *out++ = '"';
    }
    return out;
}

/* What is in `text`, and how to write it. */
struct field {
    struct tfs_slice text;
    bool binary;
    bool disguised;
    bool formula;
};

static char *print(char *out, const struct tfs_style *style, struct field field)
{
    enum tfs_syntax syntax = style->syntax;
    bool quoted = syntax == TFS_SYNTAX_JSONL ||
                  (syntax == TFS_SYNTAX_CSV &&
                   (field.disguised || needs_quotes(style, field.text, field.binary)));
    if (quoted)
        *out++ = '"';
    if (field.formula)
        *out++ = '\'';
    if (syntax == TFS_SYNTAX_CSV)
        out = (field.binary ? print_csv_binary : double_quotes)(out, field.text);
    else if (syntax == TFS_SYNTAX_TSV)
        out = print_tsv(out, field.text, field.binary, field.disguised);
    else
        out = (field.binary ? tfs_escape_binary : tfs_escape)(out, syntax, field.text);
    if (quoted)
        *out++ = '"';
    return out;
}

char *tfs_print_text_field(char *out, const struct tfs_style *style, struct tfs_slice text,
                           bool disguised)
{
    return print(out, style, (struct field){text, false, disguised, runs_as_formula(style, text)});
}

static bool binary_prints_as(struct tfs_slice bytes, struct tfs_slice name)
{
    for (size_t i = 0; i < bytes.size; i++) {
        char text[TFS_ESCAPE_BYTES];
        size_t size =
            (size_t)(tfs_print_binary(text, (struct tfs_slice){bytes.data + i, 1}) - text);
        if (size > name.size || memcmp(text, name.data, size) != 0)
            return false;
        name = (struct tfs_slice){name.data + size, name.size - size};
    }
    return name.size == 0;
}

bool tfs_prints_as(struct tfs_type type, union tfs_value value, struct tfs_slice text)
{
    if (type.kind == TFS_TEXT)
        return tfs_slice_equal(value.bytes, text);
    if (type.kind == TFS_BINARY)
        return binary_prints_as(value.bytes, text);
    char printed[TFS_MAX_PRINTED_BYTES + TFS_PRINT_SPILL_BYTES];
    char *end = tfs_print_value(printed, type, value);
    return tfs_slice_equal((struct tfs_slice){printed, (size_t)(end - printed)}, text);
}

/* 2026-03-01 becomes 01/03/2026 or 03/01/2026. */
static void reorder_date(char *text, enum tfs_date_order order)
{
    char iso[TFS_DATE_BYTES];
    memcpy(iso, text, sizeof iso);
    memcpy(text, iso + (order == TFS_DATES_DMY ? 8 : 5), 2);
    memcpy(text + 3, iso + (order == TFS_DATES_DMY ? 5 : 8), 2);
    memcpy(text + 6, iso, 4);
    text[2] = text[5] = '/';
}

char *tfs_print_field(char *out, const struct tfs_style *style, struct tfs_type type,
                      union tfs_value value)
{
    bool has_marker = style->null_text.size > 0;
    if (tfs_type_storage(type) == TFS_STORE_BYTES) {
        bool like_null = has_marker && tfs_prints_as(type, value, style->null_text);
        return print(out, style,
                     (struct field){value.bytes, type.kind == TFS_BINARY, like_null,
                                    runs_as_formula(style, value.bytes)});
    }
    char printed[TFS_MAX_PRINTED_BYTES + TFS_PRINT_SPILL_BYTES];
    struct tfs_slice text = {printed, (size_t)(tfs_print_value(printed, type, value) - printed)};
    bool number = tfs_type_is_number(type);
    char *point = number && style->decimal_comma ? memchr(printed, '.', text.size) : NULL;
    if (point != NULL)
        *point = ',';
    if (!number && type.kind != TFS_BOOLEAN && style->dates != 0)
        reorder_date(printed, style->dates);
    if (style->syntax == TFS_SYNTAX_JSONL && !tfs_json_quotes(type, value.real))
        return mempcpy(out, printed, text.size);
    return print(out, style,
                 (struct field){text, .disguised = tfs_slice_equal(text, style->null_text)});
}

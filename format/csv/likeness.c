#include "format/csv/likeness.h"

#include "column/text/quoting.h"
#include "format/csv/quotes.h"

#include <ctype.h>
#include <strings.h>

static struct tfs_slice trimmed_field(const struct tfs_csv_scanner *scanner,
                                      const struct tfs_csv_span *span, size_t field)
{
    struct tfs_slice text = tfs_csv_span_field(scanner, span, field);
    if (field == 0 && tfs_starts_with_bom(text))
        text = (struct tfs_slice){text.data + TFS_BOM_BYTES, text.size - TFS_BOM_BYTES};
    return tfs_text_trim(text);
}

static bool is_wholly_quoted(const struct tfs_csv_layout *layout)
{
    struct tfs_slice text = layout->header;
    size_t seams = 0;
    for (size_t i = 1; i + 1 < text.size; i++)
        seams += memcmp(text.data + i - 1, (char[]){'"', layout->dialect.delimiter, '"'}, 3) == 0;
    return layout->dialect.syntax == TFS_SYNTAX_CSV && seams > 0 &&
           seams + 1 == layout->field_count && tfs_csv_within_quotes(text).size < text.size;
}

/* The header of a wide table's next file may name any columns. */
static bool is_like_wide_header(const struct tfs_csv_layout *layout,
                                const struct tfs_csv_scanner *scanner,
                                const struct tfs_csv_span *span)
{
    bool csv = layout->dialect.syntax == TFS_SYNTAX_CSV;
    bool has_row = false;
    for (size_t i = 0; i < span->field_count; i++) {
        struct tfs_slice name = trimmed_field(scanner, span, i);
        name = csv ? tfs_csv_within_quotes(name) : name;
        bool is_row = tfs_text_is_word(name, "row");
        if (!is_row && !tfs_text_is_word(name, "timestamp") && !tfs_text_is_word(name, "column") &&
            !tfs_text_is_word(name, "value") && memchr(name.data, ':', name.size) == NULL)
            return false;
        has_row |= is_row;
    }
    if (!has_row || span->text.data[0] != (csv ? '"' : '\\'))
        return has_row;
    return span->text.data[span->text.size - 1] == '"' && is_wholly_quoted(layout);
}

enum tfs_likeness tfs_csv_like_header(const struct tfs_csv_layout *layout,
                                      const struct tfs_csv_scanner *scanner,
                                      const struct tfs_csv_span *span)
{
    bool seen[TFS_MAX_COLUMNS + 1] = {0};
    bool same = span->field_count == layout->field_count;
    size_t named = 0;
    for (size_t i = 0; i < span->field_count && !layout->never_header; i++) {
        struct tfs_slice name = tfs_csv_within_quotes(trimmed_field(scanner, span, i));
        int32_t target = name.size == 0 ? TFS_CSV_EMPTY : tfs_layout_target(layout, name);
        if (target == TFS_CSV_IGNORED || (target >= 0 && seen[target]))
            return layout->whole_rows && is_like_wide_header(layout, scanner, span)
                       ? TFS_OTHER_HEADER
                       : TFS_NO_HEADER;
        if (target >= 0)
            seen[target] = true;
        named += target != TFS_CSV_EMPTY;
        same = same && target == layout->targets[i];
    }
    if (2 * named <= span->field_count)
        return TFS_NO_HEADER;
    return same ? TFS_SAME_HEADER : TFS_OTHER_HEADER;
}

/* A position in the schema, or -1. */
static int32_t find_in_ascii(const struct tfs_schema *schema, struct tfs_slice text)
{
    for (size_t i = 0; i < schema->visible_count && text.size > 0; i++) {
        const char *name = schema->columns[i].name;
        if ((name[0] | ' ') == (text.data[0] | ' ') && tfs_text_is_word(text, name))
            return (int32_t)i;
    }
    return -1;
}

bool tfs_csv_like_bare_header(const struct tfs_csv_layout *layout,
                              const struct tfs_csv_scanner *scanner,
                              const struct tfs_csv_span *span)
{
    if (layout->whole_rows && is_like_wide_header(layout, scanner, span))
        return true;
    size_t quoted = 0;
    for (size_t i = 0; i < span->field_count; i++) {
        struct tfs_slice name = trimmed_field(scanner, span, i);
        struct tfs_slice bare = tfs_csv_within_quotes(name);
        if (layout->targets[i] == TFS_CSV_EMPTY && name.size == 0)
            continue;
        if (find_in_ascii(layout->schema, bare) < 0)
            return false;
        quoted += bare.size < name.size;
    }
    /* A program that quotes every field of its first header does so in the next one too. */
    if (quoted > 0 && (quoted < span->field_count || span->text.data[span->text.size - 1] != '"' ||
                       !is_wholly_quoted(layout)))
        return false;
    return tfs_csv_like_header(layout, scanner, span) != TFS_NO_HEADER;
}

bool tfs_csv_like_totals(const struct tfs_csv_scanner *scanner, const struct tfs_csv_span *span)
{
    static const char *const words[] = {"total", "totals", "subtotal", "grand total",
                                        "sum",   "summe",  "gesamt"};
    struct tfs_slice first = {0};
    for (size_t i = 0; i < span->field_count && first.size == 0; i++)
        first = tfs_csv_within_quotes(trimmed_field(scanner, span, i));
    for (size_t i = 0; i < TFS_COUNT(words); i++) {
        size_t size = strlen(words[i]);
        if (first.size >= size && strncasecmp(first.data, words[i], size) == 0 &&
            (first.size == size || !isalnum((uint8_t)first.data[size])))
            return true;
    }
    return false;
}

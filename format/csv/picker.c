#include "format/csv/picker.h"

#include "column/text/quoting.h"
#include "format/csv/likeness.h"

#include <inttypes.h>
#include <stdlib.h>

#define SKIP_BAD_HINT "with/skip-bad skips such lines"
#define SKIP_HINT "with/skip.N skips N lines above a header"

struct tfs_csv_picker tfs_csv_picker(const struct tfs_csv_layout *layout,
                                     const struct tfs_csv_piece *piece, struct tfs_skips *skips)
{
    bool only_text = true;
    for (size_t i = 0; only_text && i < layout->field_count; i++) {
        int32_t target = layout->targets[i];
        only_text = target < 0
                        ? target != TFS_CSV_OPERATION
                        : tfs_type_storage(layout->schema->columns[target].type) == TFS_STORE_BYTES;
    }
    return (struct tfs_csv_picker){.layout = layout,
                                   .skips = skips,
                                   .only_text = only_text,
                                   .scanner = tfs_csv_scanner(layout->dialect, piece)};
}

void tfs_csv_picker_destroy(struct tfs_csv_picker *picker)
{
    tfs_csv_tokens_destroy(&picker->scanner.tokens);
    free(picker->rows.items);
    free(picker->lines.items);
}

struct tfs_csv_block tfs_csv_picked(const struct tfs_csv_picker *picker, size_t first,
                                    struct tfs_batch *batch)
{
    return (struct tfs_csv_block){picker->scanner.piece->text.data,
                                  picker->scanner.tokens.fields.items,
                                  picker->rows.items + first,
                                  picker->rows.count - first,
                                  batch,
                                  &picker->layout->dialect};
}

static struct tfs_csv_span span_of(const struct tfs_csv_picker *picker, size_t index)
{
    struct tfs_csv_row row = picker->rows.items[index];
    size_t count = picker->layout->field_count;
    uint32_t end = picker->scanner.tokens.fields.items[row.first_field + count - 1];
    return (struct tfs_csv_span){{picker->scanner.piece->text.data + row.start, end - row.start},
                                 row,
                                 count,
                                 picker->lines.items[index]};
}

bool tfs_csv_is_totals(const struct tfs_csv_picker *picker, size_t row)
{
    struct tfs_csv_span span = span_of(picker, row);
    return tfs_csv_like_totals(&picker->scanner, &span);
}

static int refuse_header(const struct tfs_csv_layout *layout, const struct tfs_csv_span *span,
                         struct tfs_error *error)
{
    bool first = layout->header.size == 0;
    if (first && layout->dialect.syntax == TFS_SYNTAX_TSV && span->text.data[0] == '"') {
        tfs_error_set(error, EINVAL, "line %" PRIu64 ": %s looks like CSV, since it has quotes",
                      span->line, tfs_text_excerpt(span->text).text);
        tfs_error_hint(error, "write it to a name that ends in .csv, where tabs will do too");
        return EINVAL;
    }
    tfs_error_set(error, EINVAL, "line %" PRIu64 ": %s is a header, but %s", span->line,
                  tfs_text_excerpt(span->text).text,
                  first ? "other lines come before it" : "it differs from the first");
    if (first)
        tfs_error_hint(error, "with/skip.%" PRIu64 " skips them", span->line - 1);
    else
        tfs_error_hint(error, "write each file by itself");
    if (layout->dialect.syntax == TFS_SYNTAX_CSV)
        tfs_error_hint(error, "if it is a row, quote its first field%s",
                       first ? " and put a header first" : "");
    return EINVAL;
}

/* A stray quote takes the lines down to the next one with it, and those may be good. */
static int skip(struct tfs_csv_picker *picker, const struct tfs_csv_span *span,
                struct tfs_error *error)
{
    struct tfs_slice text = span->text;
    uint64_t last = span->line;
    for (size_t i = 0; i < text.size; i++)
        last +=
            text.data[i] == '\r' || (text.data[i] == '\n' && (i == 0 || text.data[i - 1] != '\r'));
    if (last > span->line) {
        struct tfs_error cause = *error;
        tfs_error_set(error, cause.code, "%.*s; its quotes run on to line %" PRIu64,
                      (int)(tfs_error_hints(&cause) - cause.message), cause.message, last);
    }
    return tfs_skips_take(picker->skips, span->line, error);
}

/* Takes the recorded refusal of a record. `stray` says that it may be no row at all. */
static int reject(struct tfs_csv_picker *picker, const struct tfs_csv_span *span, bool stray,
                  struct tfs_error *error)
{
    const struct tfs_csv_layout *layout = picker->layout;
    enum tfs_likeness likeness = tfs_csv_like_header(layout, &picker->scanner, span);
    if (likeness == TFS_OTHER_HEADER || (likeness == TFS_SAME_HEADER && picker->skips == NULL))
        return refuse_header(layout, span, error);
    if (picker->skips != NULL)
        return skip(picker, span, error);
    if (stray && error->code != EFBIG && span->line <= TFS_CSV_TOP_LINES &&
        (layout->header.size == 0 || layout->field_count == 1))
        tfs_error_hint(error, SKIP_HINT);
    if (stray)
        tfs_error_hint(error, SKIP_BAD_HINT);
    return tfs_error_code(error);
}

int tfs_csv_reject(struct tfs_csv_picker *picker, size_t row, size_t field, struct tfs_error *error)
{
    struct tfs_csv_span span = span_of(picker, row);
    bool stray = field == 0 || tfs_csv_like_totals(&picker->scanner, &span);
    for (size_t i = 0; i < span.field_count; i++)
        stray |= tfs_csv_span_field(&picker->scanner, &span, i).size == 0;
    tfs_layout_locate(picker->layout, span.line, picker->layout->targets[field], field, error);
    return reject(picker, &span, stray, error);
}

static bool ends_with_header(const struct tfs_csv_layout *layout, struct tfs_slice text)
{
    size_t size = layout->header.size;
    return size > 0 && text.size > size &&
           memcmp(text.data + text.size - size, layout->header.data, size) == 0;
}

/* With one field, only a byte order mark tells it from a value that ends as the header does. */
static bool is_glued_by_mark(const struct tfs_csv_layout *layout, struct tfs_slice text)
{
    size_t size = layout->header.size + TFS_BOM_BYTES;
    return text.size > size && ends_with_header(layout, text) &&
           tfs_starts_with_bom((struct tfs_slice){text.data + text.size - size, size});
}

static void describe_shape(const struct tfs_csv_layout *layout, const struct tfs_csv_span *span,
                           struct tfs_error *error)
{
    static const char *const others[][2] = {{";", "semicolon"}, {"\t", "tab"}, {"|", "pipe"}};
    if (ends_with_header(layout, span->text)) {
        tfs_error_set(error, EINVAL,
                      "line %" PRIu64 ": %s ends with the header; the file before it needs a "
                      "final line end",
                      span->line, tfs_text_excerpt(span->text).text);
        return;
    }
    tfs_error_set(error, EINVAL, "line %" PRIu64 ": %s has %zu field%s, but %s %zu", span->line,
                  tfs_text_excerpt(span->text).text, span->field_count,
                  span->field_count == 1 ? "" : "s",
                  layout->header.size > 0 ? "the header has" : "with no header it needs",
                  layout->field_count);
    for (size_t i = 0; i < TFS_COUNT(others) && layout->dialect.delimiter == ','; i++) {
        if (span->field_count < layout->field_count &&
            memchr(span->text.data, others[i][0][0], span->text.size) != NULL)
            tfs_error_hint(error, "with/delimiter.%s splits it otherwise", others[i][1]);
    }
}

static inline bool is_passed_over(const struct tfs_csv_picker *picker,
                                  const struct tfs_csv_span *span)
{
    const struct tfs_csv_layout *layout = picker->layout;
    struct tfs_slice text = span->text;
    if (text.size + 1 == span->field_count)
        return layout->dialect.syntax == TFS_SYNTAX_CSV || !picker->only_text ||
               span->field_count != layout->field_count;
    if (span->field_count == 1 && layout->field_count > 1 && tfs_text_trim(text).size == 0)
        return true;
    if (text.size == layout->header.size + TFS_BOM_BYTES && tfs_starts_with_bom(text))
        text = (struct tfs_slice){text.data + TFS_BOM_BYTES, layout->header.size};
    return tfs_slice_equal(text, layout->header);
}

/* A value that begins with a byte order mark is written in quotes. */
static inline bool begins_another_file(const struct tfs_csv_layout *layout, struct tfs_slice text)
{
    return tfs_starts_with_bom(text) && layout->dialect.syntax == TFS_SYNTAX_CSV;
}

/* Under another header, the lines that follow would be misread too, so that is never skipped. */
static int refuse_another_file(struct tfs_csv_picker *picker, const struct tfs_csv_span *span,
                               struct tfs_error *error)
{
    const struct tfs_csv_layout *layout = picker->layout;
    bool has_header = layout->header.size > 0;
    tfs_error_set(error, EINVAL,
                  "line %" PRIu64 ": %s has a byte order mark, so another file begins there%s",
                  span->line, tfs_text_excerpt(span->text).text,
                  has_header ? ", and not with the same header" : "");
    tfs_error_hint(error, "write each file by itself; if the mark is data, quote its field");
    bool harmless =
        !has_header || tfs_csv_like_header(layout, &picker->scanner, span) == TFS_SAME_HEADER;
    return tfs_skips_take(harmless ? picker->skips : NULL, span->line, error);
}

/* Text columns would take a header for a row, and no value would object. */
static bool is_hidden_header(const struct tfs_csv_picker *picker, const struct tfs_csv_span *span)
{
    const struct tfs_csv_layout *layout = picker->layout;
    if (layout->header.size == 0 && span->line <= TFS_CSV_TOP_LINES &&
        span->field_count >= layout->schema->visible_count)
        return tfs_csv_like_header(layout, &picker->scanner, span) != TFS_NO_HEADER;
    return tfs_csv_like_bare_header(layout, &picker->scanner, span);
}

/* For the records that the loop below cannot take at a glance. */
__attribute__((noinline)) static int examine(struct tfs_csv_picker *picker,
                                             const struct tfs_csv_span *span, bool *is_row,
                                             struct tfs_error *error)
{
    const struct tfs_csv_layout *layout = picker->layout;
    *is_row = false;
    if (span->field_count > TFS_CSV_MAX_FIELDS)
        return tfs_csv_refuse_field_count(span->line, error);
    if (!tfs_csv_span_is_text(&picker->scanner, span)) {
        size_t field = tfs_csv_refuse_encoding(&picker->scanner, span, error);
        int32_t target = field < layout->field_count ? layout->targets[field] : TFS_CSV_IGNORED;
        tfs_layout_locate(layout, span->line, target, field, error);
        return reject(picker, span, false, error);
    }
    if (is_passed_over(picker, span))
        return 0;
    if (begins_another_file(layout, span->text))
        return refuse_another_file(picker, span, error);
    if (span->field_count != layout->field_count || is_glued_by_mark(layout, span->text)) {
        describe_shape(layout, span, error);
        return reject(picker, span, true, error);
    }
    if (span->line == layout->stray_line) {
        tfs_error_set(error, EINVAL, "line %" PRIu64 ": %s is not like the rows", span->line,
                      tfs_text_excerpt(span->text).text);
        return reject(picker, span, true, error);
    }
    if (picker->only_text && is_hidden_header(picker, span)) {
        bool same = tfs_csv_like_header(layout, &picker->scanner, span) == TFS_SAME_HEADER;
        refuse_header(layout, span, error);
        return tfs_skips_take(same ? picker->skips : NULL, span->line, error);
    }
    *is_row = true;
    return 0;
}

int tfs_csv_pick(struct tfs_csv_picker *picker, struct tfs_error *error)
{
    const struct tfs_csv_layout *layout = picker->layout;
    struct tfs_csv_scanner *scanner = &picker->scanner;
    picker->rows.count = 0;
    TFS_TRY(tfs_csv_scan_block(scanner, error));
    TFS_TRY(TFS_RESERVE(&picker->rows, scanner->tokens.records.count, error));
    TFS_TRY(TFS_RESERVE(&picker->lines, scanner->tokens.records.count, error));
    for (size_t i = 0; i < scanner->tokens.records.count; i++) {
        struct tfs_csv_span span = tfs_csv_next_span(scanner, i);
        if (__builtin_expect(
                picker->only_text || span.field_count != layout->field_count ||
                    !tfs_csv_span_is_text(scanner, &span) || is_passed_over(picker, &span) ||
                    begins_another_file(layout, span.text) || span.line == layout->stray_line,
                false)) {
            /* A copy, so that the others' spans can stay in registers. */
            struct tfs_csv_span odd = span;
            bool is_row;
            TFS_TRY(examine(picker, &odd, &is_row, error));
            if (!is_row)
                continue;
        }
        picker->lines.items[picker->rows.count] = span.line;
        picker->rows.items[picker->rows.count++] = span.row;
    }
    return 0;
}

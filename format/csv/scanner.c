#include "format/csv/scanner.h"

#include "format/csv/quotes.h"

#include <assert.h>
#include <inttypes.h>

#define WINDOW_BYTES (16 * TFS_KIB)
enum {
    LEAST_BLOCK_RECORDS = 16, /* so that a column's loop is worth starting, however wide the rows */
    SHOWN_BEFORE_BYTES = 40
};

struct tfs_csv_scanner tfs_csv_scanner(struct tfs_csv_dialect dialect,
                                       const struct tfs_csv_piece *piece)
{
    return (struct tfs_csv_scanner){.piece = piece,
                                    .tokenizer = tfs_csv_tokenizer(dialect),
                                    .tokens.with_fields = true,
                                    .line = piece->first_line};
}

int tfs_csv_refuse_field_count(uint64_t line, struct tfs_error *error)
{
    return tfs_fail(error, EINVAL, "line %" PRIu64 ": it has more than the limit of %d fields",
                    line, TFS_CSV_MAX_FIELDS);
}

static size_t unfinished_fields(const struct tfs_csv_tokens *tokens)
{
    size_t count = tokens->records.count;
    return tokens->fields.count - (count == 0 ? 0 : tokens->records.items[count - 1].fields);
}

static struct tfs_csv_record_end last_record(const struct tfs_csv_scanner *scanner)
{
    return scanner->tokens.records.items[scanner->tokens.records.count - 1];
}

/* Of the block, from the next record on. */
static void validate(struct tfs_csv_scanner *scanner, bool unusual)
{
    size_t end = TFS_MAX(last_record(scanner).offset, scanner->at);
    struct tfs_slice rest = {scanner->piece->text.data + scanner->at, end - scanner->at};
    scanner->valid = scanner->at + (unusual ? tfs_text_valid_bytes(rest) : rest.size);
}

/* The start of the record that follows is scanned again next time. */
int tfs_csv_scan_block(struct tfs_csv_scanner *scanner, struct tfs_error *error)
{
    struct tfs_slice text = tfs_buffer_slice(&scanner->piece->text);
    struct tfs_csv_tokens *tokens = &scanner->tokens;
    tokens->fields.count = tokens->records.count = 0;
    size_t to = scanner->at;
    while (to < text.size && tokens->records.count < LEAST_BLOCK_RECORDS &&
           unfinished_fields(tokens) <= TFS_CSV_MAX_FIELDS) {
        size_t from = to;
        to = TFS_MIN(from + WINDOW_BYTES, text.size);
        TFS_TRY(tfs_csv_tokenize(&scanner->tokenizer, text.data, from, to, tokens, error));
    }
    if (tokens->records.count == 0)
        return tfs_csv_refuse_field_count(scanner->line, error);

    validate(scanner, scanner->tokenizer.unusual);
    scanner->tokenizer.unusual = false;
    tfs_csv_rewind(&scanner->tokenizer, text.data, last_record(scanner));
    scanner->tokenizer.after_cr = false; /* tfs_csv_next_span passes the whole of a CRLF */
    return 0;
}

size_t tfs_csv_refuse_encoding(struct tfs_csv_scanner *scanner, const struct tfs_csv_span *span,
                               struct tfs_error *error)
{
    size_t field = 0;
    while (scanner->tokens.fields.items[span->row.first_field + field] < scanner->valid)
        field++;
    struct tfs_slice shown = tfs_csv_span_field(scanner, span, field);
    const char *fault = scanner->piece->text.data + scanner->valid;
    while (fault - shown.data > SHOWN_BEFORE_BYTES ||
           (shown.data < fault && (shown.data[0] & 0xc0) == 0x80))
        shown = (struct tfs_slice){shown.data + 1, shown.size - 1};
    tfs_error_set(error, EINVAL, "%s is not text in UTF-8", tfs_text_excerpt(shown).text);
    tfs_error_hint(error, TFS_ENCODING_HINT);
    validate(scanner, true);
    return field;
}

static int split(struct tfs_csv_scanner *scanner, struct tfs_arena *arena,
                 struct tfs_csv_record *out, struct tfs_error *error)
{
    TFS_TRY(tfs_csv_scan_block(scanner, error));
    struct tfs_csv_span span = tfs_csv_next_span(scanner, 0);
    if (span.field_count > TFS_CSV_MAX_FIELDS)
        return tfs_csv_refuse_field_count(span.line, error);
    if (!tfs_csv_span_is_text(scanner, &span)) {
        size_t field = tfs_csv_refuse_encoding(scanner, &span, error);
        return tfs_context(error, "line %" PRIu64 ", field %zu", span.line, field + 1);
    }
    if (span.text.size + 1 == span.field_count)
        return 0;

    *out = (struct tfs_csv_record){
        span.text, TFS_ARENA_NEW(arena, struct tfs_slice, span.field_count), span.field_count};
    char *copies = tfs_arena_bytes(arena, span.text.size);
    if (out->fields == NULL || copies == NULL || !tfs_arena_keep(arena, &out->line))
        return tfs_no_memory(error);
    for (size_t i = 0; i < span.field_count; i++) {
        struct tfs_slice field = tfs_csv_span_field(scanner, &span, i);
        if (tfs_csv_unquote(&scanner->tokenizer.dialect, &field, copies, error) != 0)
            return tfs_context(error, "line %" PRIu64 ", field %zu", span.line, i + 1);
        out->fields[i] = (struct tfs_slice){memmove(copies, field.data, field.size), field.size};
        copies += field.size;
    }
    return 0;
}

int tfs_csv_split(struct tfs_csv_dialect dialect, const struct tfs_csv_piece *piece,
                  struct tfs_arena *arena, struct tfs_csv_record *out, struct tfs_error *error)
{
    assert(piece->records == 1);
    struct tfs_csv_scanner scanner = tfs_csv_scanner(dialect, piece);
    *out = (struct tfs_csv_record){0};
    int code = split(&scanner, arena, out, error);
    tfs_csv_tokens_destroy(&scanner.tokens);
    return code;
}

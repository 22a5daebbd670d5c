/* A piece is read in blocks that stay in cache: tokenize, pick out the rows, read each column. A
 * bad record shortens its block, and later steps go on with the rows before it, so the refusal that
 * remains is for the earliest. */
#include "format/csv/reader.h"

#include "column/text.h"
#include "column/text/quoting.h"
#include "format/csv/fields.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#define WINDOW_BYTES (16 * TFS_KIB)
enum {
    LEAST_BLOCK_RECORDS = 16, /* so that a column's loop is worth starting, however wide the rows */
    LATE_HEADER_LINES = 32    /* how far down a header is looked for, below what seemed a row */
};

/* Walks through the records of a piece. */
struct scanner {
    const struct tfs_csv_piece *piece;
    struct tfs_csv_tokenizer tokenizer;
    struct tfs_csv_tokens tokens;
    size_t at;     /* where the next record starts */
    uint64_t line; /* and on which line */
    size_t valid;  /* the tokenized text is UTF-8 up to here */
};

struct record {
    struct tfs_slice text;
    struct tfs_csv_row row;
    size_t field_count;
    uint64_t line;
};

struct reader {
    const struct tfs_csv_layout *layout;
    struct scanner scanner;
    TFS_LIST(struct tfs_csv_row) rows;
    struct tfs_batch *batch;
};

static struct scanner scanner_of(struct tfs_csv_dialect dialect, const struct tfs_csv_piece *piece)
{
    return (struct scanner){.piece = piece,
                            .tokenizer = tfs_csv_tokenizer(dialect),
                            .tokens.with_fields = true,
                            .line = piece->first_line};
}

static int refuse_field_count(uint64_t line, struct tfs_error *error)
{
    return tfs_fail(error, EINVAL, "line %" PRIu64 ": it has more than the limit of %d fields",
                    line, TFS_CSV_MAX_FIELDS);
}

static size_t unfinished_fields(const struct tfs_csv_tokens *tokens)
{
    size_t count = tokens->records.count;
    return tokens->fields.count - (count == 0 ? 0 : tokens->records.items[count - 1].fields);
}

/* Tokenizes one record or more. The start of the one that follows is scanned again next time. */
static int scan_block(struct scanner *scanner, struct tfs_error *error)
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
        return refuse_field_count(scanner->line, error);

    struct tfs_csv_record_end last = tokens->records.items[tokens->records.count - 1];
    struct tfs_slice whole = {text.data + scanner->at, last.offset - scanner->at};
    scanner->valid =
        scanner->at + (scanner->tokenizer.unusual ? tfs_text_valid_bytes(whole) : whole.size);
    scanner->tokenizer.unusual = false;
    tfs_csv_rewind(&scanner->tokenizer, text.data, last);
    scanner->tokenizer.after_cr = false; /* next_record passes the whole of a CRLF */
    return 0;
}

/* Call it for each of the block's records in turn. */
static inline struct record next_record(struct scanner *scanner, size_t index)
{
    const struct tfs_buffer *text = &scanner->piece->text;
    const struct tfs_csv_record_end *end = &scanner->tokens.records.items[index];
    uint32_t first_field = index == 0 ? 0 : end[-1].fields;
    struct record record = {{text->data + scanner->at, end->offset - scanner->at},
                            {(uint32_t)scanner->at, first_field},
                            end->fields - first_field,
                            scanner->line};
    scanner->at = end->offset + 1;
    scanner->at += text->data[end->offset] == '\r' && scanner->at < text->size &&
                   text->data[scanner->at] == '\n';
    scanner->line = scanner->piece->first_line + end->lines;
    return record;
}

static bool has_only_delimiters(const struct record *record)
{
    return record->text.size + 1 == record->field_count;
}

static inline bool is_text(const struct scanner *scanner, const struct record *record)
{
    return record->row.start + record->text.size <= scanner->valid;
}

static struct tfs_csv_block block_of(const struct scanner *scanner, const struct tfs_csv_row *rows,
                                     size_t count, struct tfs_batch *batch)
{
    return (struct tfs_csv_block){scanner->piece->text.data, scanner->tokens.fields.items, rows,
                                  count, batch};
}

/* Puts the place of a field before a recorded failure. `layout` may be NULL. */
static int locate(const struct tfs_csv_layout *layout, uint64_t line, size_t field,
                  struct tfs_error *error)
{
    int32_t target =
        layout != NULL && field < layout->field_count ? layout->targets[field] : TFS_CSV_IGNORED;
    if (target == TFS_CSV_IGNORED)
        return tfs_context(error, "line %" PRIu64 ", field %zu", line, field + 1);
    return tfs_context(error, "line %" PRIu64 ", column %s", line,
                       target == TFS_CSV_OPERATION ? TFS_CSV_OPERATION_NAME
                                                   : layout->schema->columns[target].name);
}

static int refuse_encoding(const struct scanner *scanner, const struct tfs_csv_layout *layout,
                           const struct record *record, struct tfs_error *error)
{
    struct tfs_csv_block block = block_of(scanner, &record->row, 1, NULL);
    size_t field = 0;
    while (block.field_ends[record->row.first_field + field] < scanner->valid)
        field++;
    tfs_error_set(error, EINVAL, "%s is not text in UTF-8",
                  tfs_text_excerpt(tfs_csv_field(&block, 0, field)).text);
    return locate(layout, record->line, field, error);
}

static int refuse_shape(const struct tfs_csv_layout *layout, const struct record *record,
                        struct tfs_error *error)
{
    return tfs_fail(error, EINVAL, "line %" PRIu64 ": %s has %zu field%s, but %s %zu", record->line,
                    tfs_text_excerpt(record->text).text, record->field_count,
                    record->field_count == 1 ? "" : "s",
                    layout->header.size > 0 ? "the header has" : "with no header it needs",
                    layout->field_count);
}

static inline bool is_skipped(const struct tfs_csv_layout *layout, const struct record *record)
{
    struct tfs_slice text = record->text;
    if (has_only_delimiters(record))
        return true;
    if (record->field_count == 1 && layout->field_count > 1 && tfs_text_trim(text).size == 0)
        return true;
    if (text.size == layout->header.size + TFS_BOM_BYTES && tfs_starts_with_bom(text))
        text = (struct tfs_slice){text.data + TFS_BOM_BYTES, layout->header.size};
    return tfs_slice_equal(text, layout->header);
}

/* Text columns would take a title and the header below it for rows, and no value would object. */
static bool is_late_header(const struct reader *reader, const struct record *record)
{
    const struct tfs_schema *schema = reader->layout->schema;
    if (reader->layout->header.size > 0 || record->field_count != schema->visible_count)
        return false;
    struct tfs_csv_block block = block_of(&reader->scanner, &record->row, 1, NULL);
    bool named[TFS_MAX_COLUMNS + 1] = {0};
    for (size_t i = 0; i < record->field_count; i++) {
        struct tfs_slice name = tfs_text_trim(tfs_csv_field(&block, 0, i));
        if (name.size >= 2 && name.data[0] == '"' && name.data[name.size - 1] == '"')
            name = (struct tfs_slice){name.data + 1, name.size - 2};
        const struct tfs_column *column = tfs_schema_find(schema, name);
        if (column == NULL || named[column - schema->columns])
            return false;
        named[column - schema->columns] = true;
    }
    return true;
}

static int refuse_late_header(const struct record *record, struct tfs_error *error)
{
    return tfs_fail(error, EINVAL,
                    "line %" PRIu64 ": %s is a header, but other lines come before it; remove "
                    "them, or if it is a row, quote its fields and put a header first",
                    record->line, tfs_text_excerpt(record->text).text);
}

/* Lists the block's records that are rows, up to the first that is bad. */
static int pick_rows(struct reader *reader, struct tfs_error *error)
{
    struct scanner *scanner = &reader->scanner;
    struct tfs_batch *batch = reader->batch;
    reader->rows.count = 0;
    TFS_TRY(scan_block(scanner, error));
    TFS_TRY(TFS_RESERVE(&reader->rows, scanner->tokens.records.count, error));
    assert(scanner->tokens.records.count <= batch->capacity - batch->rows);
    for (size_t i = 0; i < scanner->tokens.records.count; i++) {
        struct record record = next_record(scanner, i);
        if (record.field_count > TFS_CSV_MAX_FIELDS)
            return refuse_field_count(record.line, error);
        if (!is_text(scanner, &record))
            return refuse_encoding(scanner, reader->layout, &record, error);
        if (is_skipped(reader->layout, &record))
            continue;
        if (record.field_count != reader->layout->field_count)
            return refuse_shape(reader->layout, &record, error);
        if (record.line <= LATE_HEADER_LINES && is_late_header(reader, &record))
            return refuse_late_header(&record, error);
        batch->lines[batch->rows + reader->rows.count] = record.line;
        reader->rows.items[reader->rows.count++] = record.row;
    }
    return 0;
}

static int read_field(const struct tfs_csv_layout *layout, struct tfs_csv_block *block,
                      size_t field, struct tfs_error *error)
{
    struct tfs_batch *batch = block->batch;
    int32_t target = layout->targets[field];
    int code;
    if (target == TFS_CSV_OPERATION) {
        code = tfs_csv_read_operations(block, field, error);
    } else if (target == TFS_CSV_IGNORED) {
        code = tfs_csv_read_ignored(block, field, error);
    } else {
        bool may_delete = layout->operation == 0 || layout->operation == TFS_DELETE;
        code = tfs_csv_read_values(block, field, &batch->vectors[target],
                                   may_delete && !layout->schema->columns[target].in_key, error);
    }
    if (code == 0 || code == ENOMEM)
        return code;
    return locate(layout, batch->lines[batch->rows + block->count], field, error);
}

static int read_block(struct reader *reader, struct tfs_error *error)
{
    const struct tfs_csv_layout *layout = reader->layout;
    struct tfs_batch *batch = reader->batch;
    int code = pick_rows(reader, error);
    struct tfs_csv_block block =
        block_of(&reader->scanner, reader->rows.items, reader->rows.count, batch);
    memset(batch->operations + batch->rows, layout->operation, block.count);

    /* The operation comes first, because it decides which fields are read. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t field = 0; field < layout->field_count && code != ENOMEM; field++) {
            if ((layout->targets[field] == TFS_CSV_OPERATION) != (pass == 0))
                continue;
            int result = read_field(layout, &block, field, error);
            code = result != 0 ? result : code;
        }
    }
    batch->rows += block.count;
    return code;
}

static void leave_out_the_rest(const struct tfs_csv_layout *layout, struct tfs_batch *batch)
{
    bool named[TFS_MAX_COLUMNS + 1] = {0};
    for (size_t field = 0; field < layout->field_count; field++) {
        if (layout->targets[field] >= 0)
            named[layout->targets[field]] = true;
    }
    struct tfs_datum absent = {.value.wide = 0, .state = TFS_ABSENT};
    for (size_t i = 0; i < batch->vector_count; i++) {
        if (!named[i])
            tfs_vector_fill(&batch->vectors[i], 0, batch->rows, absent);
    }
}

int tfs_csv_read(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                 struct tfs_batch **out, struct tfs_error *error)
{
    struct reader reader = {.layout = layout, .scanner = scanner_of(layout->dialect, piece)};
    *out = NULL;
    TFS_TRY(tfs_batch_create(layout->schema->columns, layout->schema->column_count, piece->records,
                             TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &reader.batch,
                             error));
    int code = 0;
    while (code == 0 && reader.scanner.at < piece->text.size)
        code = read_block(&reader, error);
    tfs_csv_tokens_destroy(&reader.scanner.tokens);
    free(reader.rows.items);
    if (code == ENOMEM) {
        tfs_batch_destroy(reader.batch);
        return code;
    }
    leave_out_the_rest(layout, reader.batch);
    *out = reader.batch;
    return code;
}

static int split(struct scanner *scanner, struct tfs_arena *arena, struct tfs_csv_record *out,
                 struct tfs_error *error)
{
    TFS_TRY(scan_block(scanner, error));
    struct record record = next_record(scanner, 0);
    if (record.field_count > TFS_CSV_MAX_FIELDS)
        return refuse_field_count(record.line, error);
    if (!is_text(scanner, &record))
        return refuse_encoding(scanner, NULL, &record, error);
    if (has_only_delimiters(&record))
        return 0;

    *out = (struct tfs_csv_record){record.text,
                                   TFS_ARENA_NEW(arena, struct tfs_slice, record.field_count),
                                   record.field_count};
    char *copies = tfs_arena_bytes(arena, record.text.size);
    if (out->fields == NULL || copies == NULL || !tfs_arena_keep(arena, &out->line))
        return tfs_no_memory(error);
    struct tfs_csv_block block = block_of(scanner, &record.row, 1, NULL);
    for (size_t i = 0; i < record.field_count; i++) {
        struct tfs_slice field = tfs_csv_field(&block, 0, i);
        if (tfs_csv_unquote(&field, copies, error) != 0)
            return locate(NULL, record.line, i, error);
        out->fields[i] = (struct tfs_slice){memmove(copies, field.data, field.size), field.size};
        copies += field.size;
    }
    return 0;
}

int tfs_csv_split(struct tfs_csv_dialect dialect, const struct tfs_csv_piece *piece,
                  struct tfs_arena *arena, struct tfs_csv_record *out, struct tfs_error *error)
{
    assert(piece->records == 1);
    struct scanner scanner = scanner_of(dialect, piece);
    *out = (struct tfs_csv_record){0};
    int code = split(&scanner, arena, out, error);
    tfs_csv_tokens_destroy(&scanner.tokens);
    return code;
}

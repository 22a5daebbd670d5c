/* CSV, TSV and JSON Lines. The rows must not depend on where writes are cut, or on whether vector
 * code reads them; and when they are printed, they must read back the same.
 *
 *     input  dialect:u8  first_column:u8  field_count:u8  write_bytes:u8  text
 */
#include "format/csv/reader.h"
#include "format/jsonl/reader.h"
#include "format/print/printer.h"
#include "support/fuzz.h"

#include <stdlib.h>

enum {
    MAX_FIELDS = 16
};

struct reading {
    const struct tfs_csv_layout *layout;
    struct tfs_buffer rows;
    bool partial; /* some row lacks a value or its key, so no table would hold it as it is */
    struct tfs_printer *printer; /* if not NULL, it fills `printed` */
    struct tfs_buffer printed;
};

static int read_piece(struct reading *reading, struct tfs_csv_cutter *cutter)
{
    struct tfs_error error;
    struct tfs_csv_piece piece = {0};
    struct tfs_batch *batch;
    MUST(tfs_csv_cutter_cut(cutter, &piece, &error));
    bool json = reading->layout->dialect.syntax == TFS_SYNTAX_JSONL;
    int code =
        (json ? tfs_jsonl_read : tfs_csv_read)(reading->layout, &piece, NULL, &batch, &error);
    tfs_buffer_destroy(&piece.text);
    fuzz_describe(&reading->rows, batch);
    for (size_t i = 0; i < batch->vector_count; i++)
        reading->partial |= memchr(batch->vectors[i].states, TFS_ABSENT, batch->rows) != NULL;
    reading->partial |= memchr(batch->vectors[0].states, TFS_NULL, batch->rows) != NULL;
    if (reading->printer != NULL) {
        uint64_t bytes;
        size_t before = reading->printed.size;
        MUST(tfs_measure_rows(reading->printer, batch, 0, batch->rows, &bytes, &error));
        MUST(tfs_print_rows(reading->printer, batch, 0, batch->rows, &reading->printed, &error));
        EXPECT(bytes == reading->printed.size - before);
    }
    tfs_batch_destroy(batch);
    return code;
}

/* False if it is refused. */
static bool read_all(struct reading *reading, struct tfs_slice text, size_t write_bytes)
{
    struct tfs_error error;
    struct tfs_csv_cutter cutter;
    struct tfs_csv_piece_limits limits = {write_bytes * 4, SIZE_MAX};
    tfs_csv_cutter_init(&cutter, reading->layout->dialect, 1);
    int code = 0;
    while (text.size > 0 && code == 0) {
        struct tfs_slice write = {text.data, TFS_MIN(write_bytes, text.size)};
        code = tfs_csv_cutter_take(&cutter, &write, limits, &error);
        text = (struct tfs_slice){write.data, text.size - (size_t)(write.data - text.data)};
        if (code == 0 && tfs_csv_cutter_is_full(&cutter, limits))
            code = read_piece(reading, &cutter);
    }
    if (code == 0)
        code = tfs_csv_cutter_finish(&cutter, &error);
    if (code == 0)
        code = read_piece(reading, &cutter);
    tfs_csv_cutter_destroy(&cutter);
    return code == 0;
}

static struct tfs_csv_dialect plain_dialect(enum tfs_syntax syntax)
{
    static const char delimiters[] = {',', '\t', TFS_JSONL_DELIMITER};
    return (struct tfs_csv_dialect){delimiters[syntax], .syntax = syntax};
}

static struct tfs_csv_dialect pick_dialect(unsigned choice)
{
    struct tfs_csv_dialect dialect = plain_dialect(choice % 3);
    dialect.spelling = (struct tfs_spelling){choice / 3 % 4, choice / 12 % 3};
    if (dialect.syntax == TFS_SYNTAX_CSV) {
        dialect.delimiter = ",;"[choice / 36 % 2];
        dialect.spaced = choice / 72 % 2 == 1;
    }
    return dialect;
}

static void expect_to_read_back(const struct reading *first, enum tfs_syntax syntax)
{
    struct tfs_csv_layout layout = *first->layout;
    layout.dialect = plain_dialect(syntax);
    struct reading again = {.layout = &layout};
    struct tfs_slice text = tfs_buffer_slice(&first->printed);
    EXPECT(read_all(&again, text, text.size));
    fuzz_expect_same(&first->rows, &again.rows);
    tfs_buffer_destroy(&again.rows);
}

/* The key `id`, and then `count - 1` columns of FUZZ_TABLE. */
static const struct tfs_schema *pick_schema(size_t first, size_t count)
{
    struct tfs_error error;
    const struct tfs_schema *table = fuzz_schema(FUZZ_TABLE), *schema;
    struct tfs_column columns[MAX_FIELDS] = {table->columns[0]};
    size_t others = table->column_count - 1;
    count = 1 + count % others;
    for (size_t i = 1; i < count; i++) {
        columns[i] = table->columns[1 + (first + i - 1) % others];
        columns[i].not_null = false;
    }
    MUST(tfs_schema_create(columns, count, (uint32_t[]){0}, 1, table->settings, &schema, &error));
    tfs_schema_release(table);
    return schema;
}

void fuzz(struct tfs_cursor *input)
{
    struct tfs_error error;
    unsigned choice = tfs_cursor_u8(input);
    size_t first = tfs_cursor_u8(input);
    const struct tfs_schema *schema = pick_schema(first, tfs_cursor_u8(input));
    size_t write_bytes = 1 + tfs_cursor_u8(input);
    struct tfs_slice text = tfs_cursor_bytes(input, input->left);

    int32_t targets[MAX_FIELDS];
    const char *names[MAX_FIELDS];
    for (size_t i = 0; i < schema->column_count; i++) {
        targets[i] = (int32_t)i;
        names[i] = schema->columns[i].name;
    }
    struct tfs_csv_layout layout = {pick_dialect(choice), schema,  TFS_UPSERT,
                                    schema->column_count, targets, .never_header = true};
    struct reading whole = {.layout = &layout}, cut = {.layout = &layout};
    struct tfs_style style = {.syntax = write_bytes % 3};
    MUST(tfs_printer_create(&style, names, schema->column_count, false, &whole.printer, &error));

    bool taken = read_all(&whole, text, text.size);
    setenv("TABLETFS_PORTABLE", "1", 1);
    EXPECT(read_all(&cut, text, write_bytes) == taken);
    unsetenv("TABLETFS_PORTABLE");
    if (taken)
        fuzz_expect_same(&whole.rows, &cut.rows);
    if (taken && !whole.partial)
        expect_to_read_back(&whole, style.syntax);

    tfs_printer_destroy(whole.printer);
    tfs_buffer_destroy(&whole.printed);
    tfs_buffer_destroy(&whole.rows);
    tfs_buffer_destroy(&cut.rows);
    tfs_schema_release(schema);
}

#include "format/wide/printer.h"

#include "format/print/escape.h"

#include <stdlib.h>

#define HELD_BYTES TFS_MIB
/* A line of CSV is held whole, as its fields need not come in the order of their cells. */
#define MAX_LINE_VALUE_BYTES (64 * TFS_MIB)
enum {
    HELD_LINES = 32
};

struct place {
    struct tfs_slice column;
    size_t field;
};

struct tfs_wide_printer {
    uint64_t limit;
    uint64_t lines;
    bool full;
    bool only_rows;
    struct tfs_buffer row; /* of the last line */
    /* The rest is for CSV and TSV. */
    struct tfs_printer *table;
    struct tfs_batch *held;
    size_t line_bytes;    /* of the values in its last line */
    struct place *places; /* by column */
    size_t count;
    struct tfs_arena arena;
};

static int compare_places(const void *a, const void *b)
{
    return tfs_slice_compare(((const struct place *)a)->column, ((const struct place *)b)->column);
}

static const char *spell(struct tfs_arena *arena, struct tfs_slice column)
{
    struct tfs_buffer text = {0};
    tfs_value_format(&text, (struct tfs_type){.kind = TFS_BINARY},
                     (union tfs_value){.bytes = column});
    const char *name = text.failed ? NULL : tfs_arena_string(arena, tfs_buffer_slice(&text));
    tfs_buffer_destroy(&text);
    return name;
}

static int lay_out(struct tfs_wide_printer *printer, const struct tfs_style *style,
                   const struct tfs_slice *columns, struct tfs_error *error)
{
    size_t count = printer->count;
    const char **names = TFS_ARENA_NEW(&printer->arena, const char *, count + 1);
    struct tfs_column *fields = TFS_ARENA_NEW(&printer->arena, struct tfs_column, count + 1);
    printer->places = TFS_ARENA_NEW(&printer->arena, struct place, count);
    if (names == NULL || fields == NULL || printer->places == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i <= count; i++) {
        fields[i] = (struct tfs_column){.id = (uint32_t)i + 1, .type.kind = TFS_BINARY};
        names[i] = i == 0 ? "row" : spell(&printer->arena, columns[i - 1]);
        if (names[i] == NULL)
            return tfs_no_memory(error);
        if (i > 0)
            printer->places[i - 1] = (struct place){columns[i - 1], i};
    }
    qsort(printer->places, count, sizeof *printer->places, compare_places);
    TFS_TRY(tfs_batch_create(fields, count + 1, HELD_LINES, 0, &printer->held, error));
    struct tfs_style of_rows = *style;
    of_rows.of_wide_rows = true;
    return tfs_printer_create(&of_rows, names, count + 1, false, &printer->table, error);
}

int tfs_wide_printer_create(const struct tfs_style *style, const struct tfs_slice *columns,
                            size_t count, uint64_t limit, struct tfs_buffer *out,
                            struct tfs_wide_printer **printer, struct tfs_error *error)
{
    bool json = style->syntax == TFS_SYNTAX_JSONL;
    if (json && style->encoding != NULL)
        return tfs_fail(error, EINVAL, "with/encoding does not apply: these lines are all ASCII");
    struct tfs_wide_printer *made = calloc(1, sizeof *made);
    if (made == NULL)
        return tfs_no_memory(error);
    made->limit = limit;
    made->count = columns != NULL ? count : 0;
    made->only_rows = columns != NULL && count == 0;
    int code = json ? 0 : lay_out(made, style, columns, error);
    if (code != 0) {
        tfs_wide_printer_destroy(made);
        return code;
    }
    if (!json)
        tfs_print_header(made->table, out);
    *printer = made;
    return 0;
}

void tfs_wide_printer_destroy(struct tfs_wide_printer *printer)
{
    if (printer == NULL)
        return;
    tfs_buffer_destroy(&printer->row);
    tfs_printer_destroy(printer->table);
    tfs_batch_destroy(printer->held);
    tfs_arena_destroy(&printer->arena);
    free(printer);
}

static void put_string(struct tfs_buffer *out, char before, struct tfs_slice bytes)
{
    size_t size = tfs_escaped_binary_bytes(TFS_SYNTAX_JSONL, bytes);
    char *start = tfs_buffer_reserve(out, size + 3);
    if (start == NULL)
        return;
    start[0] = before;
    start[1] = '"';
    char *end = size > 0 && size == bytes.size
                    ? mempcpy(start + 2, bytes.data, size)
                    : tfs_escape_binary(start + 2, TFS_SYNTAX_JSONL, bytes);
    *end++ = '"';
    out->size += (size_t)(end - start);
}

static int print_held(struct tfs_wide_printer *printer, struct tfs_buffer *out,
                      struct tfs_error *error)
{
    int code = tfs_print_rows(printer->table, printer->held, 0, printer->held->rows, out, error);
    tfs_batch_reset(printer->held);
    return code;
}

static int hold(struct tfs_wide_printer *printer, size_t field, struct tfs_slice bytes,
                struct tfs_error *error)
{
    struct tfs_batch *held = printer->held;
    if (!tfs_arena_keep(&held->arena, &bytes))
        return tfs_no_memory(error);
    tfs_vector_put(&held->vectors[field], held->rows - 1, (struct tfs_datum){.value.bytes = bytes});
    return 0;
}

static int begin_line(struct tfs_wide_printer *printer, struct tfs_slice row,
                      struct tfs_buffer *out, struct tfs_error *error)
{
    static const char opening[] = "{\"row\"";
    struct tfs_batch *held = printer->held;
    printer->row.size = 0;
    tfs_buffer_put(&printer->row, row.data, row.size);
    TFS_TRY(tfs_buffer_check(&printer->row, error));
    if (printer->lines++ > 0 && held == NULL)
        tfs_buffer_put(out, "}\n", 2);
    if (held == NULL) {
        tfs_buffer_put(out, opening, sizeof opening - 1);
        put_string(out, ':', row);
        return 0;
    }
    if (held->rows == held->capacity || held->arena.bytes > HELD_BYTES)
        TFS_TRY(print_held(printer, out, error));
    for (size_t i = 1; i < held->vector_count; i++)
        tfs_vector_put(&held->vectors[i], held->rows, (struct tfs_datum){.state = TFS_NULL});
    held->rows++;
    printer->line_bytes = 0;
    return hold(printer, 0, row, error);
}

static int add_cell(struct tfs_wide_printer *printer, struct tfs_slice column,
                    struct tfs_slice value, struct tfs_buffer *out, struct tfs_error *error)
{
    if (printer->only_rows)
        return 0;
    if (printer->held == NULL) {
        put_string(out, ',', column);
        put_string(out, ':', value);
        return 0;
    }
    const struct place *place = bsearch(&(struct place){.column = column}, printer->places,
                                        printer->count, sizeof *place, compare_places);
    if (place == NULL)
        return 0;
    printer->line_bytes += value.size;
    if (printer->line_bytes > MAX_LINE_VALUE_BYTES)
        return tfs_fail(error, EFBIG,
                        "row %s has more than the limit of %zu MiB for one line of CSV; choose "
                        "columns with select/, or read rows.jsonl or cells.csv",
                        tfs_text_excerpt(tfs_buffer_slice(&printer->row)).text,
                        MAX_LINE_VALUE_BYTES / TFS_MIB);
    return hold(printer, place->field, value, error);
}

int tfs_wide_print(struct tfs_wide_printer *printer, const struct tfs_batch *cells,
                   struct tfs_buffer *out, struct tfs_error *error)
{
    for (size_t i = 0; i < cells->rows; i++) {
        struct tfs_slice row = cells->vectors[0].bytes[i];
        if (printer->lines == 0 || !tfs_slice_equal(row, tfs_buffer_slice(&printer->row))) {
            printer->full = printer->lines == printer->limit;
            if (printer->full)
                break;
            TFS_TRY(begin_line(printer, row, out, error));
        }
        TFS_TRY(
            add_cell(printer, cells->vectors[1].bytes[i], cells->vectors[2].bytes[i], out, error));
    }
    return tfs_buffer_check(out, error);
}

int tfs_wide_print_end(struct tfs_wide_printer *printer, struct tfs_buffer *out,
                       struct tfs_error *error)
{
    if (printer->held != NULL)
        return print_held(printer, out, error);
    if (printer->lines > 0)
        tfs_buffer_put(out, "}\n", 2);
    return tfs_buffer_check(out, error);
}

bool tfs_wide_printer_is_full(const struct tfs_wide_printer *printer)
{
    return printer->full;
}

uint64_t tfs_wide_printer_lines(const struct tfs_wide_printer *printer)
{
    return printer->lines;
}

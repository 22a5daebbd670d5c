#include "format/print/printer.h"

#include "base/cpu.h"
#include "column/text/print.h"
#include "column/text/quoting.h"
#include "format/print/column.h"
#include "format/print/field.h"
#include "format/print/header.h"
#include "format/print/transcoder.h"

#include <assert.h>
#include <stdlib.h>

/* A run is printed column by column, so its rows should stay in the processor's cache. */
#define RUN_BYTES (256 * TFS_KIB)
enum {
    RUN_ROWS = 128
};

struct tfs_printer {
    struct tfs_style style;
    bool with_operations;
    bool with_avx2;
    struct tfs_header header;
    size_t keys_bytes; /* in one line of JSON */
    struct tfs_transcoder *transcoder;
    struct tfs_buffer beginning;
    struct tfs_buffer scratch;
    struct tfs_buffer utf8;     /* on its way to the transcoder */
    struct tfs_buffer measured; /* printed only to be counted */
};

const struct tfs_style tfs_rfc_4180 = {.syntax = TFS_SYNTAX_CSV};

static int prepare(struct tfs_printer *printer, struct tfs_error *error)
{
    const struct tfs_style *style = &printer->style;
    const struct tfs_header *header = &printer->header;
    printer->keys_bytes = header->operation_key.size;
    for (size_t i = 0; header->keys != NULL && i < header->count; i++)
        printer->keys_bytes += header->keys[i].size;
    if (style->encoding == NULL) {
        tfs_buffer_put(&printer->beginning, TFS_BOM, style->spreadsheet ? TFS_BOM_BYTES : 0);
        tfs_buffer_put(&printer->beginning, header->line.data, header->line.size);
    } else {
        TFS_TRY(tfs_transcoder_create(style->encoding, &printer->transcoder, error));
        tfs_transcoder_begin(printer->transcoder, style->spreadsheet, &printer->beginning);
        TFS_TRY(tfs_transcode(printer->transcoder, tfs_buffer_slice(&header->line),
                              &printer->beginning, error));
    }
    return tfs_buffer_check(&printer->beginning, error);
}

int tfs_printer_create(const struct tfs_style *style, const char *const *names, size_t count,
                       bool with_operations, struct tfs_printer **out, struct tfs_error *error)
{
    assert(count > 0 || with_operations);
    struct tfs_printer *printer = malloc(sizeof *printer);
    if (printer == NULL)
        return tfs_no_memory(error);
    *printer = (struct tfs_printer){
        .style = *style, .with_operations = with_operations, .with_avx2 = tfs_cpu_has_avx2()};
    int code = tfs_header_init(&printer->header, style, names, count, with_operations)
                   ? prepare(printer, error)
                   : tfs_no_memory(error);
    if (code == 0)
        *out = printer;
    else
        tfs_printer_destroy(printer);
    return code;
}

void tfs_printer_destroy(struct tfs_printer *printer)
{
    if (printer == NULL)
        return;
    tfs_header_destroy(&printer->header);
    tfs_transcoder_destroy(printer->transcoder);
    tfs_buffer_destroy(&printer->beginning);
    tfs_buffer_destroy(&printer->scratch);
    tfs_buffer_destroy(&printer->utf8);
    tfs_buffer_destroy(&printer->measured);
    free(printer);
}

void tfs_print_header(const struct tfs_printer *printer, struct tfs_buffer *out)
{
    tfs_buffer_put(out, printer->beginning.data, printer->beginning.size);
}

/* Rows on their way through the scratch buffer. */
struct run {
    size_t start;
    size_t count;
    char *starts[RUN_ROWS];
    char *ends[RUN_ROWS];
};

/* Gives a place to as many of the rows as fit RUN_BYTES, and at least to one. */
static bool place_rows(struct tfs_printer *printer, const size_t *room, size_t count,
                       struct run *run)
{
    size_t bytes = room[0];
    for (run->count = 1; run->count < count && bytes + room[run->count] <= RUN_BYTES; run->count++)
        bytes += room[run->count];
    char *place = tfs_buffer_reserve(&printer->scratch, bytes);
    if (place == NULL)
        return false;
    for (size_t i = 0; i < run->count; place += room[i++])
        run->starts[i] = run->ends[i] = place;
    return true;
}

/* The key lies in an arena, so whole words of it can be read. */
static void print_key(struct run *run, struct tfs_slice key)
{
    for (size_t i = 0; key.size > 0 && i < run->count; i++) {
        char *out = run->ends[i];
        for (size_t at = 0; at < key.size; at += TFS_PRINT_SPILL_BYTES)
            memcpy(out + at, key.data + at, TFS_PRINT_SPILL_BYTES);
        run->ends[i] = out + key.size;
    }
}

static void print_run(const struct tfs_printer *printer, const struct tfs_batch *batch,
                      struct run *run)
{
    const struct tfs_style *style = &printer->style;
    const struct tfs_header *header = &printer->header;
    print_key(run, header->operation_key);
    for (size_t i = 0; printer->with_operations && i < run->count; i++) {
        const char *name = tfs_operation_name(batch->operations[run->start + i]);
        run->ends[i] = tfs_print_text_field(run->ends[i], style, tfs_slice_of(name), false);
        *run->ends[i]++ = tfs_style_delimiter(style);
    }
    for (size_t i = 0; i < header->count; i++) {
        if (header->keys != NULL)
            print_key(run, header->keys[i]);
        tfs_print_column(style, &batch->vectors[i], run->start, run->count, run->ends,
                         printer->with_avx2);
    }
    for (size_t i = 0; header->keys != NULL && i < run->count; i++)
        run->ends[i]++ [-1] = '}';
}

static void join_run(const struct tfs_printer *printer, const struct tfs_batch *batch,
                     const struct run *run, struct tfs_buffer *out)
{
    const struct tfs_header *header = &printer->header;
    bool shuffles = !printer->with_operations && tfs_header_may_be_shuffled(header, batch);
    for (size_t i = 0; i < run->count; i++) {
        struct tfs_slice line = {run->starts[i], (size_t)(run->ends[i] - run->starts[i])};
        run->ends[i][-1] = '\n';
        if (tfs_slice_equal(line, tfs_buffer_slice(&header->line)))
            tfs_buffer_put(out, header->disguise.data, header->disguise.size);
        else if (shuffles && tfs_header_is_shuffled(header, batch, run->start + i))
            tfs_header_put_disguised(out, &printer->style, line);
        else
            tfs_buffer_put(out, line.data, line.size);
    }
}

static int emit_run(struct tfs_printer *printer, const struct tfs_batch *batch,
                    const struct run *run, struct tfs_buffer *out, struct tfs_error *error)
{
    if (printer->transcoder == NULL) {
        join_run(printer, batch, run, out);
        return 0;
    }
    printer->utf8.size = 0;
    join_run(printer, batch, run, &printer->utf8);
    TFS_TRY(tfs_buffer_check(&printer->utf8, error));
    return tfs_transcode(printer->transcoder, tfs_buffer_slice(&printer->utf8), out, error);
}

/* Up to RUN_ROWS rows. */
static int print_few(struct tfs_printer *printer, const struct tfs_batch *batch, size_t start,
                     size_t count, struct tfs_buffer *out, struct tfs_error *error)
{
    size_t columns = printer->header.count;
    size_t fixed = (columns + 1) * tfs_print_fixed_room(&printer->style) + printer->keys_bytes +
                   TFS_PRINT_SPILL_BYTES;
    size_t room[RUN_ROWS];
    for (size_t i = 0; i < count; i++)
        room[i] = fixed;
    for (size_t i = 0; i < columns; i++)
        tfs_print_add_room(&printer->style, &batch->vectors[i], start, count, room);

    struct run run;
    for (size_t done = 0; done < count; done += run.count) {
        run.start = start + done;
        if (!place_rows(printer, room + done, count - done, &run)) {
            tfs_buffer_destroy(&printer->scratch);
            return tfs_no_memory(error);
        }
        print_run(printer, batch, &run);
        TFS_TRY(emit_run(printer, batch, &run, out, error));
    }
    return 0;
}

int tfs_print_rows(struct tfs_printer *printer, const struct tfs_batch *batch, size_t start,
                   size_t count, struct tfs_buffer *out, struct tfs_error *error)
{
    assert(batch->vector_count >= printer->header.count);
    for (size_t done = 0; done < count; done += RUN_ROWS)
        TFS_TRY(print_few(printer, batch, start + done, TFS_MIN(count - done, (size_t)RUN_ROWS),
                          out, error));
    if (printer->scratch.capacity > 4 * RUN_BYTES)
        tfs_buffer_destroy(&printer->scratch);
    return tfs_buffer_check(out, error);
}

static int measure_by_printing(struct tfs_printer *printer, const struct tfs_batch *batch,
                               size_t start, size_t count, uint64_t *bytes, struct tfs_error *error)
{
    *bytes = 0;
    for (size_t done = 0; done < count; done += RUN_ROWS) {
        printer->measured.size = 0;
        TFS_TRY(tfs_print_rows(printer, batch, start + done,
                               TFS_MIN(count - done, (size_t)RUN_ROWS), &printer->measured, error));
        *bytes += printer->measured.size;
    }
    return 0;
}

int tfs_measure_rows(struct tfs_printer *printer, const struct tfs_batch *batch, size_t start,
                     size_t count, uint64_t *bytes, struct tfs_error *error)
{
    const struct tfs_header *header = &printer->header;
    if (printer->transcoder != NULL || tfs_style_respells(&printer->style) ||
        (!printer->with_operations && tfs_header_has_likeness(header, batch, start, count)))
        return measure_by_printing(printer, batch, start, count, bytes, error);
    bool json = header->keys != NULL;
    uint64_t sum =
        (uint64_t)count * (header->count + printer->with_operations + printer->keys_bytes + json);
    for (size_t i = 0; i < header->count; i++)
        sum += tfs_print_column_bytes(&printer->style, &batch->vectors[i], start, count);
    for (size_t row = start; printer->with_operations && row < start + count; row++)
        sum += strlen(tfs_operation_name(batch->operations[row])) + (json ? strlen("\"\"") : 0);
    *bytes = sum;
    return 0;
}

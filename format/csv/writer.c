#include "format/csv/writer.h"

#include "column/text.h"
#include "column/text/print.h"
#include "column/text/quoting.h"
#include "format/csv/dialect.h"
#include "format/csv/print.h"

#include <assert.h>
#include <stdlib.h>

/* A run is printed column by column, so its rows should stay in the processor's cache. */
#define RUN_BYTES (256 * TFS_KIB)
enum {
    RUN_ROWS = 128,
    OPERATION_BYTES = sizeof "increment,"
};

struct tfs_csv_writer {
    size_t count;
    bool with_operations;
    struct tfs_slice *names;
    struct tfs_arena arena;
    struct tfs_buffer header;
    /* Stands for a row that prints as the header, which a reader would skip. */
    struct tfs_buffer disguise;
    struct tfs_buffer scratch;
};

static void write_quoted(struct tfs_buffer *out, struct tfs_slice text)
{
    char *start = tfs_buffer_reserve(out, 2 * text.size + 2);
    if (start != NULL)
        out->size += (size_t)(tfs_csv_print_quoted(start, text) - start);
}

void tfs_csv_write_field(struct tfs_buffer *out, struct tfs_slice text)
{
    if (tfs_csv_needs_quotes(text))
        write_quoted(out, text);
    else
        tfs_buffer_put(out, text.data, text.size);
}

/* A disguise quotes the first name that needs no quotes. If all need them, it ends in a space,
 * which readers ignore after a quote. */
static void write_names(const struct tfs_csv_writer *writer, bool disguise, struct tfs_buffer *out)
{
    if (writer->with_operations)
        tfs_buffer_printf(out, "%s", TFS_CSV_OPERATION_NAME);
    for (size_t i = 0; i < writer->count; i++) {
        if (i > 0 || writer->with_operations)
            tfs_buffer_put_u8(out, ',');
        if (disguise && !tfs_csv_needs_quotes(writer->names[i])) {
            write_quoted(out, writer->names[i]);
            disguise = false;
        } else {
            tfs_csv_write_field(out, writer->names[i]);
        }
    }
    tfs_buffer_printf(out, disguise ? " \n" : "\n");
}

static bool keep_names(struct tfs_csv_writer *writer, const char *const *names)
{
    writer->names = TFS_ARENA_NEW(&writer->arena, struct tfs_slice, writer->count);
    if (writer->names == NULL)
        return false;
    for (size_t i = 0; i < writer->count; i++) {
        writer->names[i] = tfs_slice_of(names[i]);
        if (!tfs_arena_keep(&writer->arena, &writer->names[i]))
            return false;
    }
    write_names(writer, false, &writer->header);
    write_names(writer, true, &writer->disguise);
    return !writer->header.failed && !writer->disguise.failed;
}

int tfs_csv_writer_create(const char *const *names, size_t count, bool with_operations,
                          struct tfs_csv_writer **out, struct tfs_error *error)
{
    assert(count > 0 || with_operations);
    struct tfs_csv_writer *writer = malloc(sizeof *writer);
    if (writer == NULL)
        return tfs_no_memory(error);
    *writer = (struct tfs_csv_writer){.count = count, .with_operations = with_operations};
    if (!keep_names(writer, names)) {
        tfs_csv_writer_destroy(writer);
        return tfs_no_memory(error);
    }
    *out = writer;
    return 0;
}

void tfs_csv_writer_destroy(struct tfs_csv_writer *writer)
{
    if (writer == NULL)
        return;
    tfs_arena_destroy(&writer->arena);
    tfs_buffer_destroy(&writer->header);
    tfs_buffer_destroy(&writer->disguise);
    tfs_buffer_destroy(&writer->scratch);
    free(writer);
}

void tfs_csv_write_header(const struct tfs_csv_writer *writer, struct tfs_buffer *out)
{
    tfs_buffer_put(out, writer->header.data, writer->header.size);
}

/* Rows on their way through the scratch buffer. */
struct run {
    size_t start;
    size_t count;
    char *starts[RUN_ROWS];
    char *ends[RUN_ROWS];
};

/* Gives a place to as many of the rows as fit RUN_BYTES, and at least to one. */
static bool place_rows(struct tfs_csv_writer *writer, const size_t *room, size_t count,
                       struct run *run)
{
    size_t bytes = room[0];
    for (run->count = 1; run->count < count && bytes + room[run->count] <= RUN_BYTES; run->count++)
        bytes += room[run->count];
    char *place = tfs_buffer_reserve(&writer->scratch, bytes);
    if (place == NULL)
        return false;
    for (size_t i = 0; i < run->count; place += room[i++])
        run->starts[i] = run->ends[i] = place;
    return true;
}

static void print_rows(const struct tfs_csv_writer *writer, const struct tfs_batch *batch,
                       struct run *run)
{
    for (size_t i = 0; writer->with_operations && i < run->count; i++) {
        run->ends[i] = stpcpy(run->ends[i], tfs_operation_name(batch->operations[run->start + i]));
        *run->ends[i]++ = ',';
    }
    for (size_t i = 0; i < writer->count; i++)
        tfs_csv_print_column(&batch->vectors[i], run->start, run->count, run->ends);
}

static void join_rows(const struct tfs_csv_writer *writer, const struct run *run,
                      struct tfs_buffer *out)
{
    for (size_t i = 0; i < run->count; i++) {
        struct tfs_slice line = {run->starts[i], (size_t)(run->ends[i] - run->starts[i])};
        run->ends[i][-1] = '\n';
        if (tfs_slice_equal(line, tfs_buffer_slice(&writer->header)))
            line = tfs_buffer_slice(&writer->disguise);
        tfs_buffer_put(out, line.data, line.size);
    }
}

/* Up to RUN_ROWS rows. */
static int write_rows(struct tfs_csv_writer *writer, const struct tfs_batch *batch, size_t start,
                      size_t count, struct tfs_buffer *out, struct tfs_error *error)
{
    size_t fixed = OPERATION_BYTES + TFS_PRINT_SPILL_BYTES;
    for (size_t i = 0; i < writer->count; i++)
        fixed += tfs_csv_fixed_room(batch->vectors[i].type);
    size_t room[RUN_ROWS];
    for (size_t i = 0; i < count; i++)
        room[i] = fixed;
    for (size_t i = 0; i < writer->count; i++)
        tfs_csv_add_room(&batch->vectors[i], start, count, room);

    struct run run;
    for (size_t done = 0; done < count; done += run.count) {
        run.start = start + done;
        if (!place_rows(writer, room + done, count - done, &run)) {
            tfs_buffer_destroy(&writer->scratch);
            return tfs_no_memory(error);
        }
        print_rows(writer, batch, &run);
        join_rows(writer, &run, out);
    }
    return 0;
}

int tfs_csv_write(struct tfs_csv_writer *writer, const struct tfs_batch *batch, size_t start,
                  size_t count, struct tfs_buffer *out, struct tfs_error *error)
{
    assert(batch->vector_count >= writer->count);
    for (size_t done = 0; done < count; done += RUN_ROWS)
        TFS_TRY(write_rows(writer, batch, start + done, TFS_MIN(count - done, (size_t)RUN_ROWS),
                           out, error));
    if (writer->scratch.capacity > 4 * RUN_BYTES)
        tfs_buffer_destroy(&writer->scratch);
    return tfs_buffer_check(out, error);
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

static bool prints_as(const struct tfs_vector *vector, size_t row, struct tfs_slice name)
{
    if (vector->states[row] != TFS_SET)
        return false;
    if (vector->type.kind == TFS_TEXT)
        return tfs_slice_equal(vector->bytes[row], name);
    if (vector->type.kind == TFS_BINARY)
        return binary_prints_as(vector->bytes[row], name);
    char text[TFS_MAX_PRINTED_BYTES + TFS_PRINT_SPILL_BYTES];
    char *end = tfs_print_value(text, vector->type, tfs_vector_get(vector, row).value);
    return tfs_slice_equal((struct tfs_slice){text, (size_t)(end - text)}, name);
}

/* Most tables are ruled out by a column whose name is no value of its type. */
static bool may_print_as_header(const struct tfs_csv_writer *writer, const struct tfs_batch *batch)
{
    for (size_t i = 0; i < writer->count; i++) {
        struct tfs_type type = batch->vectors[i].type;
        union tfs_value value;
        struct tfs_error error;
        if (tfs_type_storage(type) != TFS_STORE_BYTES &&
            tfs_value_parse(type, writer->names[i], NULL, &value, &error) != 0)
            return false;
    }
    return !writer->with_operations;
}

static bool prints_as_header(const struct tfs_csv_writer *writer, const struct tfs_batch *batch,
                             size_t row)
{
    for (size_t i = 0; i < writer->count; i++) {
        if (!prints_as(&batch->vectors[i], row, writer->names[i]))
            return false;
    }
    return true;
}

uint64_t tfs_csv_measure(const struct tfs_csv_writer *writer, const struct tfs_batch *batch,
                         size_t start, size_t count)
{
    uint64_t bytes = (uint64_t)count * (writer->count + writer->with_operations);
    for (size_t i = 0; i < writer->count; i++)
        bytes += tfs_vector_csv_bytes(&batch->vectors[i], start, count);
    for (size_t row = start; writer->with_operations && row < start + count; row++)
        bytes += strlen(tfs_operation_name(batch->operations[row]));
    if (!may_print_as_header(writer, batch))
        return bytes;
    for (size_t row = start; row < start + count; row++) {
        if (prints_as_header(writer, batch, row))
            bytes += writer->disguise.size - writer->header.size;
    }
    return bytes;
}

#include "fuzz.h"

#include "column/batch_codec.h"
#include "column/text.h"
#include "engine/bulk/piece.h"
#include "engine/tablet/command.h"
#include "engine/tablet/split.h"
#include "format/sql/sql.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tfs_cursor input = tfs_cursor_of((struct tfs_slice){(const char *)data, size});
    fuzz(&input);
    return 0;
}

void fuzz_fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: %s\n", file, line, what);
    abort();
}

void fuzz_expect_same(const struct tfs_buffer *a, const struct tfs_buffer *b)
{
    if (a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0))
        return;
    fprintf(stderr, "These differ:\n%.*s\n--\n%.*s\n", (int)a->size, a->size > 0 ? a->data : "",
            (int)b->size, b->size > 0 ? b->data : "");
    abort();
}

struct tfs_buffer fuzz_rest(struct tfs_cursor *input)
{
    struct tfs_slice rest = tfs_cursor_bytes(input, input->left);
    struct tfs_buffer copy = {0};
    tfs_buffer_put(&copy, rest.data, rest.size);
    tfs_buffer_printf(&copy, "%s", "");
    return copy;
}

const struct tfs_schema *fuzz_schema(const char *statement)
{
    struct tfs_error error;
    const struct tfs_schema *schema;
    bool incomplete;
    MUST(tfs_sql_parse(tfs_slice_of(statement), &schema, &incomplete, &error));
    return schema;
}

void fuzz_describe(struct tfs_buffer *out, const struct tfs_batch *batch)
{
    for (size_t row = 0; row < batch->rows; row++) {
        for (size_t i = 0; i < batch->vector_count; i++) {
            struct tfs_datum datum = tfs_vector_get(&batch->vectors[i], row);
            size_t start = out->size;
            if (datum.state == TFS_SET)
                tfs_value_format(out, batch->vectors[i].type, datum.value);
            tfs_buffer_printf(out, "<%zu,%d>", out->size - start, datum.state);
        }
        tfs_buffer_put_u8(out, '\n');
    }
}

void fuzz_decode_command(struct tfs_slice entry)
{
    struct tfs_error error;
    struct tfs_command command;
    if (tfs_command_decode(entry, &command, &error) != 0)
        return;
    const struct tfs_schema *schema = NULL;
    struct tfs_cursor cursor = tfs_cursor_of(command.schema);
    if (tfs_schema_decode(&cursor, &schema, &error) != 0)
        schema = fuzz_schema(FUZZ_TABLE);
    struct tfs_batch *rows = NULL;
    struct tfs_image_piece piece = {0};
    cursor = tfs_cursor_of(command.batch);
    if (command.kind == TFS_COMMAND_STAGE)
        tfs_image_piece_decode(command.batch, &piece, &error);
    else if (command.kind == TFS_COMMAND_SPLIT)
        tfs_split_decode(&cursor);
    else
        tfs_command_rows(&command, schema, &rows, &error);
    tfs_image_piece_destroy(&piece);
    tfs_batch_destroy(rows);
    tfs_schema_release(schema);
}

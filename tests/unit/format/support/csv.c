#include "csv.h"

#include "column/text.h"
#include "support/unit.h"

#include <inttypes.h>

enum {
    LETTERS = 26
};

const struct tfs_schema *csv_schema(const struct tfs_type *types, size_t count)
{
    char names[LETTERS][2] = {0};
    struct tfs_column columns[LETTERS];
    assert_true(count <= LETTERS);
    for (size_t i = 0; i < count; i++) {
        names[i][0] = (char)('a' + i);
        columns[i] = (struct tfs_column){
            .name = names[i], .type = types[i], .default_value.state = TFS_NULL};
    }
    struct tfs_error error;
    const struct tfs_schema *schema;
    OK(tfs_schema_create(columns, count, (uint32_t[]){0}, 1, (struct tfs_table_settings){0},
                         &schema, &error));
    return schema;
}

struct tfs_csv_layout csv_layout(const struct tfs_schema *schema)
{
    static const int32_t in_order[LETTERS] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12,
                                              13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25};
    return (struct tfs_csv_layout){.dialect = TFS_CSV_RFC_4180,
                                   .schema = schema,
                                   .field_count = schema->column_count,
                                   .targets = in_order,
                                   .operation = TFS_INSERT};
}

void csv_describe(const struct tfs_batch *batch, struct tfs_buffer *out)
{
    for (size_t row = 0; row < batch->rows; row++) {
        uint8_t operation = batch->operations[row];
        tfs_buffer_printf(out, "%" PRIu64 ":%s", batch->lines[row],
                          operation == TFS_INSERT ? "" : tfs_operation_name(operation));
        for (size_t i = 0; i < batch->vector_count; i++) {
            struct tfs_datum datum = tfs_vector_get(&batch->vectors[i], row);
            if (datum.state != TFS_SET) {
                assert_true(batch->vectors[i].has_gaps && datum.value.wide == 0);
                tfs_buffer_printf(out, datum.state == TFS_NULL ? "NULL" : "-");
                continue;
            }
            tfs_buffer_put_u8(out, '[');
            tfs_value_format(out, batch->vectors[i].type, datum.value);
            tfs_buffer_put_u8(out, ']');
        }
        tfs_buffer_put_u8(out, '\n');
    }
}

static int read_piece(const struct tfs_csv_layout *layout, struct tfs_csv_cutter *cutter,
                      struct tfs_buffer *out, struct tfs_error *error)
{
    struct tfs_csv_piece piece = {0};
    struct tfs_batch *batch;
    assert_int_equal(tfs_csv_cutter_cut(cutter, &piece, error), 0);
    int code = tfs_csv_read(layout, &piece, NULL, &batch, error);
    tfs_buffer_destroy(&piece.text); /* first, since a batch owns its bytes */
    csv_describe(batch, out);
    tfs_batch_destroy(batch);
    return code;
}

static size_t some_size(uint64_t *seed)
{
    return *seed == 0 ? SIZE_MAX : 1 + unit_below(seed, (uint64_t)1 << unit_below(seed, 16));
}

int csv_read_all(const struct tfs_csv_layout *layout, struct tfs_slice text, uint64_t seed,
                 struct tfs_buffer *out, struct tfs_error *error)
{
    struct tfs_csv_cutter cutter;
    struct tfs_error cutters;
    tfs_csv_cutter_init(&cutter, layout->dialect, 1);
    struct tfs_csv_piece_limits limits = {some_size(&seed), some_size(&seed)};
    int cut_code = 0;
    int code = 0;
    out->size = 0;
    while (text.size > 0 && cut_code == 0 && code == 0) {
        size_t size = some_size(&seed);
        struct tfs_slice write = {text.data, TFS_MIN(size, text.size)};
        cut_code = tfs_csv_cutter_take(&cutter, &write, limits, &cutters);
        assert_true(cutter.piece.records <= limits.records);
        text = (struct tfs_slice){write.data, text.size - (size_t)(write.data - text.data)};
        if (tfs_csv_cutter_is_full(&cutter, limits) || (seed != 0 && unit_below(&seed, 4) == 0))
            code = read_piece(layout, &cutter, out, error);
    }
    if (code == 0 && cut_code == 0)
        cut_code = tfs_csv_cutter_finish(&cutter, &cutters);
    if (code == 0)
        code = read_piece(layout, &cutter, out, error);
    if (code == 0 && cut_code != 0) {
        *error = cutters;
        code = cut_code;
    }
    tfs_csv_cutter_destroy(&cutter);
    tfs_buffer_printf(out, "%s", "");
    return code;
}

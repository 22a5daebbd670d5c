#include "support/csv.h"
#include "support/unit.h"

#include <stdio.h>

#define BOM "\xEF\xBB\xBF"

static const struct tfs_type sales[] = {
    {.kind = TFS_INT}, {.kind = TFS_TEXT}, {.kind = TFS_DECIMAL, .precision = 10, .scale = 2}};
static const struct tfs_type texts[] = {{.kind = TFS_TEXT}, {.kind = TFS_TEXT}};

/* However the text is cut, it gives these rows and then this refusal, if any. */
static void expect(const struct tfs_csv_layout *layout, struct tfs_slice text, const char *rows,
                   const char *refusal)
{
    struct tfs_buffer out = {0};
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct tfs_error error;
        if (refusal == NULL)
            OK(csv_read_all(layout, text, seed, &out, &error));
        else
            REFUSED(csv_read_all(layout, text, seed, &out, &error), EINVAL, refusal);
        assert_string_equal(out.data, rows);
    }
    tfs_buffer_destroy(&out);
}

TEST(files_as_people_save_them_read_as_the_clean_one)
{
    static const char *const examples[][2] = {
        {"a,b,c\n1,x,2.5\n", "2:[1][x][2.50]\n"},
        {BOM "\"1\",x,2.5", "1:[1][x][2.50]\n"},
        {"1,x,2\r\n2,y,3\r\n", "1:[1][x][2.00]\n2:[2][y][3.00]\n"},
        {"1,x,2\r2,y,3\r", "1:[1][x][2.00]\n2:[2][y][3.00]\n"},
        {"\n,,\r\n  \n,\n\r1,x,2\n\n", "6:[1][x][2.00]\n"},
        {"1,,\n2,\"\",\"\"\n3, , \n", "1:[1]NULLNULL\n2:[2][]NULL\n3:[3][ ]NULL\n"},
        {"1, \"a b\" , 2.00\n", "1:[1][a b][2.00]\n"},
        {"1,5\" disk,2\n2,\"\"\"\",3\n", "1:[1][5\" disk][2.00]\n2:[2][\"][3.00]\n"},
        {"1,\"é\r\n,\"\"\n\",2\n2,y,3", "1:[1][é\r\n,\"\n][2.00]\n4:[2][y][3.00]\n"},
        {BOM "a,b,c\r\n1,x,2\r\n" BOM "a,b,c\r\n2,y,3", "2:[1][x][2.00]\n4:[2][y][3.00]\n"},
        {"+1,x,\"1e1\"\n", "1:[1][x][10.00]\n"},
    };
    struct tfs_csv_layout layout = csv_layout(csv_schema(sales, 3));
    layout.header = tfs_slice_of("a,b,c");
    for (size_t i = 0; i < TFS_COUNT(examples); i++)
        expect(&layout, tfs_slice_of(examples[i][0]), examples[i][1], NULL);
    layout.dialect.delimiter = ';';
    expect(&layout, tfs_slice_of("1;x,\";2\n2;\";\";3"), "1:[1][x,\"][2.00]\n2:[2][;][3.00]\n",
           NULL);
    tfs_schema_release(layout.schema);
}

TEST(a_refusal_names_the_earliest_bad_line_its_column_and_the_cause)
{
    static const char *const examples[][2] = {
        {"2,y,12.5x\nz,y,1\n", "line 3, column c: \"12.5x\" is not a decimal(10,2)"},
        {"z,y,z\n2\n", "line 3, column a: \"z\" is not an int"},
        {"2,y\nz,y,1\n", "line 3: \"2,y\" has 2 fields, but the header has 3"},
        {"2,y,1a,b,c\n", "line 3: \"2,y,1a,b,c\" ends with the header"},
        {"2,\"y,1\n3,z,1\n", "line 3: a quote never closes"},
        {"2,\"y,1\n3,\"z\",1\n",
         "line 3, column b: \"\"y,1\\x0A3,\"z\"\" goes on after its closing"},
        {"2,\"\ncaf\xe9\",1\n", "line 3, column b: \"\"\\x0Acaf\\xE9\"\" is not text in UTF-8"},
        {"2,y,\"1,234\"\n", "ambiguous"},
        {"2147483648,y,1\n", "out of range"},
        {"2,y,100000000.00\n", "out of range"},
        {"A,b,c\n", "line 3: \"A,b,c\" is a header"},
    };
    struct tfs_csv_layout layout = csv_layout(csv_schema(sales, 3));
    layout.header = tfs_slice_of("a,b,c");
    for (size_t i = 0; i < TFS_COUNT(examples); i++) {
        char text[100];
        snprintf(text, sizeof text, "1,\"\n\",2\n%s", examples[i][0]);
        expect(&layout, tfs_slice_of(text), "1:[1][\n][2.00]\n", examples[i][1]);
    }
    expect(&layout, (struct tfs_slice){"1,x,2\n2,\0,3\n", 12}, "1:[1][x][2.00]\n",
           "line 2: it holds a NUL");
    tfs_schema_release(layout.schema);
}

TEST(a_varchar_counts_characters_after_its_quotes_are_undone)
{
    struct tfs_type type = {.kind = TFS_TEXT, .max_characters = 2};
    struct tfs_csv_layout layout = csv_layout(csv_schema(&type, 1));
    expect(&layout, tfs_slice_of("éé\n\"\"\"é\"\nabc\n"), "1:[éé]\n2:[\"é]\n",
           "line 3, column a: \"abc\" is not a varchar(2)");
    tfs_schema_release(layout.schema);
}

TEST(a_delete_reads_only_its_key_and_unnamed_columns_are_absent)
{
    struct tfs_csv_layout layout = csv_layout(csv_schema(sales, 3));
    layout.targets = (int32_t[]){2, TFS_CSV_IGNORED, 0, TFS_CSV_OPERATION};
    layout.field_count = 4;
    layout.operation = 0;
    expect(&layout, tfs_slice_of("junk,,1, Delete\n2,junk,2,\"update\"\n3,,3,increment\n"),
           "1:delete[1]--\n2:update[2]-[2.00]\n", "line 3, column _op: \"increment\" is not");
    expect(&layout, tfs_slice_of(",\"x,1,delete\n,\"y\",2,delete\n"), "", "line 1, field 2");
    expect(&layout, tfs_slice_of("\"x,,1,delete\n\"y\",,2,delete\n"), "", "line 1, column c");
    tfs_schema_release(layout.schema);
}

TEST(input_past_a_limit_is_refused)
{
    struct tfs_error error;
    struct tfs_buffer out = {0};
    struct tfs_csv_layout layout = csv_layout(csv_schema(texts, 1));
    size_t size = TFS_MAX_RECORD_BYTES + 2;
    char *text = malloc(size);
    assert_non_null(text);
    memset(text, 'x', size);
    text[0] = '\n';
    REFUSED(csv_read_all(&layout, (struct tfs_slice){text, size}, 0, &out, &error), EFBIG,
            "line 2: it is longer than the limit of 64 MiB");
    REFUSED(
        csv_read_all(&layout, (struct tfs_slice){text, TFS_MAX_VALUE_BYTES + 2}, 0, &out, &error),
        EFBIG, "16 MiB");
    memset(text + 1, '\\', size - 1);
    REFUSED(csv_read_all(&layout, (struct tfs_slice){text, size}, 0, &out, &error), EFBIG,
            "16 MiB");
    memset(text + 1, ',', TFS_MIB);
    REFUSED(csv_read_all(&layout, (struct tfs_slice){text, TFS_MIB}, 0, &out, &error), EINVAL,
            "line 2: it has more than the limit of 16000 fields");
    free(text);
    tfs_buffer_destroy(&out);
    tfs_schema_release(layout.schema);
}

/* Some of the letters are left out of each text, so that long stretches without them occur. */
static void fill_with_noise(char *text, size_t size, uint64_t *seed)
{
    static const char letters[] = "aaaaaaa,,,,\"\"\n\n\r  \xc3";
    size_t first = unit_below(seed, 14);
    size_t count = 1 + unit_below(seed, sizeof letters - 1 - first);
    for (size_t i = 0; i < size; i++) {
        bool any = unit_below(seed, 50) == 0;
        text[i] =
            letters[any ? unit_below(seed, sizeof letters - 1) : first + unit_below(seed, count)];
    }
}

TEST(the_vector_tokenizers_agree_with_the_plain_one)
{
    bool has_avx2 = tfs_csv_tokenizer(TFS_CSV_RFC_4180).use_avx2;
    struct tfs_error error;
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char text[400];
        fill_with_noise(text, sizeof text, &seed);
        struct tfs_csv_tokenizer twins[2];
        struct tfs_csv_tokens tokens[2] = {{.with_fields = true}, {.with_fields = true}};
        twins[0] = twins[1] = (struct tfs_csv_tokenizer){.dialect = TFS_CSV_RFC_4180,
                                                         .use_avx2 = has_avx2 && round % 2};
        /* Less than a step at a time is left to the plain one. */
        for (size_t at = 0; at < sizeof text; at += 50)
            OK(tfs_csv_tokenize(&twins[0], text, at, at + 50, &tokens[0], &error));
        size_t cut = unit_below(&seed, sizeof text);
        OK(tfs_csv_tokenize(&twins[1], text, 0, cut, &tokens[1], &error));
        OK(tfs_csv_tokenize(&twins[1], text, cut, sizeof text, &tokens[1], &error));
        assert_int_equal(twins[0].place, twins[1].place);
        assert_int_equal(twins[0].lines, twins[1].lines);
        assert_int_equal(twins[0].unusual, twins[1].unusual);
        assert_int_equal(tokens[0].fields.count, tokens[1].fields.count);
        assert_int_equal(tokens[0].records.count, tokens[1].records.count);
        assert_memory_equal(tokens[0].fields.items, tokens[1].fields.items,
                            tokens[0].fields.count * sizeof(uint32_t));
        assert_memory_equal(tokens[0].records.items, tokens[1].records.items,
                            tokens[0].records.count * sizeof(struct tfs_csv_record_end));
        tfs_csv_tokens_destroy(&tokens[0]);
        tfs_csv_tokens_destroy(&tokens[1]);
    }
}

/* Writes a field in one of the ways that it may be written, and what it should read as. */
static void invent_field(uint64_t *seed, struct tfs_buffer *text, struct tfs_buffer *rows,
                         int *line)
{
    static const char *const parts[] = {"word", " ", "\"", "é", ",", "\n", "\r\n", "\rx"};
    bool quoted = unit_below(seed, 2);
    tfs_buffer_printf(text, !quoted ? "x" : unit_below(seed, 20) == 0 ? "  \"x" : "\"x");
    tfs_buffer_printf(rows, "[x");
    for (size_t left = unit_below(seed, 1 << unit_below(seed, 7)); left > 0; left--) {
        size_t part = unit_below(seed, quoted ? TFS_COUNT(parts) : 4);
        tfs_buffer_printf(text, "%s", quoted && part == 2 ? "\"\"" : parts[part]);
        tfs_buffer_printf(rows, "%s", parts[part]);
        *line += part >= 5;
    }
    tfs_buffer_printf(text, "%s", quoted ? "\"" : "");
    tfs_buffer_printf(rows, "]");
}

TEST(rows_lines_and_refusals_do_not_depend_on_where_the_stream_is_cut)
{
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    struct tfs_csv_layout layout = csv_layout(csv_schema(texts, 2));
    for (uint64_t seed = 1, round = 0; round < 12; round++) {
        struct tfs_buffer text = {0};
        struct tfs_buffer rows = {0};
        int line = 1;
        for (int row = 0; row < 600; row++, line++) {
            tfs_buffer_printf(&rows, "%d:", line);
            invent_field(&seed, &text, &rows, &line);
            tfs_buffer_printf(&text, ",");
            invent_field(&seed, &text, &rows, &line);
            tfs_buffer_printf(&text, "%s", line_ends[unit_below(&seed, 3)]);
            tfs_buffer_printf(&rows, "\n");
        }
        char refusal[40];
        snprintf(refusal, sizeof refusal, "line %d: \"one\" has 1 field,", line);
        tfs_buffer_printf(&text, "%s", round % 2 ? "one\n\"open" : "");
        expect(&layout, tfs_buffer_slice(&text), rows.data, round % 2 ? refusal : NULL);
        tfs_buffer_destroy(&text);
        tfs_buffer_destroy(&rows);
    }
    tfs_schema_release(layout.schema);
}

TEST(noise_gives_the_same_verdict_however_it_is_cut)
{
    struct tfs_csv_layout layout = csv_layout(csv_schema(texts, 1));
    struct tfs_buffer out[2] = {0};
    for (uint64_t seed = 1, round = 0; round < 5000; round++) {
        char noise[200];
        struct tfs_slice text = {noise, unit_below(&seed, sizeof noise)};
        struct tfs_error errors[2] = {0};
        fill_with_noise(noise, text.size, &seed);
        assert_int_equal(csv_read_all(&layout, text, 0, &out[0], &errors[0]),
                         csv_read_all(&layout, text, seed, &out[1], &errors[1]));
        assert_string_equal(out[0].data, out[1].data);
        assert_string_equal(errors[0].message, errors[1].message);
    }
    tfs_buffer_destroy(&out[0]);
    tfs_buffer_destroy(&out[1]);
    tfs_schema_release(layout.schema);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_as_people_save_them_read_as_the_clean_one),
        cmocka_unit_test(a_refusal_names_the_earliest_bad_line_its_column_and_the_cause),
        cmocka_unit_test(a_varchar_counts_characters_after_its_quotes_are_undone),
        cmocka_unit_test(a_delete_reads_only_its_key_and_unnamed_columns_are_absent),
        cmocka_unit_test(input_past_a_limit_is_refused),
        cmocka_unit_test(the_vector_tokenizers_agree_with_the_plain_one),
        cmocka_unit_test(rows_lines_and_refusals_do_not_depend_on_where_the_stream_is_cut),
        cmocka_unit_test(noise_gives_the_same_verdict_however_it_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

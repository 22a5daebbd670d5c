#include "format/sql/sql.h"
#include "support/unit.h"

static const char busy_statement[] =
    "\xef\xbb\xbf-- exported\r\n"
    "create table IF NOT EXISTS db.`my table` ( /* the key\r\n comes last */\r\n"
    "  Host STRING encoding DICT_ENCODING compression NO_COMPRESSION,\r\n"
    "  at TIMESTAMP WITH TIME ZONE not null,\r\n"
    "  \"a \"\"b\"\"\" double precision DEFAULT -1.5e+3 NOT NULL,\r\n"
    "  größe\xc2\xa0NUMERIC(10, 2) null default +.5,\r\n"
    "  family varchar(5) default 'it''s', `order` date default DATE '2026-03-01',\r\n"
    "  ok boolean default TRUE, b blob default NULL,\r\n"
    "  CONSTRAINT pk PRIMARY KEY (host, `AT`)\r\n"
    ") partition by hash (HOST) partitions 16, range (at, host) (\r\n"
    "  partition ('2027-01-01', 'a') < values, partition value = ('2026-06-01', 'it''s'),\r\n"
    "  partition values<=(TIMESTAMP '2026-01-01 02:00:00+02',''))\r\n"
    "STORED AS KUDU WITH (history = '48h', REPLICAS = 3, compression = zstd); -- done";

static const struct tfs_schema *parse(const char *text)
{
    const struct tfs_schema *schema;
    struct tfs_error error;
    bool incomplete;
    OK(tfs_sql_parse(tfs_slice_of(text), &schema, &incomplete, &error));
    return schema;
}

static void assert_prints(const char *text, const char *expected)
{
    const struct tfs_schema *schema = parse(text);
    struct tfs_buffer out = {0};
    tfs_sql_print(&out, "t", schema);
    tfs_buffer_put_u8(&out, 0);
    assert_string_equal(out.data, expected);
    tfs_buffer_destroy(&out);
    tfs_schema_release(schema);
}

TEST(statement_as_people_write_it_prints_in_one_plain_form)
{
    assert_prints(busy_statement, "CREATE TABLE t (\n"
                                  "    Host text ENCODING dictionary COMPRESSION none,\n"
                                  "    at timestamptz,\n"
                                  "    \"a \"\"b\"\"\" double NOT NULL DEFAULT -1500,\n"
                                  "    größe decimal(10,2) DEFAULT 0.50,\n"
                                  "    family varchar(5) DEFAULT 'it''s',\n"
                                  "    \"order\" date DEFAULT '2026-03-01',\n"
                                  "    ok boolean DEFAULT true,\n"
                                  "    b binary,\n"
                                  "    PRIMARY KEY (Host, at)\n"
                                  ")\n"
                                  "PARTITION BY HASH (Host) PARTITIONS 16, RANGE (at, Host) (\n"
                                  "    PARTITION VALUES <= ('2026-01-01 00:00:00+00', ''),\n"
                                  "    PARTITION VALUE = ('2026-06-01 00:00:00+00', 'it''s'),\n"
                                  "    PARTITION ('2027-01-01 00:00:00+00', 'a') < VALUES\n"
                                  ")\n"
                                  "WITH (replicas = 3, history = '2d', compression = 'zstd');\n");
    assert_prints("CREATE TABLE(a int)", "CREATE TABLE t (\n    a int\n);\n");
    assert_prints("CREATE TABLE x (a int PRIMARY KEY,)",
                  "CREATE TABLE t (\n    a int,\n    PRIMARY KEY (a)\n);\n");
}

TEST(partitioning_that_names_no_columns_takes_the_whole_key)
{
    assert_prints("CREATE TABLE (a int, b int, PRIMARY KEY (b, a)) PARTITION BY HASH PARTITIONS 2",
                  "CREATE TABLE t (\n    a int,\n    b int,\n    PRIMARY KEY (b, a)\n)\n"
                  "PARTITION BY HASH (b, a) PARTITIONS 2;\n");
    assert_prints("CREATE TABLE (partition int PRIMARY KEY) "
                  "PARTITION BY RANGE (PARTITION (-1) <= VALUES < 5)",
                  "CREATE TABLE t (\n    partition int,\n    PRIMARY KEY (partition)\n)\n"
                  "PARTITION BY RANGE (partition) (\n    PARTITION -1 <= VALUES < 5\n);\n");
}

/* A spelling, the type that it means, and a literal of that type. */
static const char *const types[][3] = {
    {"BOOL", "boolean", "false"},
    {"boolean", "boolean", "true"},
    {"TinyInt", "tinyint", "-128"},
    {"smallint", "smallint", "'12'"},
    {"int", "int", "0"},
    {"integer", "int", "+7"},
    {"bigint", "bigint", "-9223372036854775808"},
    {"float", "float", "0.1"},
    {"real", "float", "'-inf'"},
    {"double", "double", "-0.0"},
    {"double precision", "double", "1e-300"},
    {"decimal", "decimal(18,3)", "-0.001"},
    {"numeric(7)", "decimal(7,0)", "9999999"},
    {"decimal(38,38)", "decimal(38,38)", "0.99999999999999999999999999999999999999"},
    {"date", "date", "'0001-01-01'"},
    {"timestamp", "timestamp", "timestamp '2026-03-01 12:00:07.25'"},
    {"timestamp without time zone", "timestamp", "'1969-12-31 23:59:59'"},
    {"timestamptz", "timestamptz", "'2026-03-01 12:00:07+02'"},
    {"text", "text", "''"},
    {"string", "text", "'-- a\n''b\\'"},
    {"varchar", "text", "'NULL'"},
    {"varchar(3)", "varchar(3)", "'ééé'"},
    {"binary", "binary", "'\\x00''\\x5c'"},
    {"blob", "binary", "'x'"},
};

#define PICK(seed, array) ((array)[unit_below(seed, TFS_COUNT(array))])

/* The key is the first `count` of these columns, and the ranges meet at their literals. */
static void put_random_partitioning(uint64_t *seed, struct tfs_buffer *out,
                                    const char *const *names, const size_t *kinds, size_t count)
{
    /* What stands before the values, and after them. */
    static const char *const ranges[][2] = {{"VALUES < ", ""},
                                            {"VALUE = ", ""},
                                            {"", " < VALUES"},
                                            {"VALUES <= ", ""},
                                            {"", " <= VALUES"}};
    const char *opening = " PARTITION BY";
    for (size_t i = 0; i < count && unit_below(seed, 2); i++, opening = ",")
        tfs_buffer_printf(out, "%s HASH (\"%s\") PARTITIONS 2", opening, names[i]);
    size_t width = unit_below(seed, count + 1);
    if (width == 0)
        return;
    tfs_buffer_printf(out, "%s RANGE ", opening);
    for (size_t i = 0; i < width; i++)
        tfs_buffer_printf(out, "%c\"%s\"", i == 0 ? '(' : ',', names[i]);
    size_t first = unit_below(seed, TFS_COUNT(ranges));
    for (size_t range = first; range <= TFS_MAX(first, 2); range++) {
        tfs_buffer_printf(out, "%s PARTITION %s", range == first ? ") (" : ",", ranges[range][0]);
        for (size_t i = 0; i < width; i++)
            tfs_buffer_printf(out, "%c%s", i == 0 ? '(' : ',', types[kinds[i]][2]);
        tfs_buffer_printf(out, ")%s", ranges[range][1]);
    }
    tfs_buffer_printf(out, ")");
}

static void put_random_statement(uint64_t *seed, struct tfs_buffer *out, size_t *kinds,
                                 size_t count)
{
    static const char *const names[] = {"a",   "primary", "Family", "constraint",
                                        "1st", "a b",     "a\"\"",  "名前",
                                        "--",  "\u00a0x", "a\nb",   "\ufeffx"};
    static const char *const options[] = {"", "NOT NULL", "ENCODING plain", "COMPRESSION lz4",
                                          "COMPRESSION zstd"};
    static const char *const endings[] = {"", "WITH (history = 0)", "WITH (history = '1500ms')",
                                          "WITH (replicas = 5, compression = 'none')"};
    size_t first = unit_below(seed, TFS_COUNT(names));
    for (size_t i = 0; i < count; i++) {
        kinds[i] = unit_below(seed, TFS_COUNT(types));
        tfs_buffer_printf(out, "%s\"%s\" %s %s", i == 0 ? "CREATE TABLE (" : ",",
                          names[(first + i) % TFS_COUNT(names)], types[kinds[i]][0],
                          PICK(seed, options));
        if (unit_below(seed, 2))
            tfs_buffer_printf(out, " DEFAULT %s", types[kinds[i]][2]);
    }
    size_t key_count = unit_below(seed, count + 1);
    for (size_t i = key_count; i > 0; i--)
        tfs_buffer_printf(out, "%s\"%s\"%s", i == key_count ? ", PRIMARY KEY (" : ",",
                          names[(first + i - 1) % TFS_COUNT(names)], i == 1 ? ")" : "");
    tfs_buffer_printf(out, ")");
    const char *key_names[TFS_COUNT(names)] = {0};
    for (size_t i = 0; i < key_count; i++)
        key_names[i] = names[(first + i) % TFS_COUNT(names)];
    put_random_partitioning(seed, out, key_names, kinds, key_count);
    tfs_buffer_printf(out, " %s", PICK(seed, endings));
}

TEST(printed_statement_makes_the_same_table)
{
    static const char *const table_names[] = {"t", "if", "my-table", "2026", "a\"b", "a.b"};
    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        struct tfs_buffer text = {0}, printed = {0};
        size_t kinds[8] = {0}, count = 1 + unit_below(&seed, TFS_COUNT(kinds));
        put_random_statement(&seed, &text, kinds, count);
        const struct tfs_schema *schema = parse(text.data);
        for (size_t i = 0; i < count; i++)
            assert_string_equal(tfs_type_name(schema->columns[i].type).text, types[kinds[i]][1]);
        tfs_sql_print(&printed, PICK(&seed, table_names), schema);
        tfs_buffer_put_u8(&printed, 0);
        const struct tfs_schema *again = parse(printed.data);
        assert_true(tfs_schema_equivalent(schema, again));
        tfs_schema_release(schema);
        tfs_schema_release(again);
        tfs_buffer_destroy(&text);
        tfs_buffer_destroy(&printed);
    }
}

#define PARTITIONED "CREATE TABLE (a int, b int, c int, PRIMARY KEY (a, b)) PARTITION BY "

TEST(any_difference_makes_another_table)
{
    static const char *const statements[] = {
        "CREATE TABLE (a int)",
        "CREATE TABLE (A int)",
        "CREATE TABLE (a bigint)",
        "CREATE TABLE (a int NOT NULL)",
        "CREATE TABLE (a int DEFAULT 0)",
        "CREATE TABLE (a int ENCODING plain)",
        "CREATE TABLE (a int COMPRESSION none)",
        "CREATE TABLE (a int) WITH (replicas = 1)",
        "CREATE TABLE (a int) WITH (history = '1d')",
        "CREATE TABLE (a int, b int, PRIMARY KEY (a, b))",
        "CREATE TABLE (a int, b int, PRIMARY KEY (b, a))",
        PARTITIONED "HASH (a) PARTITIONS 2",
        PARTITIONED "HASH (a) PARTITIONS 3",
        PARTITIONED "HASH (b) PARTITIONS 2",
        PARTITIONED "HASH (a, b) PARTITIONS 2",
        PARTITIONED "HASH (b, a) PARTITIONS 2",
        PARTITIONED "HASH (a) PARTITIONS 2, HASH (b) PARTITIONS 2",
        PARTITIONED "RANGE (a) (PARTITION VALUES)",
        PARTITIONED "RANGE (a) (PARTITION VALUES < 1)",
        PARTITIONED "RANGE (b) (PARTITION VALUES < 1)",
        PARTITIONED "RANGE (a) (PARTITION VALUES <= 1)",
        PARTITIONED "RANGE (a) (PARTITION VALUE = 1)",
        PARTITIONED "RANGE (a) (PARTITION VALUE = 1, PARTITION VALUE = 2)",
    };
    for (size_t i = 0; i < TFS_COUNT(statements); i++)
        for (size_t j = 0; j <= i; j++) {
            const struct tfs_schema *a = parse(statements[i]), *b = parse(statements[j]);
            assert_int_equal(tfs_schema_equivalent(a, b), i == j);
            tfs_schema_release(a);
            tfs_schema_release(b);
        }
}

TEST(refusals_name_the_line_the_word_and_the_cause)
{
    static const char *const cases[][2] = {
        {"CREATE TABLE (a int,\r\nb txet)", "line 2, at \"txet\": expected a type"},
        {"CREATE TABLE (a int,\n\nA int)", "line 3, at \"A\": the column name \"A\" repeats"},
        {"CREATE TABLE (a int b int)", "at \"b\": expected \",\""},
        {"CREATE TABLE ()", "at \")\": expected a column name"},
        {"CREATE TABLE (_op int)", "reserved"},
        {"CREATE TABLE (a decimal(39,0))", "at \"39\": the precision"},
        {"CREATE TABLE (a decimal(5,6))", "must be from 0 to 5"},
        {"CREATE TABLE (a varchar(99999999999999999999))", "the length of a varchar"},
        {"CREATE TABLE (a tinyint DEFAULT 128)", "at \"128\""},
        {"CREATE TABLE (a date DEFAULT now())", "at \"now\": expected a constant"},
        {"CREATE TABLE (a int DEFAULT 1 DEFAULT 2)", "given twice"},
        {"CREATE TABLE (a int NULL NOT NULL)", "both NULL and NOT NULL"},
        {"CREATE TABLE (a int NULL PRIMARY KEY)", "a key column cannot be NULL"},
        {"CREATE TABLE (a double ENCODING delta)", "a double column cannot take the delta"},
        {"CREATE TABLE (a int COMPRESSION snappy)", "lz4, zstd or none"},
        {"CREATE TABLE (a int PRIMARY KEY, b int PRIMARY KEY)", "PRIMARY KEY (a, b)"},
        {"CREATE TABLE (a int, PRIMARY KEY (b))", "at \"b\": the table has no such column"},
        {"CREATE TABLE (a int, PRIMARY KEY (a, A))", "in the key twice"},
        {"CREATE TABLE (a int) WITH (replicas = 2)", "1, 3 or 5"},
        {"CREATE TABLE (a int) WITH (history = 'long')", "a duration"},
        {"CREATE TABLE (a int) WITH (colour = 1)", "expected a setting"},
        {"CREATE TABLE (a int); DROP TABLE t", "one statement"},
        {"id,name\n1,x\n", "line 1, at \"id\": expected \"CREATE TABLE\""},
        {"CREATE TABLE (a int) PARTITION BY HASH (a)", "needs a PRIMARY KEY"},
        {PARTITIONED "LIST (a)", "at \"LIST\": expected HASH or RANGE"},
        {PARTITIONED "HASH (c) PARTITIONS 2",
         "at \"c\": a partition column must be in the PRIMARY KEY"},
        {PARTITIONED "HASH (d) PARTITIONS 2", "at \"d\": the table has no such column"},
        {PARTITIONED "HASH (a, b, A) PARTITIONS 2", "at \"A\": this column is named twice"},
        {PARTITIONED "HASH (a) PARTITIONS 1;", "must be from 2 to 1000"},
        {PARTITIONED "HASH (a) PARTITIONS 7, HASH (b) PARTITIONS 143;",
         "at \"143\": a table has at most 1000 partitions"},
        {PARTITIONED "HASH (a) PARTITIONS 2, HASH PARTITIONS 2;", "column a is in a HASH twice"},
        {PARTITIONED "RANGE (a) (PARTITION VALUES), HASH PARTITIONS 2", "it comes last"},
        {PARTITIONED "RANGE (a) ()", "expected \"PARTITION\""},
        {PARTITIONED "RANGE (a) (PARTITION VALUES > 1)", "at \">\": expected a range"},
        {PARTITIONED "RANGE (a) (PARTITION VALUE = NULL)", "a bound cannot be NULL"},
        {PARTITIONED "RANGE (a) (PARTITION VALUES < 1.5)", "at \"1.5\""},
        {PARTITIONED "RANGE (a) (PARTITION VALUES < (1, 2))", "one value for each column"},
        {PARTITIONED "RANGE (a, b) (PARTITION VALUES < 1)", "one value for each column"},
        {PARTITIONED "RANGE (a) (PARTITION 2 <= VALUES < 2)", "the range [2, 2) is empty"},
        {PARTITIONED "RANGE (a) (PARTITION VALUE = 1, PARTITION VALUES < 2)",
         "[unbounded, 2) and [1, 1] overlap"},
        {"CREATE TABLE (FAMILY info, id int)", "either columns or families"},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        const struct tfs_schema *schema;
        struct tfs_error error;
        bool incomplete;
        REFUSED(tfs_sql_parse(tfs_slice_of(cases[i][0]), &schema, &incomplete, &error), EINVAL,
                cases[i][1]);
        assert_false(incomplete);
    }
}

/* Parses an exact copy, so that a sanitiser sees any read past the end. */
static int parse_start(const char *text, size_t size, bool *incomplete, struct tfs_error *error)
{
    char *copy = malloc(TFS_MAX(size, 1));
    assert_non_null(copy);
    const struct tfs_schema *schema = NULL;
    int code = tfs_sql_parse((struct tfs_slice){memcpy(copy, text, size), size}, &schema,
                             incomplete, error);
    tfs_schema_release(schema);
    free(copy);
    return code;
}

TEST(statement_cut_at_any_byte_is_whole_or_incomplete)
{
    for (size_t size = 0; size < sizeof busy_statement; size++) {
        struct tfs_error error;
        bool incomplete;
        if (parse_start(busy_statement, size, &incomplete, &error) != 0 && !incomplete)
            fail_msg("cut at %zu: %s", size, error.message);
    }
}

TEST(garbled_statement_is_read_or_refused_with_a_line)
{
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char text[sizeof busy_statement];
        memcpy(text, busy_statement, sizeof text);
        text[unit_below(&seed, sizeof text)] = (char)unit_random(&seed);
        struct tfs_error error;
        bool incomplete;
        int code = parse_start(text, sizeof text - 1, &incomplete, &error);
        if (code != 0)
            REFUSED(code, EINVAL, "line ");
    }
}

TEST(limits_are_named)
{
    struct tfs_buffer text = {0};
    struct tfs_error error;
    bool incomplete;
    for (int i = 0; i <= TFS_MAX_COLUMNS; i++)
        tfs_buffer_printf(&text, "%sc%d int", i == 0 ? "CREATE TABLE (" : ",\n", i);
    REFUSED(parse_start(text.data, text.size, &incomplete, &error), EINVAL,
            "line 2001, at \"c2000\": a table has at most 2000 columns");
    tfs_buffer_printf(&text, "%*s", (int)TFS_MAX_STATEMENT_BYTES, "");
    REFUSED(parse_start(text.data, text.size, &incomplete, &error), EFBIG, "1 MiB");
    text.size = 0;
    for (int i = 0; i <= 500; i++)
        tfs_buffer_printf(&text, "%sPARTITION VALUE = %d",
                          i == 0 ? PARTITIONED "HASH (a) PARTITIONS 2, RANGE (b) (" : ",\n", i);
    REFUSED(parse_start(text.data, text.size, &incomplete, &error), EINVAL,
            "line 501, at \"PARTITION\": a table has at most 1000 partitions");
    tfs_buffer_destroy(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statement_as_people_write_it_prints_in_one_plain_form),
        cmocka_unit_test(partitioning_that_names_no_columns_takes_the_whole_key),
        cmocka_unit_test(printed_statement_makes_the_same_table),
        cmocka_unit_test(any_difference_makes_another_table),
        cmocka_unit_test(refusals_name_the_line_the_word_and_the_cause),
        cmocka_unit_test(statement_cut_at_any_byte_is_whole_or_incomplete),
        cmocka_unit_test(garbled_statement_is_read_or_refused_with_a_line),
        cmocka_unit_test(limits_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

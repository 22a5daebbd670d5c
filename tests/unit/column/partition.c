#include "column/partition.h"
#include "column/key.h"
#include "support/random_rows.h"

/* `base`, partitioned. */
static int partition(const struct tfs_schema *base, struct tfs_partitioning partitioning,
                     const struct tfs_schema **out, struct tfs_error *error)
{
    struct tfs_schema draft = *base;
    draft.partitioning = partitioning;
    return tfs_schema_assemble(&draft, out, error);
}

/* The key is (n bigint, s binary). */
static int partition_pairs(struct tfs_partitioning partitioning, const struct tfs_schema **out,
                           struct tfs_error *error)
{
    struct tfs_column columns[] = {
        {.name = "s", .type.kind = TFS_BINARY, .default_value.state = TFS_NULL},
        {.name = "n", .type.kind = TFS_BIGINT, .default_value.state = TFS_NULL},
    };
    const struct tfs_schema *base;
    TFS_TRY(tfs_schema_create(columns, 2, (uint32_t[]){1, 0}, 2, (struct tfs_table_settings){0},
                              &base, error));
    int code = partition(base, partitioning, out, error);
    tfs_schema_release(base);
    return code;
}

static const uint32_t n_s_n[] = {0, 1, 0}, past_the_key = 2;
/* clang-format off */
#define ON_N {1, n_s_n}
#define ON_S {1, n_s_n + 1}
#define BEFORE(digits) {{"\x80\0\0\0\0\0" digits, 8}, false}
#define AFTER(digits) {{"\x80\0\0\0\0\0" digits, 8}, true}
#define UNBOUNDED {{NULL, 0}, false}
/* clang-format on */

static size_t partition_of_pair(const struct tfs_schema *schema, int64_t n, struct tfs_slice s)
{
    struct tfs_buffer key = {0};
    tfs_key_encode(schema, (union tfs_value[]){{.integer = n}, {.bytes = s}}, &key);
    size_t found = tfs_partition_of(schema, tfs_buffer_slice(&key));
    tfs_buffer_destroy(&key);
    return found;
}

TEST(hash_is_pinned)
{
    static const struct tfs_key_parts levels[] = {ON_N, ON_S, {2, n_s_n}, {2, n_s_n + 1}};
    static const struct {
        int64_t n;
        struct tfs_slice s;
        size_t buckets[TFS_COUNT(levels)];
    } vectors[] = {
        {0, {"", 0}, {767, 545, 669, 674}},
        {1, {"web1", 4}, {420, 797, 261, 16}},
        {-7, {"a\0b", 3}, {959, 761, 120, 972}},
        {INT64_MAX, {"a rather longer value", 21}, {913, 193, 645, 901}},
    };
    for (size_t level = 0; level < TFS_COUNT(levels); level++) {
        const struct tfs_schema *schema;
        struct tfs_error error;
        struct tfs_hash_level hash = {levels[level], 997};
        OK(partition_pairs((struct tfs_partitioning){1, .levels = &hash}, &schema, &error));
        for (size_t i = 0; i < TFS_COUNT(vectors); i++)
            assert_int_equal(partition_of_pair(schema, vectors[i].n, vectors[i].s),
                             vectors[i].buckets[level]);
        tfs_schema_release(schema);
    }
}

static void encode_parts(const struct tfs_schema *schema, struct tfs_key_parts parts,
                         const struct tfs_batch *batch, size_t row, struct tfs_buffer *out)
{
    out->size = 0;
    for (size_t i = 0; i < parts.count; i++) {
        const struct tfs_vector *vector = &batch->vectors[schema->key[parts.items[i]]];
        tfs_key_put(out, vector->type, tfs_vector_get(vector, row).value);
    }
}

static int compare_rows(const struct tfs_schema *schema, struct tfs_key_parts parts,
                        const struct tfs_batch *batch, size_t a, size_t b)
{
    int order = 0;
    for (size_t i = 0; i < parts.count && order == 0; i++) {
        const struct tfs_vector *vector = &batch->vectors[schema->key[parts.items[i]]];
        order = tfs_value_compare(tfs_type_storage(vector->type), tfs_vector_get(vector, a).value,
                                  tfs_vector_get(vector, b).value);
    }
    return order;
}

static struct tfs_key_parts random_parts(uint64_t *seed, size_t key_count, uint32_t *items)
{
    for (uint32_t i = 0; i < key_count; i++) {
        size_t other = unit_below(seed, i + 1);
        items[i] = items[other];
        items[other] = i;
    }
    return (struct tfs_key_parts){1 + unit_below(seed, key_count), items};
}

TEST(any_columns_of_any_key_can_be_hashed_and_ranged)
{
    enum {
        ROWS = 50,
        BUCKETS = 7
    };
    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        struct tfs_error error;
        const struct tfs_schema *base = random_schema(&seed), *schema;
        struct tfs_batch *batch = random_batch(&seed, base, ROWS, false);
        uint32_t hashed[8] = {0}, ranged[8] = {0};
        struct tfs_hash_level level = {random_parts(&seed, base->key_count, hashed), BUCKETS};
        struct tfs_key_parts parts = random_parts(&seed, base->key_count, ranged);
        struct tfs_buffer bytes = {0};
        encode_parts(base, parts, batch, 0, &bytes);
        struct tfs_range_bound cut = {tfs_buffer_slice(&bytes), unit_below(&seed, 2)};
        struct tfs_partition_range ranges[] = {{.lower = cut}, {.upper = cut}};
        OK(partition(base, (struct tfs_partitioning){1, &level, parts, 2, ranges}, &schema,
                     &error));
        assert_false(tfs_partition_has_gaps(schema));
        for (size_t row = 0; row < ROWS; row++) {
            size_t range = compare_rows(base, parts, batch, row, 0) >= cut.after;
            encode_parts(base, level.parts, batch, row, &bytes);
            assert_int_equal(tfs_partition_of(schema, batch->keys[row]),
                             range * BUCKETS + tfs_key_hash(tfs_buffer_slice(&bytes)) % BUCKETS);
        }
        tfs_buffer_destroy(&bytes);
        tfs_batch_destroy(batch);
        tfs_schema_release(schema);
        tfs_schema_release(base);
    }
}

TEST(longest_key_hashes_as_its_columns_joined)
{
    const struct tfs_schema *schema;
    struct tfs_error error;
    struct tfs_hash_level level = {{2, n_s_n + 1}, 997};
    OK(partition_pairs((struct tfs_partitioning){1, .levels = &level}, &schema, &error));
    static const char zeros[TFS_MAX_KEY_BYTES - 8];
    struct tfs_slice s = {zeros, sizeof zeros};
    struct tfs_buffer joined = {0};
    tfs_key_put(&joined, schema->columns[0].type, (union tfs_value){.bytes = s});
    tfs_key_put(&joined, schema->columns[1].type, (union tfs_value){.integer = 5});
    assert_int_equal(partition_of_pair(schema, 5, s),
                     tfs_key_hash(tfs_buffer_slice(&joined)) % 997);
    tfs_buffer_destroy(&joined);
    tfs_schema_release(schema);
}

static const struct tfs_hash_level two_levels[] = {{ON_S, 2}, {ON_N, 3}};
static const struct tfs_partition_range three_ranges[] = {{AFTER("\0\5"), UNBOUNDED, 0},
                                                          {UNBOUNDED, BEFORE("\0\1"), 0},
                                                          {BEFORE("\0\2"), AFTER("\0\3"), 0}};
static const struct tfs_partitioning example = {2, two_levels, ON_N, 3, three_ranges};

TEST(keys_between_ranges_have_no_partition)
{
    static const int range_of[] = {0, -1, 1, 1, -1, -1, 2};
    const struct tfs_schema *schema;
    struct tfs_error error;
    OK(partition_pairs(example, &schema, &error));
    assert_int_equal(tfs_partition_count(schema), 18);
    assert_true(tfs_partition_has_gaps(schema));
    for (size_t n = 0; n < TFS_COUNT(range_of); n++) {
        size_t found = partition_of_pair(schema, (int64_t)n, tfs_slice_of("x"));
        assert_int_equal(found == TFS_NO_PARTITION ? -1 : (int)(found / 6), range_of[n]);
    }
    tfs_schema_release(schema);
}

static void assert_described(struct tfs_partitioning partitioning, size_t number, const char *text)
{
    const struct tfs_schema *schema;
    struct tfs_error error;
    struct tfs_buffer out = {0};
    OK(partition_pairs(partitioning, &schema, &error));
    tfs_partition_describe_range(&out, schema, number);
    tfs_partition_describe_buckets(&out, schema, number);
    assert_string_equal(out.data, text);
    tfs_buffer_destroy(&out);
    tfs_schema_release(schema);
}

TEST(partitions_are_numbered_by_range_and_then_by_each_level)
{
    assert_described((struct tfs_partitioning){0}, 0, "[unbounded, unbounded)none");
    assert_described(example, 1, "[unbounded, 1)0 of 2, 1 of 3");
    assert_described(example, 9, "[2, 3]1 of 2, 0 of 3");
    assert_described(example, 17, "(5, unbounded)1 of 2, 2 of 3");
}

TEST(nothing_lies_between_neighbouring_integers)
{
    const struct tfs_partition_range ranges[] = {{UNBOUNDED, BEFORE("\1\0"), 0},
                                                 {AFTER("\0\xff"), UNBOUNDED, 0}};
    const struct tfs_schema *schema;
    struct tfs_error error;
    OK(partition_pairs((struct tfs_partitioning){0, NULL, ON_N, 2, ranges}, &schema, &error));
    assert_false(tfs_partition_has_gaps(schema));
    tfs_schema_release(schema);
}

TEST(broken_rules_are_named)
{
    static const struct tfs_hash_level levels[] = {
        {ON_S, 7}, {ON_N, 143}, {ON_N, 2}, {ON_N, 1}, {{1, &past_the_key}, 2}};
    static const struct tfs_partition_range ranges[] = {{UNBOUNDED, AFTER("\0\5"), 0},
                                                        {BEFORE("\0\5"), UNBOUNDED, 0},
                                                        {AFTER("\0\1"), BEFORE("\0\2"), 0}};
    static const struct {
        struct tfs_partitioning partitioning;
        const char *words;
    } cases[] = {
        {{2, .levels = levels}, "at most 1000 partitions"},
        {{2, .levels = levels + 1}, "column n is in a HASH twice"},
        {{1, .levels = levels + 3}, "at least 2 partitions"},
        {{1, .levels = levels + 4}, "not in the key"},
        {{.range_parts = ON_N}, "at least one partition"},
        {{0, NULL, {3, n_s_n}, 1, ranges}, "column n is in the RANGE twice"},
        {{0, NULL, {2, n_s_n}, 1, ranges}, "one value for each column"},
        {{0, NULL, ON_N, 2, ranges}, "[unbounded, 5] and [5, unbounded) overlap"},
        {{0, NULL, ON_N, 1, ranges + 2}, "(1, 2) is empty"},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        const struct tfs_schema *schema;
        struct tfs_error error;
        REFUSED(partition_pairs(cases[i].partitioning, &schema, &error), EINVAL, cases[i].words);
    }
}

TEST(encoding_is_pinned_and_damage_is_refused_or_harmless)
{
    static const char ending[] = "\2\1\1\2\1\0\3"
                                 "\1\0\3"
                                 "\0\0\x08\x80\0\0\0\0\0\0\1\0\0"
                                 "\x08\x80\0\0\0\0\0\0\2\0\x08\x80\0\0\0\0\0\0\3\1\0"
                                 "\x08\x80\0\0\0\0\0\0\5\1\0\0\0"
                                 "\0\0\0\0\0\0\0\0\0";
    const struct tfs_schema *schema, *decoded;
    struct tfs_error error;
    struct tfs_buffer bytes = {0};
    OK(partition_pairs(example, &schema, &error));
    tfs_schema_encode(&bytes, schema);
    size_t start = bytes.size - (sizeof ending - 1);
    assert_memory_equal(bytes.data + start, ending, sizeof ending - 1);
    for (size_t at = start; at < bytes.size; at++)
        for (int step = 1; step <= 256; step++) {
            bytes.data[at] = (char)(bytes.data[at] + 1);
            struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&bytes));
            if (tfs_schema_decode(&cursor, &decoded, &error) != 0) {
                assert_true(error.code == EIO && step != 256);
                continue;
            }
            assert_true(step != 256 || tfs_schema_equivalent(schema, decoded));
            size_t found = partition_of_pair(decoded, 3, tfs_slice_of("x"));
            assert_true(found == TFS_NO_PARTITION || found < tfs_partition_count(decoded));
            tfs_schema_release(decoded);
        }
    tfs_buffer_destroy(&bytes);
    tfs_schema_release(schema);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hash_is_pinned),
        cmocka_unit_test(any_columns_of_any_key_can_be_hashed_and_ranged),
        cmocka_unit_test(longest_key_hashes_as_its_columns_joined),
        cmocka_unit_test(keys_between_ranges_have_no_partition),
        cmocka_unit_test(partitions_are_numbered_by_range_and_then_by_each_level),
        cmocka_unit_test(nothing_lies_between_neighbouring_integers),
        cmocka_unit_test(broken_rules_are_named),
        cmocka_unit_test(encoding_is_pinned_and_damage_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

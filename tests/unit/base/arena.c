#include "base/arena.h"

#include "support/unit.h"

TEST(allocations_never_overlap_and_arrays_are_aligned_and_zeroed)
{
    enum {
        COUNT = 500
    };
    uint64_t seed = 1;
    struct tfs_arena arena = {0};
    for (size_t round = 0; round < 3; round++) {
        struct tfs_slice made[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            size_t size = unit_below(&seed, (size_t)1 << unit_below(&seed, i % 50 == 0 ? 20 : 9));
            bool is_array = unit_below(&seed, 2) == 0;
            char *bytes =
                is_array ? tfs_arena_array(&arena, size, 1) : tfs_arena_bytes(&arena, size);
            assert_non_null(bytes);
            assert_true(!is_array || (uintptr_t)bytes % 16 == 0);
            for (size_t at = 0; is_array && at < size; at++)
                assert_int_equal(bytes[at], 0);
            made[i] = (struct tfs_slice){memset(bytes, (int)(i % 127) + 1, size), size};
        }
        for (size_t i = 0; i < COUNT; i++) {
            for (size_t at = 0; at < made[i].size; at++)
                assert_int_equal(made[i].data[at], i % 127 + 1);
        }
        tfs_arena_reset(&arena);
        assert_in_range(arena.bytes, 0, 256 * TFS_KIB);
    }
    tfs_arena_destroy(&arena);
}

TEST(size_that_overflows_is_refused)
{
    struct tfs_arena arena = {0};
    assert_null(tfs_arena_array(&arena, SIZE_MAX / 8 + 2, 8));
    assert_null(tfs_arena_bytes(&arena, SIZE_MAX - 8));
    assert_string_equal(tfs_arena_string(&arena, (struct tfs_slice){"still usable", 5}), "still");
    tfs_arena_destroy(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_never_overlap_and_arrays_are_aligned_and_zeroed),
        cmocka_unit_test(size_that_overflows_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

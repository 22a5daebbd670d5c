#include "base/cache.h"

#include "support/unit.h"

#define VALUE_BYTES (10 * TFS_KIB)
/* Room for three values, and what the cache spends on each. */
#define LIMIT_BYTES (3 * VALUE_BYTES + TFS_KIB)

struct value {
    int loads, drops;
    bool broken;
};

static void drop(void *value)
{
    ((struct value *)value)->drops++;
}

static int load(void *context, struct tfs_cache_value *out, struct tfs_error *error)
{
    struct value *value = context;
    if (value->broken)
        return tfs_fail(error, EIO, "it is broken");
    value->loads++;
    *out = (struct tfs_cache_value){value, VALUE_BYTES, drop};
    return 0;
}

static struct tfs_cache_entry *get(struct tfs_cache *cache, struct value *values, uint64_t item)
{
    struct tfs_error error;
    struct tfs_cache_entry *entry;
    OK(tfs_cache_get(cache, (struct tfs_cache_key){.item = item}, load, &values[item], &entry,
                     &error));
    assert_ptr_equal(tfs_cache_data(entry), &values[item]);
    return entry;
}

TEST(least_recently_used_value_goes_first_and_a_held_one_never)
{
    struct tfs_error error;
    struct tfs_env env = tfs_env_system();
    struct tfs_cache *cache;
    struct value values[4] = {0};
    OK(tfs_cache_create(&env, LIMIT_BYTES, &cache, &error));
    struct tfs_cache_entry *held = get(cache, values, 0);
    const uint64_t uses[] = {1, 2, 1, 3, 1};
    for (size_t i = 0; i < TFS_COUNT(uses); i++)
        tfs_cache_release(get(cache, values, uses[i]));
    for (size_t i = 0; i < TFS_COUNT(values); i++) {
        assert_int_equal(values[i].loads, 1);
        assert_int_equal(values[i].drops, i == 2);
    }
    tfs_cache_release(held);
    tfs_cache_destroy(cache);
    for (size_t i = 0; i < TFS_COUNT(values); i++)
        assert_int_equal(values[i].drops, 1);
}

TEST(failed_load_is_not_remembered)
{
    struct tfs_error error;
    struct tfs_env env = tfs_env_system();
    struct tfs_cache *cache;
    struct tfs_cache_entry *entry;
    struct value value = {.broken = true};
    OK(tfs_cache_create(&env, LIMIT_BYTES, &cache, &error));
    REFUSED(tfs_cache_get(cache, (struct tfs_cache_key){0}, load, &value, &entry, &error), EIO,
            "broken");
    value.broken = false;
    tfs_cache_release(get(cache, &value, 0));
    assert_int_equal(value.loads, 1);
    tfs_cache_destroy(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(least_recently_used_value_goes_first_and_a_held_one_never),
        cmocka_unit_test(failed_load_is_not_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

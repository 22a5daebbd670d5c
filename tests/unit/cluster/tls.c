/* Both ends of TLS, with no socket. */
#include "cluster/wire/tls.h"
#include "base/file.h"
#include "support/unit.h"

#include <openssl/err.h>

struct pair {
    struct unit_world *world;
    struct tfs_tls_key *key;
    struct tfs_tls *ends[2];
};

/* Gives one end's output to the other, which must find `wanted` in it. Returns its size. */
static size_t carry(const struct pair *pair, size_t from, struct tfs_slice wanted)
{
    struct tfs_error error;
    struct tfs_buffer sent = {0};
    struct tfs_buffer plain = {0};
    tfs_tls_drain(pair->ends[from], &sent);
    OK(tfs_tls_decrypt(pair->ends[1 - from], tfs_buffer_slice(&sent), &plain, &error));
    assert_int_equal(plain.size, wanted.size);
    assert_true(wanted.size == 0 || tfs_slice_equal(tfs_buffer_slice(&plain), wanted));
    size_t size = sent.size;
    tfs_buffer_destroy(&sent);
    tfs_buffer_destroy(&plain);
    return size;
}

static struct pair join(void)
{
    struct tfs_error error;
    struct tfs_path path;
    struct pair pair = {.world = unit_world_create(TFS_MIB, 0)};
    struct tfs_env *env = &pair.world->env;
    OK(tfs_path_format(&path, &error, "%s/key", pair.world->directory));
    OK(tfs_file_replace(env, path.text, tfs_slice_of("0123456789abcdef0123456789abcdef"), &error));
    OK(tfs_tls_key_load(env, path.text, &pair.key, &error));
    for (size_t i = 0; i < 2; i++)
        OK(tfs_tls_create(pair.key, i == 0, &pair.ends[i], &error));
    for (size_t flight = 0; flight < 3; flight++)
        carry(&pair, flight % 2, tfs_slice_of(""));
    assert_true(tfs_tls_ready(pair.ends[0]) && tfs_tls_ready(pair.ends[1]));
    return pair;
}

static void part(const struct pair *pair)
{
    tfs_tls_destroy(pair->ends[0]);
    tfs_tls_destroy(pair->ends[1]);
    tfs_tls_key_destroy(pair->key);
    unit_world_destroy(pair->world);
}

TEST(an_unrelated_error_on_the_thread_closes_no_connection)
{
    struct tfs_error error;
    struct pair pair = join();
    OK(tfs_tls_encrypt(pair.ends[0], tfs_slice_of("hi"), &error));
    ERR_raise(ERR_LIB_USER, ERR_R_INTERNAL_ERROR);
    carry(&pair, 0, tfs_slice_of("hi"));
    part(&pair);
}

/* A key update shows as a record more. */
TEST(each_sender_changes_its_key_after_64_mib)
{
    static const char zeros[TFS_MIB];
    struct tfs_slice bytes = {zeros, sizeof zeros};
    struct tfs_error error;
    struct pair pair = join();
    size_t usual = 0;
    for (size_t sent_mib = 0; sent_mib < 66; sent_mib++) {
        for (size_t from = 0; from < 2; from++) {
            OK(tfs_tls_encrypt(pair.ends[from], bytes, &error));
            size_t size = carry(&pair, from, bytes);
            usual = usual == 0 ? size : usual;
            assert_int_equal(size > usual, sent_mib == 64);
        }
    }
    part(&pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unrelated_error_on_the_thread_closes_no_connection),
        cmocka_unit_test(each_sender_changes_its_key_after_64_mib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/network.h"

#include "support/unit.h"

TEST(addresses_are_read_and_only_loopback_numbers_count_as_loopback)
{
    static const struct {
        const char *text, *host;
        uint16_t port;
        bool loopback;
    } cases[] = {
        {"127.0.0.1:7051", "127.0.0.1", 7051, true},
        {"127.9.8.7:0", "127.9.8.7", 0, true},
        {"localhost:65535", "127.0.0.1", 65535, true},
        {"[::1]:1", "::1", 1, true},
        {"[::]:1", "::", 1, false},
        {"0.0.0.0:1", "0.0.0.0", 1, false},
        {"192.0.2.127:1", "192.0.2.127", 1, false},
        {"127.0.0.1.invalid:1", "127.0.0.1.invalid", 1, false},
    };
    struct tfs_error error;
    struct tfs_address address;
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        OK(tfs_address_parse(cases[i].text, &address, &error));
        assert_string_equal(address.host, cases[i].host);
        assert_int_equal(address.port, cases[i].port);
        assert_int_equal(tfs_address_is_loopback(&address), cases[i].loopback);
    }
}

TEST(malformed_address_is_refused)
{
    static const char *const cases[] = {"",     "a",    ":1",    "a:",   "a:65536", "a:-1",
                                        "a:1x", "a: 1", "::1:1", "[]:1", "[::1]"};
    struct tfs_error error;
    struct tfs_address address;
    for (size_t i = 0; i < TFS_COUNT(cases); i++)
        REFUSED(tfs_address_parse(cases[i], &address, &error), EINVAL, "HOST:PORT");
    char text[TFS_HOST_BYTES + 3];
    memset(text, 'a', TFS_HOST_BYTES);
    memcpy(text + TFS_HOST_BYTES, ":1", 3);
    REFUSED(tfs_address_parse(text, &address, &error), EINVAL, "HOST:PORT");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_read_and_only_loopback_numbers_count_as_loopback),
        cmocka_unit_test(malformed_address_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/network.h"

#include <arpa/inet.h>
#include <stdlib.h>

static bool parse_port(const char *text, uint16_t *port)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    *port = (uint16_t)number;
    return text[0] >= '0' && text[0] <= '9' && *end == '\0' && number <= UINT16_MAX;
}

int tfs_address_parse(const char *text, struct tfs_address *address, struct tfs_error *error)
{
    *address = (struct tfs_address){0};
    const char *colon = strrchr(text, ':');
    struct tfs_slice host = {text, colon == NULL ? 0 : (size_t)(colon - text)};
    bool bracketed = host.size >= 2 && text[0] == '[' && text[host.size - 1] == ']';
    if (bracketed)
        host = (struct tfs_slice){text + 1, host.size - 2};
    if (colon == NULL || host.size == 0 || host.size >= TFS_HOST_BYTES ||
        (!bracketed && strchr(text, ':') != colon) || !parse_port(colon + 1, &address->port))
        return tfs_fail(error, EINVAL, "\"%.300s\" is not an address: use HOST:PORT or [IPV6]:PORT",
                        text);
    if (tfs_slice_equal(host, tfs_slice_of("localhost")))
        host = tfs_slice_of("127.0.0.1");
    memcpy(address->host, host.data, host.size);
    return 0;
}

bool tfs_address_is_loopback(const struct tfs_address *address)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, address->host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, address->host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

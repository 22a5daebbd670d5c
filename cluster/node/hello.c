#include "cluster/node/hello.h"

#include <stdio.h>
#include <stdlib.h>

int tfs_address_normalize(const char *given, char address[TFS_ADDRESS_BYTES],
                          struct tfs_error *error)
{
    struct tfs_address parts;
    TFS_TRY(tfs_address_parse(given, &parts, error));
    if (parts.port == 0)
        return tfs_fail(error, EINVAL, "%s needs a port from 1 to 65535", given);
    memset(address, 0, TFS_ADDRESS_BYTES);
    snprintf(address, TFS_ADDRESS_BYTES, strchr(parts.host, ':') != NULL ? "[%s]:%u" : "%s:%u",
             parts.host, (unsigned)parts.port);
    return 0;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

int tfs_seeds_parse(const char *list, struct tfs_seeds *seeds, struct tfs_error *error)
{
    *seeds = (struct tfs_seeds){0};
    for (bool more = true; more; list++) {
        char given[2 * TFS_ADDRESS_BYTES];
        size_t size = strcspn(list, ",");
        snprintf(given, sizeof given, "%.*s", (int)TFS_MIN(size, sizeof given), list);
        if (seeds->count == TFS_MAX_SEEDS)
            return tfs_fail(error, EINVAL, "name at most %d masters", TFS_MAX_SEEDS);
        TFS_TRY(tfs_address_normalize(given, seeds->addresses[seeds->count++], error));
        list += size;
        more = *list == ',';
    }
    qsort(seeds->addresses, seeds->count, TFS_ADDRESS_BYTES, by_text);
    for (size_t i = 1; i < seeds->count; i++)
        if (strcmp(seeds->addresses[i - 1], seeds->addresses[i]) == 0)
            return tfs_fail(error, EINVAL, "%s is named twice", seeds->addresses[i]);
    return 0;
}

void tfs_hello_encode(struct tfs_buffer *out, const struct tfs_hello *hello)
{
    tfs_buffer_put_varint(out, hello->server_id);
    tfs_buffer_put_u64(out, hello->cluster_id);
    tfs_buffer_put_varint(out, hello->seeds.count);
    for (size_t i = 0; i < hello->seeds.count; i++)
        tfs_buffer_put_slice(out, tfs_slice_of(hello->seeds.addresses[i]));
    tfs_cluster_encode(out, &hello->cluster);
}

static int decode(struct tfs_slice bytes, struct tfs_hello *hello, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    hello->server_id = tfs_cursor_varint(&cursor);
    hello->cluster_id = tfs_cursor_u64(&cursor);
    size_t count = tfs_cursor_count(&cursor);
    cursor.failed |= count > TFS_MAX_SEEDS || hello->server_id == 0;
    while (!cursor.failed && hello->seeds.count < count)
        tfs_address_decode(&cursor, hello->seeds.addresses[hello->seeds.count++]);
    return tfs_cluster_decode(&cursor, &hello->cluster, error);
}

int tfs_hello_ask(struct tfs_wire *wire, const char *address, int64_t deadline_us,
                  struct tfs_hello *hello, struct tfs_error *error)
{
    static const char operation = TFS_NODE_HELLO;
    struct tfs_wire_message message = {
        address, TFS_LANE_CONTROL, TFS_SERVICE_NODE, {&operation, 1}};
    struct tfs_buffer reply = {0};
    enum tfs_delivery delivery;
    *hello = (struct tfs_hello){0};
    int code = tfs_wire_call(wire, &message, deadline_us, &reply, &delivery, error);
    if (code == 0)
        code = decode(tfs_buffer_slice(&reply), hello, error);
    tfs_buffer_destroy(&reply);
    /* A server that has a key tells a stranger nothing. */
    if (delivery != TFS_ANSWERED && (code == ECONNRESET || code == EPIPE || code == EIO))
        return tfs_fail(
            error, code,
            "%s would not talk; if it has a key file, give the same with key_file=", address);
    return code;
}

/* Rows shaped like TPC-H lineitem, keyed by order and line. This is not the official generator. */
#include "generator.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    FIRST_ORDER_DAY = 8035, /* 1992-01-01 */
    ORDER_DAYS = 2406,
    TODAY = 9298, /* 1995-06-17 */
};

static const char *const INSTRUCTIONS[] = {"DELIVER IN PERSON", "COLLECT COD", "NONE",
                                           "TAKE BACK RETURN"};
static const char *const MODES[] = {"REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"};
static const char *const WORDS[] = {
    "crates",  "pallets", "invoices", "parcels", "refunds", "ledgers", "quietly", "slowly",
    "rarely",  "late",    "fragile",  "urgent",  "spare",   "sealed",  "heavy",   "arrive",
    "wait",    "move",    "settle",   "return",  "beside",  "under",   "after",   "the",
    "against", "dock",    "yard,",    "again.",  "north",   "twice;",  "boxed",   "overnight",
};

/* Orders have one to seven lines, and use eight of every 32 order numbers. */
static void fill_keys(struct key *keys, size_t rows)
{
    uint64_t state = 0;
    size_t row = 0;
    for (uint64_t order = 0; row < rows; order++) {
        unsigned lines = between(&state, 1, 7);
        for (unsigned line = 1; line <= lines && row < rows; line++)
            keys[row++] = (struct key){order / 8 * 32 + order % 8 + 1, line};
    }
}

static void print_comment(uint64_t *state)
{
    char text[64];
    int length = (int)between(state, 10, 43);
    for (int used = 0; used < length;)
        used += sprintf(text + used, "%s ", PICK(WORDS, state));
    text[text[length - 1] == ' ' ? length - 1 : length] = '\0';
    printf(strchr(text, ',') ? "\"%s\"\n" : "%s\n", text);
}

static void print_row(struct key key, uint64_t seed)
{
    uint64_t order_state = key.major ^ seed << 48;
    uint64_t state = next(&order_state) + key.minor;
    unsigned ordered = FIRST_ORDER_DAY + between(&order_state, 0, ORDER_DAYS - 1);
    unsigned shipped = ordered + between(&state, 1, 121);
    unsigned received = shipped + between(&state, 1, 30);
    unsigned part = between(&state, 1, 200000);
    unsigned supplier = between(&state, 1, 10000);
    unsigned quantity = between(&state, 1, 50);
    unsigned cents = quantity * (90000 + part / 10 % 20001 + 100 * (part % 1000));
    unsigned discount = between(&state, 0, 10);
    unsigned tax = between(&state, 0, 8);
    int returned = received > TODAY ? 'N' : "AR"[next(&state) % 2];

    printf("%" PRIu64 ",%u,%u,%u,%u.00,%u.%02u,0.%02u,0.%02u,%c,%c,", key.major, key.minor, part,
           supplier, quantity, cents / 100, cents % 100, discount, tax, returned,
           shipped > TODAY ? 'O' : 'F');
    print_date(shipped);
    print_date(ordered + between(&state, 30, 90));
    print_date(received);
    printf("%s,", PICK(INSTRUCTIONS, &state));
    printf("%s,", PICK(MODES, &state));
    print_comment(&state);
}

int main(int argc, char **argv)
{
    static const struct shape lineitem = {
        "l_orderkey,l_linenumber,l_partkey,l_suppkey,l_quantity,l_extendedprice,l_discount,l_tax,"
        "l_returnflag,l_linestatus,l_shipdate,l_commitdate,l_receiptdate,l_shipinstruct,"
        "l_shipmode,l_comment",
        fill_keys, print_row};
    return generate(&lineitem, argc, argv);
}

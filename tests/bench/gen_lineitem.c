/* Writes a CSV shaped like TPC-H lineitem to standard output.
 *
 *     gen_lineitem ROWS [--shuffle] [--seed N]
 *
 * The keys depend on ROWS alone and the other columns on the seed, so a second
 * seed gives an upsert of the first. This is not the official TPC-H generator.
 */
#include <getopt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    FIRST_ORDER_DAY = 8035, /* 1992-01-01 */
    ORDER_DAYS = 2406,
    TODAY = 9298, /* 1995-06-17 */
    SECONDS_PER_DAY = 86400,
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

struct key {
    uint64_t order;
    unsigned line;
};

/* SplitMix64. */
static uint64_t next(uint64_t *state)
{
    uint64_t z = (*state += 0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

static unsigned between(uint64_t *state, unsigned low, unsigned high)
{
    return low + (unsigned)(next(state) % (high - low + 1));
}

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

static void shuffle_keys(struct key *keys, size_t rows, uint64_t seed)
{
    for (size_t left = rows; left > 1; left--) {
        size_t pick = next(&seed) % left;
        struct key last = keys[left - 1];
        keys[left - 1] = keys[pick];
        keys[pick] = last;
    }
}

static void print_date(unsigned day)
{
    time_t seconds = (time_t)day * SECONDS_PER_DAY;
    struct tm date;
    gmtime_r(&seconds, &date);
    printf("%04d-%02d-%02d,", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
}

static void print_comment(uint64_t *state)
{
    char text[64];
    int length = (int)between(state, 10, 43);
    for (int used = 0; used < length;)
        used += sprintf(text + used, "%s ", WORDS[next(state) % COUNT(WORDS)]);
    text[text[length - 1] == ' ' ? length - 1 : length] = '\0';
    printf(strchr(text, ',') ? "\"%s\"\n" : "%s\n", text);
}

static void print_row(struct key key, uint64_t seed)
{
    uint64_t order_state = key.order ^ seed << 48;
    uint64_t state = next(&order_state) + key.line;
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

    printf("%" PRIu64 ",%u,%u,%u,%u.00,%u.%02u,0.%02u,0.%02u,%c,%c,", key.order, key.line, part,
           supplier, quantity, cents / 100, cents % 100, discount, tax, returned,
           shipped > TODAY ? 'O' : 'F');
    print_date(shipped);
    print_date(ordered + between(&state, 30, 90));
    print_date(received);
    printf("%s,", INSTRUCTIONS[next(&state) % COUNT(INSTRUCTIONS)]);
    printf("%s,", MODES[next(&state) % COUNT(MODES)]);
    print_comment(&state);
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return end != text && *end == '\0';
}

static int usage(void)
{
    fputs("usage: gen_lineitem ROWS [--shuffle] [--seed N]\n", stderr);
    return 2;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"shuffle", no_argument, NULL, 'x'},
        {"seed", required_argument, NULL, 's'},
        {0},
    };
    uint64_t rows = 0, seed = 1;
    bool shuffle = false;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'x')
            shuffle = true;
        else if (option != 's' || !parse_number(optarg, &seed))
            return usage();
    }
    if (optind != argc - 1 || !parse_number(argv[optind], &rows) || rows == 0)
        return usage();

    struct key *keys = calloc(rows, sizeof *keys);
    if (keys == NULL) {
        perror("gen_lineitem");
        return 1;
    }
    fill_keys(keys, rows);
    if (shuffle)
        shuffle_keys(keys, rows, seed);

    puts("l_orderkey,l_linenumber,l_partkey,l_suppkey,l_quantity,l_extendedprice,l_discount,l_tax,"
         "l_returnflag,l_linestatus,l_shipdate,l_commitdate,l_receiptdate,l_shipinstruct,"
         "l_shipmode,l_comment");
    for (size_t row = 0; row < rows; row++)
        print_row(keys[row], seed);
    free(keys);
    return fclose(stdout) == 0 ? 0 : 1;
}

#include "generator.h"

#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    SECONDS_PER_DAY = 86400
};

static struct tm print_day_of(time_t seconds)
{
    struct tm date;
    gmtime_r(&seconds, &date);
    printf("%04d-%02d-%02d", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
    return date;
}

void print_date(unsigned day)
{
    print_day_of((time_t)day * SECONDS_PER_DAY);
    putchar(',');
}

void print_timestamp(uint64_t time_ms)
{
    struct tm date = print_day_of((time_t)(time_ms / 1000));
    printf(" %02d:%02d:%02d", date.tm_hour, date.tm_min, date.tm_sec);
    int digits = 3;
    unsigned fraction = time_ms % 1000;
    for (; fraction > 0 && fraction % 10 == 0; fraction /= 10)
        digits--;
    if (fraction > 0)
        printf(".%0*u", digits, fraction);
    putchar(',');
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

static bool parse_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return end != text && *end == '\0';
}

static int usage(const char *program)
{
    fprintf(stderr, "usage: %s ROWS [--shuffle] [--seed N]\n", program);
    return 2;
}

int generate(const struct shape *shape, int argc, char **argv)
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
            return usage(argv[0]);
    }
    if (optind != argc - 1 || !parse_number(argv[optind], &rows) || rows == 0)
        return usage(argv[0]);

    struct key *keys = calloc(rows, sizeof *keys);
    if (keys == NULL) {
        perror(argv[0]);
        return 1;
    }
    shape->fill_keys(keys, rows);
    if (shuffle)
        shuffle_keys(keys, rows, seed);

    puts(shape->header);
    for (size_t row = 0; row < rows; row++)
        shape->print_row(keys[row], seed);
    free(keys);
    return fclose(stdout) == 0 ? 0 : 1;
}

/* The tables that printing looks things up in, which the preprocessor spells out. */
#include "column/text/print.h"

/* ENTRY for each of so many numbers from n. */
#define TEN(ENTRY, n)                                                                         \
    ENTRY(n), ENTRY((n) + 1), ENTRY((n) + 2), ENTRY((n) + 3), ENTRY((n) + 4), ENTRY((n) + 5), \
        ENTRY((n) + 6), ENTRY((n) + 7), ENTRY((n) + 8), ENTRY((n) + 9)
#define HUNDRED(ENTRY, n)                                                                       \
    TEN(ENTRY, n), TEN(ENTRY, (n) + 10), TEN(ENTRY, (n) + 20), TEN(ENTRY, (n) + 30),            \
        TEN(ENTRY, (n) + 40), TEN(ENTRY, (n) + 50), TEN(ENTRY, (n) + 60), TEN(ENTRY, (n) + 70), \
        TEN(ENTRY, (n) + 80), TEN(ENTRY, (n) + 90)

const uint64_t tfs_powers_of_ten[TFS_MAX_WORD_POWER + 1] = {
    1U,
    10U,
    100U,
    1000U,
    10000U,
    100000U,
    1000000U,
    10000000U,
    100000000U,
    1000000000U,
    10000000000U,
    100000000000U,
    1000000000000U,
    10000000000000U,
    100000000000000U,
    1000000000000000U,
    10000000000000000U,
    100000000000000000U,
    1000000000000000000U,
    10000000000000000000U,
};

/* Each of these appends a digit to a hexadecimal literal, where it lands in the next lower byte. */
#define LAST(n) n##00, n##01, n##02, n##03, n##04, n##05, n##06, n##07, n##08, n##09
#define THIRD(n)                                                                               \
    LAST(n##00), LAST(n##01), LAST(n##02), LAST(n##03), LAST(n##04), LAST(n##05), LAST(n##06), \
        LAST(n##07), LAST(n##08), LAST(n##09)
#define SECOND(n)                                                                       \
    THIRD(n##00), THIRD(n##01), THIRD(n##02), THIRD(n##03), THIRD(n##04), THIRD(n##05), \
        THIRD(n##06), THIRD(n##07), THIRD(n##08), THIRD(n##09)

const uint32_t tfs_four_digits[10000] = {
    SECOND(0x00), SECOND(0x01), SECOND(0x02), SECOND(0x03), SECOND(0x04),
    SECOND(0x05), SECOND(0x06), SECOND(0x07), SECOND(0x08), SECOND(0x09),
};

/* From March on, every five months take 153 days. */
#define MONTH(day) ((((day)*5 + 2) / 153 + 2) % 12 + 1)
#define DAY(day) (((day)*5 + 2) % 153 / 5 + 1)
#define MONTH_AND_DAY(day)                                                           \
    {                                                                                \
        '-', '0' + MONTH(day) / 10, '0' + MONTH(day) % 10, '-', '0' + DAY(day) / 10, \
            '0' + DAY(day) % 10                                                      \
    }

const char tfs_month_and_day[400][8] = {
    HUNDRED(MONTH_AND_DAY, 0),
    HUNDRED(MONTH_AND_DAY, 100),
    HUNDRED(MONTH_AND_DAY, 200),
    HUNDRED(MONTH_AND_DAY, 300),
};

/* Readings of sensors, one every ten seconds, keyed by sensor and time. Three of the doubles are
 * short decimals, as an instrument gives them, and one has all the digits of a computed value. */
#include "generator.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_SECOND UINT64_C(1767225600) /* 2026-01-01 */

enum {
    READINGS_PER_SENSOR = 3000,
    STEP_SECONDS = 10,
    SENSORS_PER_SITE = 40
};

static void fill_keys(struct key *keys, size_t rows)
{
    for (size_t row = 0; row < rows; row++)
        keys[row] = (struct key){row / READINGS_PER_SENSOR, row % READINGS_PER_SENSOR};
}

/* From 0 up to 1. */
static double uniform(uint64_t *state)
{
    return (double)(next(state) >> 11) * 0x1p-53;
}

/* Never a whole number, which DuckDB would print with a ".0". */
static void print_measured(double value, unsigned unit)
{
    unsigned units = (unsigned)(value * unit);
    printf("%g,", (double)(units + (units % unit == 0)) / unit);
}

/* With the fewest digits that read back the same. */
static void print_computed(double value)
{
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    puts(text);
}

static void print_row(struct key key, uint64_t seed)
{
    uint64_t sensor_state = key.major ^ seed << 48;
    uint64_t state = next(&sensor_state) + key.minor;
    double level = uniform(&sensor_state);
    double wave = sin(key.minor / 400.0 + 6 * level);

    printf("site-%04u/sensor-%02u,", (unsigned)(key.major / SENSORS_PER_SITE),
           (unsigned)(key.major % SENSORS_PER_SITE));
    print_timestamp((FIRST_SECOND + (uint64_t)key.minor * STEP_SECONDS) * 1000);
    print_measured(12 + 10 * level + 6 * wave + uniform(&state), 100);
    print_measured(55 - 20 * wave + 4 * uniform(&state), 10);
    print_measured(990 + 30 * level + 3 * wave + uniform(&state), 100);
    print_computed(40 + 200 * level + 25 * wave + 10 * uniform(&state));
}

int main(int argc, char **argv)
{
    static const struct shape series = {"sensor,taken,temperature,humidity,pressure,power",
                                        fill_keys, print_row};
    return generate(&series, argc, argv);
}

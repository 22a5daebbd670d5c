#include "base/units.h"

#include <inttypes.h>
#include <strings.h>

struct unit {
    const char *suffix;
    int64_t factor;
};

static const struct unit size_units[] = {
    {"", 1}, {"k", 1LL << 10}, {"m", 1LL << 20}, {"g", 1LL << 30}, {"t", 1LL << 40},
};

/* Ascending. Weeks are read but never printed. */
static const struct unit duration_units[] = {
    {"ms", TFS_MILLISECOND_US},  {"s", TFS_SECOND_US},         {"m", TFS_SECOND_US * 60},
    {"h", TFS_SECOND_US * 3600}, {"d", TFS_SECOND_US * 86400}, {"w", TFS_SECOND_US * 86400 * 7},
};

static bool parse(struct tfs_slice text, const struct unit *units, size_t unit_count, int64_t *out)
{
    int64_t number = 0;
    size_t digits = 0;
    for (; digits < text.size && text.data[digits] >= '0' && text.data[digits] <= '9'; digits++) {
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, text.data[digits] - '0', &number))
            return false;
    }
    size_t left = text.size - digits;
    for (size_t i = 0; i < unit_count && digits > 0; i++) {
        const char *suffix = units[i].suffix;
        if (strlen(suffix) == left && strncasecmp(text.data + digits, suffix, left) == 0)
            return !__builtin_mul_overflow(number, units[i].factor, out);
    }
    return false;
}

bool tfs_size_parse(struct tfs_slice text, uint64_t *bytes)
{
    int64_t parsed = 0;
    bool valid = parse(text, size_units, TFS_COUNT(size_units), &parsed);
    *bytes = (uint64_t)parsed;
    return valid;
}

bool tfs_duration_parse(struct tfs_slice text, int64_t *duration_us)
{
    *duration_us = 0;
    return tfs_slice_equal(text, tfs_slice_of("0")) ||
           parse(text, duration_units, TFS_COUNT(duration_units), duration_us);
}

void tfs_duration_format(struct tfs_buffer *out, int64_t duration_us)
{
    size_t unit = duration_us == 0 ? 1 : TFS_COUNT(duration_units) - 2;
    while (unit > 0 && duration_us % duration_units[unit].factor != 0)
        unit--;
    tfs_buffer_printf(out, "%" PRId64 "%s", duration_us / duration_units[unit].factor,
                      duration_units[unit].suffix);
}

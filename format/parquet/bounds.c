#include "format/parquet/bounds.h"

#include <math.h>

static void bound_integers(const int64_t *values, size_t count, struct tfs_parquet_bounds *out)
{
    int64_t min = values[0];
    int64_t max = values[0];
    /* From both ends at once, which halves the chain of dependent comparisons. */
    for (size_t i = 0; i < (count + 1) / 2; i++) {
        int64_t low = TFS_MIN(values[i], values[count - 1 - i]);
        int64_t high = TFS_MAX(values[i], values[count - 1 - i]);
        min = TFS_MIN(min, low);
        max = TFS_MAX(max, high);
    }
    out->min.integer = min;
    out->max.integer = max;
}

static void bound_reals(const double *values, size_t count, struct tfs_parquet_bounds *out)
{
    double min = INFINITY;
    double max = -INFINITY;
    size_t nans = 0;
    for (size_t i = 0; i < count; i++) {
        min = TFS_MIN(values[i], min);
        max = TFS_MAX(values[i], max);
        nans += isnan(values[i]) != 0;
    }
    out->min.real = nans == count ? NAN : min;
    out->max.real = nans > 0 ? NAN : max;
    out->nans = nans;
}

static void bound_wides(const tfs_int128 *values, size_t count, struct tfs_parquet_bounds *out)
{
    tfs_int128 min = values[0];
    tfs_int128 max = values[0];
    for (size_t i = 1; i < count; i++) {
        min = TFS_MIN(min, values[i]);
        max = TFS_MAX(max, values[i]);
    }
    out->min.wide = min;
    out->max.wide = max;
}

/* One byte more than a bound is enough to show that a value must be cut, and where. */
static struct tfs_slice clip(struct tfs_slice value)
{
    return (struct tfs_slice){value.data, TFS_MIN(value.size, (size_t)TFS_PARQUET_BOUND_BYTES + 1)};
}

/* A number that orders values by their first 8 bytes. */
static uint64_t prefix_of(struct tfs_slice value)
{
    return __builtin_bswap64(tfs_parquet_word_at(value, 0));
}

static void bound_bytes(const struct tfs_slice *values, size_t count,
                        struct tfs_parquet_bounds *out)
{
    struct tfs_slice min = clip(values[0]);
    struct tfs_slice max = min;
    uint64_t min_prefix = prefix_of(min);
    uint64_t max_prefix = min_prefix;
    for (size_t i = 1; i < count; i++) {
        uint64_t prefix = prefix_of(values[i]);
        if (prefix >= max_prefix && tfs_slice_compare(clip(values[i]), max) > 0) {
            max = clip(values[i]);
            max_prefix = prefix;
        } else if (prefix <= min_prefix && tfs_slice_compare(clip(values[i]), min) < 0) {
            min = clip(values[i]);
            min_prefix = prefix;
        }
    }
    out->min.bytes = min;
    out->max.bytes = max;
}

/* The start of the character that holds the byte at `offset`. In binary, each byte is one. */
static size_t character_start(const char *bytes, size_t offset, bool is_text)
{
    while (is_text && offset > 0 && ((uint8_t)bytes[offset] & 0xc0) == 0x80)
        offset--;
    return offset;
}

/* Makes a prefix greater than all that begins with it, by raising the last byte of the last
 * character that stays one. Returns the new size, which is 0 if there is no such character. */
static size_t raise_prefix(char *bytes, size_t size, bool is_text)
{
    for (; size > 0; size = character_start(bytes, size - 1, is_text)) {
        uint8_t last = (uint8_t)bytes[size - 1];
        if (is_text ? last != 0x7f && last < 0xbf : last != 0xff) {
            bytes[size - 1] = (char)(last + 1);
            break;
        }
    }
    return size;
}

static int keep_bytes(bool is_text, struct tfs_arena *arena, struct tfs_parquet_bounds *bounds,
                      struct tfs_error *error)
{
    struct tfs_slice *min = &bounds->min.bytes;
    struct tfs_slice *max = &bounds->max.bytes;
    char *max_copy = tfs_arena_string(arena, *max);
    if (max_copy == NULL || !tfs_arena_keep(arena, min))
        return tfs_no_memory(error);
    max->data = max_copy;
    if (min->size > TFS_PARQUET_BOUND_BYTES) {
        min->size = character_start(min->data, TFS_PARQUET_BOUND_BYTES, is_text);
        bounds->exact = false;
    }
    if (max->size > TFS_PARQUET_BOUND_BYTES) {
        size_t size = character_start(max_copy, TFS_PARQUET_BOUND_BYTES, is_text);
        max->size = raise_prefix(max_copy, size, is_text);
        bounds->exact = false;
        bounds->known = max->size > 0;
    }
    return 0;
}

int tfs_parquet_bounds_find(struct tfs_type type, const struct tfs_parquet_values *values,
                            struct tfs_arena *arena, struct tfs_parquet_bounds *out,
                            struct tfs_error *error)
{
    *out = (struct tfs_parquet_bounds){values->count > 0, true, {.wide = 0}, {.wide = 0}, 0};
    if (values->count == 0)
        return 0;
    switch (tfs_type_storage(type)) {
    case TFS_STORE_INTEGER:
        bound_integers(values->integers, values->count, out);
        break;
    case TFS_STORE_REAL:
        bound_reals(values->reals, values->count, out);
        break;
    case TFS_STORE_WIDE:
        bound_wides(values->wides, values->count, out);
        break;
    case TFS_STORE_BYTES:
        bound_bytes(values->bytes, values->count, out);
        return keep_bytes(type.kind == TFS_TEXT, arena, out, error);
    }
    return 0;
}

void tfs_parquet_bounds_merge(enum tfs_storage storage, struct tfs_parquet_bounds *bounds,
                              const struct tfs_parquet_bounds *more)
{
    bounds->known &= more->known;
    bounds->exact &= more->exact;
    bounds->nans += more->nans;
    if (tfs_value_compare(storage, more->min, bounds->min) < 0)
        bounds->min = more->min;
    if (tfs_value_compare(storage, more->max, bounds->max) > 0)
        bounds->max = more->max;
}

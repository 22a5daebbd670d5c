/* Values differ in length and in whether they need quotes, so a plain loop mispredicts about once
 * for each. The vector twin has no branch on either for a value of up to 64 bytes. */
#include "format/print/csv_text.h"

#include "column/text/quoting.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* The place of the first quote among 16 bytes, or 16. */
static inline size_t first_quote(tfs_sixteen_bytes bytes)
{
    tfs_sixteen_bytes quotes = bytes == '"';
    uint64_t low = tfs_word_load((const char *)&quotes);
    uint64_t high = tfs_word_load((const char *)&quotes + 8);
    if ((low | high) == 0)
        return 16;
    return (size_t)(low != 0 ? __builtin_ctzll(low) : 64 + __builtin_ctzll(high)) / 8;
}

static char *double_quotes(char *out, struct tfs_slice text)
{
    for (size_t at = 0; at < text.size;) {
        tfs_sixteen_bytes bytes;
        memcpy(&bytes, text.data + at, sizeof bytes);
        memcpy(out, &bytes, sizeof bytes);
        size_t step = TFS_MIN(text.size - at, sizeof bytes);
        size_t quote = first_quote(bytes);
        if (quote < step) {
            step = quote + 1;
            out[step] = '"';
            out++;
        }
        at += step;
        out += step;
    }
    return out;
}

static inline char *print_plainly(char *out, struct tfs_slice text)
{
    if (tfs_csv_quoting(text, out) == TFS_UNQUOTED)
        return out + text.size;
    *out = '"';
    out = double_quotes(out + 1, text);
    *out = '"';
    return out + 1;
}

/* Inlined, so that each way of printing gets a loop of its own. */
static inline __attribute__((always_inline)) void
print_each(const struct tfs_vector *vector, size_t start, size_t count, char **ends,
           char *(*print)(char *out, struct tfs_slice text))
{
    const struct tfs_slice *values = vector->bytes + start;
    const uint8_t *states = vector->states + start;
    for (size_t i = 0; i < count; i++) {
        char *out = ends[i];
        if (__builtin_expect(states[i] == TFS_SET, true))
            out = print(out, values[i]);
        *out = ',';
        ends[i] = out + 1;
    }
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,bmi,bmi2")))

enum {
    BLOCK_BYTES = 32
};

AVX2 static inline __m256i load(const char *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}

/* These two give a bit for each byte. */
AVX2 static inline uint64_t find_quotes(__m256i bytes)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"')));
}

/* The four bytes that call for quotes differ in their low four bits, so one lookup finds them. */
AVX2 static inline uint64_t find_special(__m256i bytes)
{
    __m256i by_low_bits = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(1, 0, '"', 0, 0, 0, 0, 0, 0, 0, '\n', 0, ',', '\r', 0, 0));
    __m256i same = _mm256_cmpeq_epi8(_mm256_shuffle_epi8(by_low_bits, bytes), bytes);
    return (uint32_t)_mm256_movemask_epi8(same);
}

/* For a value of up to one block, or with `two`, of two. */
AVX2 static inline __attribute__((always_inline)) char *print_short(char *out,
                                                                    struct tfs_slice text, bool two)
{
    if (__builtin_expect(text.size == 0 || text.data[0] == TFS_BOM[0], false))
        return print_plainly(out, text);
    __m256i low = load(text.data);
    __m256i high = two ? load(text.data + BLOCK_BYTES) : low;
    uint64_t quotes = find_quotes(low) | (two ? find_quotes(high) << BLOCK_BYTES : 0);
    uint64_t special = find_special(low) | (two ? find_special(high) << BLOCK_BYTES : 0);
    if (__builtin_expect(_bzhi_u64(quotes, (unsigned)text.size) != 0, false))
        return print_plainly(out, text);
    size_t quoted = _bzhi_u64(special, (unsigned)text.size) != 0;
    *out = '"';
    out += quoted;
    _mm256_storeu_si256((__m256i *)out, low);
    if (two)
        _mm256_storeu_si256((__m256i *)out + 1, high);
    out[text.size] = '"';
    return out + text.size + quoted;
}

AVX2 static inline char *print_one_block(char *out, struct tfs_slice text)
{
    return print_short(out, text, false);
}

AVX2 static inline char *print_any_size(char *out, struct tfs_slice text)
{
    return text.size <= 2 * (size_t)BLOCK_BYTES ? print_short(out, text, true)
                                                : print_plainly(out, text);
}

AVX2 static void print_with_avx2(const struct tfs_vector *vector, size_t start, size_t count,
                                 char **ends)
{
    size_t size_bits = 0;
    for (size_t row = start; row < start + count; row++)
        size_bits |= vector->bytes[row].size;
    if (size_bits < BLOCK_BYTES)
        print_each(vector, start, count, ends, print_one_block);
    else
        print_each(vector, start, count, ends, print_any_size);
}
#endif

void tfs_print_csv_text(const struct tfs_vector *vector, size_t start, size_t count, char **ends,
                        bool with_avx2)
{
#ifdef __x86_64__
    if (with_avx2) {
        print_with_avx2(vector, start, count, ends);
        return;
    }
#endif
    (void)with_avx2;
    print_each(vector, start, count, ends, print_plainly);
}

/* One loop, compiled twice: for AVX2, and for the vectors that every processor has. Each mask has a
 * bit for each byte of a step, and the first byte is the lowest. */
#include "format/csv/steps.h"

#include "column/text/quoting.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define INLINED static inline __attribute__((always_inline))

/* What the two differ in. */
struct instructions {
    uint64_t (*find)(const char *step, char byte);
    bool (*is_unusual)(const char *step);
    /* The bytes with an odd number of marks up to and including them. */
    uint64_t (*odd_so_far)(uint64_t marks);
    uint32_t (*first)(uint64_t mask); /* anything, for an empty one */
    uint32_t (*count)(uint64_t mask);
};

/* Writes offsets in groups, past the last one, since a loop of varying length mispredicts. */
INLINED void put_offsets(struct instructions use, uint32_t *out, uint32_t base, uint64_t mask)
{
    enum {
        GROUP = 12
    };
    do {
#pragma GCC unroll 12
        for (int i = 0; i < GROUP; i++, mask &= mask - 1)
            *out++ = base + use.first(mask);
    } while (mask != 0);
}

INLINED size_t take_steps(struct instructions use, struct tfs_csv_tokenizer *tokenizer,
                          const char *text, size_t at, size_t to, struct tfs_csv_tokens *tokens)
{
    /* The first four describe the byte before a step, in their lowest bit; `was_inside` in all. */
    uint64_t was_inside = tokenizer->place == TFS_CSV_QUOTED ? UINT64_MAX : 0;
    uint64_t was_start = tokenizer->place == TFS_CSV_FIELD_START;
    uint64_t was_quote = tokenizer->place == TFS_CSV_AFTER_QUOTE;
    uint64_t was_cr = tokenizer->after_cr;
    bool unusual = false;
    uint32_t lines = tokenizer->lines;
    uint64_t quoting = tokenizer->dialect.syntax == TFS_SYNTAX_CSV ? UINT64_MAX : 0;
    char delimiter = tokenizer->dialect.delimiter;
    uint32_t *fields = tokens->with_fields ? tokens->fields.items : NULL;
    uint32_t field_count = (uint32_t)tokens->fields.count;
    struct tfs_csv_record_end *record = tokens->records.items + tokens->records.count;

    for (; to - at >= TFS_CSV_STEP_BYTES; at += TFS_CSV_STEP_BYTES) {
        const char *step = text + at;
        uint64_t quotes = use.find(step, '"') & quoting;
        uint64_t crs = use.find(step, '\r');
        uint64_t lfs = use.find(step, '\n');
        uint64_t inside = use.odd_so_far(quotes) ^ was_inside;
        uint64_t breaks = (use.find(step, delimiter) | crs | lfs) & ~inside;

        /* Counting quotes is right as long as each one that opens follows a break or a quote. */
        if ((quotes & inside & ~((breaks | quotes) << 1 | was_start | was_quote)) != 0)
            break;

        /* A field is still at its start if the last byte that is not a space is a break. */
        was_start = (breaks | was_start) > ~(use.find(step, ' ') | breaks);
        unusual |= use.is_unusual(step);
        uint64_t rests_of_crlf = lfs & (crs << 1 | was_cr);
        uint64_t line_ends = (crs | lfs) & ~rests_of_crlf;
        uint64_t field_ends = breaks & ~rests_of_crlf;
        uint64_t record_ends = line_ends & ~inside;
        if (fields != NULL)
            put_offsets(use, fields + field_count, (uint32_t)at, field_ends);
        do {
            /* With no record here, this writes one that is not counted. */
            uint64_t through = record_ends ^ (record_ends - 1);
            *record = (struct tfs_csv_record_end){(uint32_t)at + use.first(record_ends),
                                                  field_count + use.count(field_ends & through),
                                                  lines + use.count(line_ends & through)};
            record += record_ends != 0;
            record_ends &= record_ends - 1;
        } while (record_ends != 0);
        field_count += use.count(field_ends);
        lines += use.count(line_ends);
        was_inside = (uint64_t)((int64_t)inside >> 63);
        was_quote = (quotes & ~inside) >> 63;
        was_cr = crs >> 63;
    }

    tokenizer->place = was_inside  ? TFS_CSV_QUOTED
                       : was_quote ? TFS_CSV_AFTER_QUOTE
                       : was_start ? TFS_CSV_FIELD_START
                                   : TFS_CSV_UNQUOTED;
    tokenizer->after_cr = was_cr;
    tokenizer->unusual |= unusual;
    tokenizer->lines = lines;
    tokens->fields.count = fields != NULL ? field_count : 0;
    tokens->records.count = (size_t)(record - tokens->records.items);
    return at;
}

static inline tfs_sixteen_bytes quarter_of(const char *step, size_t quarter)
{
    tfs_sixteen_bytes bytes;
    memcpy(&bytes, step + quarter * sizeof bytes, sizeof bytes);
    return bytes;
}

/* Each match keeps the bit of its place among eight, and a product adds those up in its top byte.
 */
static inline uint64_t find_portably(const char *step, char byte)
{
    const tfs_sixteen_bytes bits = {1, 2, 4, 8, 16, 32, 64, -128, 1, 2, 4, 8, 16, 32, 64, -128};
    const uint64_t adder = UINT64_C(0x0101010101010101);
    uint64_t mask = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        tfs_sixteen_bytes matches = (quarter_of(step, i) == (signed char)byte) & bits;
        uint64_t halves[2];
        memcpy(halves, &matches, sizeof halves);
        mask |= (halves[0] * adder >> 56 | (halves[1] * adder >> 56) << 8) << 16 * i;
    }
    return mask;
}

static inline bool is_unusual_portably(const char *step)
{
    return tfs_any_byte_set((quarter_of(step, 0) <= 0) | (quarter_of(step, 1) <= 0) |
                            (quarter_of(step, 2) <= 0) | (quarter_of(step, 3) <= 0));
}

static inline uint64_t odd_so_far_portably(uint64_t marks)
{
#pragma GCC unroll 6
    for (unsigned power = 0; power < 6; power++)
        marks ^= marks << (1U << power);
    return marks;
}

static inline uint32_t first_portably(uint64_t mask)
{
    return (uint32_t)__builtin_ctzll(mask | UINT64_C(1) << 63);
}

static inline uint32_t count_bits(uint64_t mask)
{
    return (uint32_t)__builtin_popcountll(mask);
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,bmi,bmi2,pclmul,popcnt")))

AVX2 static inline __m256i half_of(const char *step, size_t half)
{
    return _mm256_loadu_si256((const __m256i *)step + half);
}

AVX2 static inline uint64_t find_avx2(const char *step, char byte)
{
    __m256i wanted = _mm256_set1_epi8(byte);
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(half_of(step, 0), wanted)) |
           (uint64_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(half_of(step, 1), wanted)) << 32;
}

AVX2 static inline bool is_unusual_avx2(const char *step)
{
    __m256i least = _mm256_min_epi8(half_of(step, 0), half_of(step, 1));
    return _mm256_movemask_epi8(_mm256_cmpgt_epi8(_mm256_set1_epi8(1), least)) != 0;
}

AVX2 static inline uint64_t odd_so_far_avx2(uint64_t marks)
{
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)marks), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
}

AVX2 static inline uint32_t first_avx2(uint64_t mask)
{
    return (uint32_t)_tzcnt_u64(mask);
}

AVX2 static size_t take_steps_avx2(struct tfs_csv_tokenizer *tokenizer, const char *text, size_t at,
                                   size_t to, struct tfs_csv_tokens *tokens)
{
    struct instructions avx2 = {find_avx2, is_unusual_avx2, odd_so_far_avx2, first_avx2,
                                count_bits};
    return take_steps(avx2, tokenizer, text, at, to, tokens);
}
#endif

size_t tfs_csv_tokenize_steps(struct tfs_csv_tokenizer *tokenizer, const char *text, size_t at,
                              size_t to, struct tfs_csv_tokens *tokens)
{
#ifdef __x86_64__
    if (tokenizer->use_avx2)
        return take_steps_avx2(tokenizer, text, at, to, tokens);
#endif
    struct instructions portable = {find_portably, is_unusual_portably, odd_so_far_portably,
                                    first_portably, count_bits};
    return take_steps(portable, tokenizer, text, at, to, tokens);
}

/* The plain tokenizer is the definition. Its vector twin takes 64 bytes a step, and hands back each
 * step in which a quote is data or follows spaces. */
#include "format/csv/tokenizer.h"

#include "base/cpu.h"

#include <stdlib.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    STEP_BYTES = 64
};

static enum tfs_csv_place place_after(enum tfs_csv_place place, char byte)
{
    if (place == TFS_CSV_QUOTED)
        return byte == '"' ? TFS_CSV_AFTER_QUOTE : TFS_CSV_QUOTED;
    if (byte == '"' && place != TFS_CSV_UNQUOTED)
        return TFS_CSV_QUOTED;
    return byte == ' ' && place == TFS_CSV_FIELD_START ? TFS_CSV_FIELD_START : TFS_CSV_UNQUOTED;
}

static void tokenize_plainly(struct tfs_csv_tokenizer *tokenizer, const char *text, size_t from,
                             size_t to, struct tfs_csv_tokens *tokens)
{
    struct tfs_csv_tokenizer now = *tokenizer;
    bool quoting = now.dialect.syntax == TFS_SYNTAX_CSV;
    for (size_t at = from; at < to; at++) {
        char byte = text[at];
        bool rest_of_crlf = byte == '\n' && now.after_cr;
        now.after_cr = byte == '\r';
        if (rest_of_crlf)
            continue;
        bool line_end = byte == '\n' || byte == '\r';
        now.lines += line_end;
        now.unusual |= (signed char)byte <= 0;
        if (now.place == TFS_CSV_QUOTED || (!line_end && byte != now.dialect.delimiter)) {
            now.place = quoting ? place_after(now.place, byte) : TFS_CSV_UNQUOTED;
            continue;
        }
        now.place = TFS_CSV_FIELD_START;
        if (tokens->with_fields)
            tokens->fields.items[tokens->fields.count++] = (uint32_t)at;
        if (line_end)
            tokens->records.items[tokens->records.count++] = (struct tfs_csv_record_end){
                (uint32_t)at, (uint32_t)tokens->fields.count, now.lines};
    }
    *tokenizer = now;
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,bmi,bmi2,pclmul,popcnt")))

/* Every mask below has a bit for each byte of a step, and the first byte is the lowest. */
struct step {
    __m256i low, high;
};

AVX2 static inline uint64_t mask_of(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

AVX2 static inline uint64_t find(struct step step, char byte)
{
    __m256i wanted = _mm256_set1_epi8(byte);
    return mask_of(_mm256_cmpeq_epi8(step.low, wanted), _mm256_cmpeq_epi8(step.high, wanted));
}

/* The bytes with an odd number of marks up to and including them. */
AVX2 static inline uint64_t odd_so_far(uint64_t marks)
{
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)marks), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
}

AVX2 static inline uint32_t count(uint64_t mask)
{
    return (uint32_t)_mm_popcnt_u64(mask);
}

/* Writes offsets in groups, past the last one, since a loop of varying length mispredicts. */
AVX2 static inline void put_offsets(uint32_t *out, uint32_t base, uint64_t mask)
{
    enum {
        GROUP = 12
    };
    do {
#pragma GCC unroll 12
        for (int i = 0; i < GROUP; i++, mask = _blsr_u64(mask))
            *out++ = base + (uint32_t)_tzcnt_u64(mask);
    } while (mask != 0);
}

/* Returns where it stopped: less than a step from `to`, or at a step that it cannot take. */
AVX2 static size_t tokenize_steps(struct tfs_csv_tokenizer *tokenizer, const char *text, size_t at,
                                  size_t to, struct tfs_csv_tokens *tokens)
{
    /* The first four describe the byte before a step, in their lowest bit; `was_inside` in all. */
    uint64_t was_inside = tokenizer->place == TFS_CSV_QUOTED ? UINT64_MAX : 0;
    uint64_t was_start = tokenizer->place == TFS_CSV_FIELD_START;
    uint64_t was_quote = tokenizer->place == TFS_CSV_AFTER_QUOTE;
    uint64_t was_cr = tokenizer->after_cr;
    __m256i least = _mm256_set1_epi8(1);
    uint32_t lines = tokenizer->lines;
    uint64_t quoting = tokenizer->dialect.syntax == TFS_SYNTAX_CSV ? UINT64_MAX : 0;
    char delimiter = tokenizer->dialect.delimiter;
    uint32_t *fields = tokens->with_fields ? tokens->fields.items : NULL;
    uint32_t field_count = (uint32_t)tokens->fields.count;
    struct tfs_csv_record_end *record = tokens->records.items + tokens->records.count;

    for (; to - at >= STEP_BYTES; at += STEP_BYTES) {
        struct step step = {_mm256_loadu_si256((const __m256i *)(text + at)),
                            _mm256_loadu_si256((const __m256i *)(text + at) + 1)};
        uint64_t quotes = find(step, '"') & quoting;
        uint64_t crs = find(step, '\r');
        uint64_t lfs = find(step, '\n');
        uint64_t inside = odd_so_far(quotes) ^ was_inside;
        uint64_t breaks = (find(step, delimiter) | crs | lfs) & ~inside;

        /* Counting quotes is right as long as each one that opens follows a break or a quote. */
        if ((quotes & inside & ~((breaks | quotes) << 1 | was_start | was_quote)) != 0)
            break;

        uint64_t rests_of_crlf = lfs & (crs << 1 | was_cr);
        uint64_t line_ends = (crs | lfs) & ~rests_of_crlf;
        uint64_t field_ends = breaks & ~rests_of_crlf;
        uint64_t record_ends = line_ends & ~inside;
        if (fields != NULL)
            put_offsets(fields + field_count, (uint32_t)at, field_ends);
        do {
            /* With no record here, this writes one that is not counted. */
            uint64_t through = _blsmsk_u64(record_ends);
            *record = (struct tfs_csv_record_end){(uint32_t)(at + _tzcnt_u64(record_ends)),
                                                  field_count + count(field_ends & through),
                                                  lines + count(line_ends & through)};
            record += record_ends != 0;
            record_ends = _blsr_u64(record_ends);
        } while (record_ends != 0);
        field_count += count(field_ends);
        lines += count(line_ends);
        least = _mm256_min_epi8(least, _mm256_min_epi8(step.low, step.high));

        /* A field is still at its start if the last byte that is not a space is a break. */
        uint64_t others = ~(find(step, ' ') | breaks);
        was_start = (breaks | was_start) > others;
        was_inside = (uint64_t)((int64_t)inside >> 63);
        was_quote = (quotes & ~inside) >> 63;
        was_cr = crs >> 63;
    }

    tokenizer->place = was_inside  ? TFS_CSV_QUOTED
                       : was_quote ? TFS_CSV_AFTER_QUOTE
                       : was_start ? TFS_CSV_FIELD_START
                                   : TFS_CSV_UNQUOTED;
    tokenizer->after_cr = was_cr;
    tokenizer->unusual |= _mm256_movemask_epi8(_mm256_cmpgt_epi8(_mm256_set1_epi8(1), least)) != 0;
    tokenizer->lines = lines;
    tokens->fields.count = fields != NULL ? field_count : 0;
    tokens->records.count = (size_t)(record - tokens->records.items);
    return at;
}
#endif

struct tfs_csv_tokenizer tfs_csv_tokenizer(struct tfs_csv_dialect dialect)
{
    return (struct tfs_csv_tokenizer){.dialect = dialect, .use_avx2 = tfs_cpu_has_avx2()};
}

void tfs_csv_rewind(struct tfs_csv_tokenizer *tokenizer, const char *text,
                    struct tfs_csv_record_end record)
{
    tokenizer->place = TFS_CSV_FIELD_START;
    tokenizer->after_cr = text[record.offset] == '\r';
    tokenizer->lines = record.lines;
}

int tfs_csv_tokenize(struct tfs_csv_tokenizer *tokenizer, const char *text, size_t from, size_t to,
                     struct tfs_csv_tokens *tokens, struct tfs_error *error)
{
    size_t room = to - from + STEP_BYTES;
    TFS_TRY(TFS_RESERVE(&tokens->records, room, error));
    if (tokens->with_fields)
        TFS_TRY(TFS_RESERVE(&tokens->fields, room, error));
    while (from < to) {
#ifdef __x86_64__
        if (tokenizer->use_avx2)
            from = tokenize_steps(tokenizer, text, from, to, tokens);
#endif
        size_t stop = TFS_MIN(from + STEP_BYTES, to);
        tokenize_plainly(tokenizer, text, from, stop, tokens);
        from = stop;
    }
    return 0;
}

void tfs_csv_tokens_destroy(struct tfs_csv_tokens *tokens)
{
    free(tokens->fields.items);
    free(tokens->records.items);
    *tokens = (struct tfs_csv_tokens){0};
}

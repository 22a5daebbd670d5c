/* Text as characters. */
#include "column/text.h"
#include "column/text/digits.h"
#include "column/text/print.h"
#include "column/text/quoting.h"

#include <strings.h>

#define HIGH_BITS UINT64_C(0x8080808080808080)
#define LOW_BITS UINT64_C(0x0101010101010101)

/* The bytes of the character at `text`, or 0 if it is NUL or not UTF-8. */
static inline size_t character_bytes(const char *text, size_t left)
{
    const uint8_t *bytes = (const uint8_t *)text;
    uint8_t lead = bytes[0];
    if (lead < 0x80)
        return lead != 0;
    size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc2 || lead > 0xf4 || size > left)
        return 0;
    /* The second byte tells overlong forms, surrogates, and what lies past U+10FFFF. */
    uint8_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    bool valid = bytes[1] >= least && bytes[1] <= most;
    for (size_t i = 2; i < size; i++)
        valid &= (bytes[i] & 0xc0) == 0x80;
    return valid ? size : 0;
}

/* The first byte from `at` that is NUL or not ASCII, or else one near the end. */
static inline size_t pass_ascii(struct tfs_slice bytes, size_t at)
{
    tfs_sixteen_bytes steps[2];
    for (; bytes.size - at > sizeof steps; at += sizeof steps) {
        memcpy(&steps[0], bytes.data + at, sizeof *steps);
        memcpy(&steps[1], bytes.data + at + sizeof *steps, sizeof *steps);
        if (tfs_any_byte_set((steps[0] <= 0) | (steps[1] <= 0)))
            break;
    }
    for (; bytes.size - at > sizeof(uint64_t); at += sizeof(uint64_t)) {
        uint64_t word = tfs_word_load(bytes.data + at);
        uint64_t unusual = (word | (word - LOW_BITS)) & HIGH_BITS;
        if (unusual != 0)
            return at + (size_t)__builtin_ctzll(unusual) / 8;
    }
    return at;
}

size_t tfs_text_valid_bytes(struct tfs_slice bytes)
{
    size_t at = 0;
    while (at < bytes.size) {
        if ((signed char)bytes.data[at] > 0)
            at = pass_ascii(bytes, at);
        size_t size = character_bytes(bytes.data + at, bytes.size - at);
        if (size == 0)
            break;
        at += size;
    }
    return at;
}

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\t';
}

struct tfs_slice tfs_text_trim(struct tfs_slice text)
{
    while (text.size > 0 && is_space(text.data[text.size - 1]))
        text.size--;
    while (text.size > 0 && is_space(text.data[0]))
        text = (struct tfs_slice){text.data + 1, text.size - 1};
    return text;
}

bool tfs_text_is_word(struct tfs_slice text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

static bool is_control(const char *character)
{
    uint8_t lead = (uint8_t)character[0];
    return lead < ' ' || lead == 0x7f || (lead == 0xc2 && (uint8_t)character[1] < 0xa0);
}

struct tfs_excerpt tfs_text_excerpt(struct tfs_slice bytes)
{
    struct tfs_excerpt excerpt = {"\""};
    char *out = excerpt.text + 1;
    const char *full = excerpt.text + sizeof excerpt.text - TFS_ESCAPE_BYTES - sizeof "...\"";
    size_t at = 0;
    while (at < bytes.size && out <= full) {
        const char *character = bytes.data + at;
        size_t size = character_bytes(character, bytes.size - at);
        if (size == 0 || is_control(character)) {
            size = 1;
            out = tfs_print_binary(out, (struct tfs_slice){character, size});
        } else {
            out = mempcpy(out, character, size);
        }
        at += size;
    }
    stpcpy(out, at < bytes.size ? "...\"" : "\"");
    return excerpt;
}

#include "format/print/escape.h"

#include "column/text/print.h"
#include "column/text/quoting.h"

typedef unsigned char sixteen_unsigned __attribute__((vector_size(16)));

static const char hex[] = "0123456789abcdef";

/* What follows the backslash, or 0 if the byte stands for itself. */
static inline char letter_of(enum tfs_syntax syntax, char byte)
{
    static const char shared[256] = {['\\'] = '\\', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    char letter = shared[(uint8_t)byte];
    if (letter != 0 || syntax != TFS_SYNTAX_JSONL)
        return letter;
    return (char)(byte == '"' ? '"' : (uint8_t)byte < ' ' ? 'u' : 0);
}

static char *put_hex(char *out, const char *lead, char byte)
{
    out = stpcpy(out, lead);
    *out++ = hex[(uint8_t)byte / 16];
    *out++ = hex[(uint8_t)byte % 16];
    return out;
}

char *tfs_escape(char *out, enum tfs_syntax syntax, struct tfs_slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        char letter = letter_of(syntax, text.data[i]);
        if (letter == 0) {
            *out++ = text.data[i];
        } else if (letter == 'u') {
            out = put_hex(out, "\\u00", text.data[i]);
        } else {
            *out++ = '\\';
            *out++ = letter;
        }
    }
    return out;
}

char *tfs_escape_binary(char *out, enum tfs_syntax syntax, struct tfs_slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        if (tfs_binary_escapes(bytes.data[i]) || letter_of(syntax, bytes.data[i]) != 0)
            *out++ = '\\';
        out = tfs_print_binary(out, (struct tfs_slice){bytes.data + i, 1});
    }
    return out;
}

size_t tfs_escaped_binary_bytes(enum tfs_syntax syntax, struct tfs_slice bytes)
{
    size_t size = bytes.size;
    if (tfs_binary_is_plain(bytes))
        return size;
    for (size_t i = 0; i < bytes.size; i++) {
        size += tfs_binary_escapes(bytes.data[i]) ? TFS_ESCAPE_BYTES
                                                  : letter_of(syntax, bytes.data[i]) != 0;
    }
    return size;
}

char *tfs_escape_first(char *out, struct tfs_slice text)
{
    size_t at = 0;
    do
        out = put_hex(out, "\\x", text.data[at++]);
    while (at < text.size && (text.data[at] & 0xC0) == 0x80);
    return tfs_escape(out, TFS_SYNTAX_TSV, (struct tfs_slice){text.data + at, text.size - at});
}

/* False promises that neither syntax escapes a byte. Unless `copy` is NULL, the text goes there. */
static inline bool may_need_escapes(struct tfs_slice text, char *copy)
{
    static const sixteen_unsigned places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    tfs_sixteen_bytes special = {0};
    for (size_t at = 0; at < text.size; at += 16) {
        sixteen_unsigned bytes;
        memcpy(&bytes, text.data + at, sizeof bytes);
        if (copy != NULL)
            memcpy(copy + at, &bytes, sizeof bytes);
        unsigned char within = (unsigned char)TFS_MIN(text.size - at, 16);
        special |= ((bytes < ' ') | (bytes == '"') | (bytes == '\\')) & (places < within);
    }
    return tfs_any_byte_set(special);
}

static inline bool hides_bom(enum tfs_syntax syntax, struct tfs_slice text)
{
    return syntax == TFS_SYNTAX_TSV && tfs_starts_with_bom(text);
}

char *tfs_escape_value(char *out, enum tfs_syntax syntax, struct tfs_slice text)
{
    if (hides_bom(syntax, text))
        return tfs_escape_first(out, text);
    return may_need_escapes(text, out) ? tfs_escape(out, syntax, text) : out + text.size;
}

size_t tfs_escaped_value_bytes(enum tfs_syntax syntax, struct tfs_slice text)
{
    size_t size = text.size + (hides_bom(syntax, text) ? TFS_BOM_BYTES * strlen("\\x0") : 0);
    if (!may_need_escapes(text, NULL))
        return size;
    for (size_t i = 0; i < text.size; i++) {
        char letter = letter_of(syntax, text.data[i]);
        size += letter == 'u' ? TFS_MAX_ESCAPE_BYTES - 1 : letter != 0;
    }
    return size;
}

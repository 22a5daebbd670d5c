#include "format/csv/quotes.h"

#include <ctype.h>
#include <stdlib.h>

/* Every quote in the text is one of a pair. */
static struct tfs_slice undouble(struct tfs_slice text, char *copy)
{
    const char *at = text.data;
    const char *end = at + text.size;
    char *out = copy;
    for (const char *quote; (quote = memchr(at, '"', (size_t)(end - at))) != NULL; at = quote + 2)
        out = mempcpy(out, at, (size_t)(quote + 1 - at));
    out = mempcpy(out, at, (size_t)(end - at));
    return (struct tfs_slice){copy, (size_t)(out - copy)};
}

static int unquote(struct tfs_slice *field, char *copy, struct tfs_error *error)
{
    const char *at = field->data;
    const char *end = at + field->size;
    while (at < end && *at == ' ')
        at++;
    if (at == end || *at != '"')
        return 0;

    /* The tokenizer ends no field while its quote is open, so these searches succeed. */
    const char *first_quote = rawmemchr(++at, '"');
    const char *quote = first_quote;
    while (quote[1] == '"')
        quote = rawmemchr(quote + 2, '"');
    struct tfs_slice rest = {quote + 1, (size_t)(end - quote - 1)};
    if (rest.size > 0 && tfs_text_trim(rest).size > 0)
        return tfs_fail(
            error, EINVAL,
            "%s goes on after its closing quote; a quote within quotes is written twice",
            tfs_text_excerpt(*field).text);
    *field = (struct tfs_slice){at, (size_t)(quote - at)};
    if (quote != first_quote && copy != NULL)
        *field = undouble(*field, copy);
    return 0;
}

static bool is_octal(char digit)
{
    return digit >= '0' && digit <= '7';
}

/* Reads what follows a backslash, as PostgreSQL writes it. Returns its size, or 0 for no escape. */
static size_t read_escape(const char *text, size_t left, char *out)
{
    static const char letters[] = "\\tnrbfv";
    const char *letter = left == 0 ? NULL : memchr(letters, text[0], sizeof letters - 1);
    if (letter != NULL) {
        *out = "\\\t\n\r\b\f\v"[letter - letters];
        return 1;
    }
    if (left < 3)
        return 0;
    bool hex = text[0] == 'x' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2]);
    if (!hex && !(text[0] >= '0' && text[0] <= '3' && is_octal(text[1]) && is_octal(text[2])))
        return 0;
    char digits[] = {(char)(hex ? '0' : text[0]), text[1], text[2], '\0'};
    *out = (char)strtoul(digits, NULL, hex ? 16 : 8);
    return 3;
}

static struct tfs_slice unescape(struct tfs_slice field, char *copy)
{
    size_t size = 0;
    for (size_t at = 0; at < field.size; at++, size++) {
        copy[size] = field.data[at];
        if (field.data[at] != '\\')
            continue;
        size_t used = read_escape(field.data + at + 1, field.size - at - 1, &copy[size]);
        if (used == 0)
            return field;
        at += used;
    }
    struct tfs_slice text = {copy, size};
    return tfs_text_valid_bytes(text) == size ? text : field;
}

int tfs_csv_unquote(const struct tfs_csv_dialect *dialect, struct tfs_slice *field, char *copy,
                    struct tfs_error *error)
{
    if (dialect->syntax == TFS_SYNTAX_CSV)
        return unquote(field, copy, error);
    if (copy != NULL && tfs_csv_needs_copy(dialect, *field))
        *field = unescape(*field, copy);
    return 0;
}

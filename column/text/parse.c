#include "column/text.h"
#include "column/text/print.h"
#include "column/text/spelling.h"

static int refuse(struct tfs_type type, struct tfs_slice text, const char *cause,
                  struct tfs_error *error)
{
    struct tfs_type_name name = tfs_type_name(type);
    bool mass_noun = tfs_type_storage(type) == TFS_STORE_BYTES && type.max_characters == 0;
    const char *article = mass_noun ? "" : type.kind == TFS_INT ? "an " : "a ";
    return tfs_fail(error, EINVAL, "%s is not %s%s%s%s", tfs_text_excerpt(text).text, article,
                    name.text, cause[0] == '\0' ? "" : ": ", cause);
}

static int refuse_size(struct tfs_slice text, struct tfs_error *error)
{
    return tfs_fail(error, EFBIG, "%s is longer than the limit of %zu MiB for a value",
                    tfs_text_excerpt(text).text, TFS_MAX_VALUE_BYTES / TFS_MIB);
}

static size_t count_characters(struct tfs_slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += (text.data[i] & 0xc0) != 0x80;
    return count;
}

static int check_text(struct tfs_type type, struct tfs_slice text, struct tfs_error *error)
{
    size_t valid = tfs_text_valid_bytes(text);
    if (valid < text.size)
        return refuse(type, text, text.data[valid] == 0 ? "it holds a NUL byte" : "it is not UTF-8",
                      error);
    if (type.max_characters != 0 && count_characters(text) > type.max_characters)
        return refuse(type, text, "it is too long", error);
    return 0;
}

/* Negative if it is not a hexadecimal digit. */
static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int letter = (digit | ' ') - 'a';
    return letter >= 0 && letter < 6 ? 10 + letter : -1;
}

/* The byte for the \xNN at the start of the text; negative if there is none. */
static int escaped_byte(const char *text, size_t left)
{
    if (left < TFS_ESCAPE_BYTES || text[1] != 'x' || hex_value(text[2]) < 0 ||
        hex_value(text[3]) < 0)
        return -1;
    return hex_value(text[2]) * 16 + hex_value(text[3]);
}

static int parse_binary(struct tfs_type type, struct tfs_slice text, struct tfs_arena *arena,
                        struct tfs_slice *out, struct tfs_error *error)
{
    size_t size = 0;
    for (size_t at = 0; at < text.size; size++) {
        bool escape = text.data[at] == '\\';
        if (escape && escaped_byte(text.data + at, text.size - at) < 0)
            return refuse(type, text, "a backslash must begin \\xNN, and is itself \\x5C", error);
        at += escape ? TFS_ESCAPE_BYTES : 1;
    }
    if (size > TFS_MAX_VALUE_BYTES)
        return refuse_size(text, error);
    char *bytes = tfs_arena_bytes(arena, size);
    if (bytes == NULL)
        return tfs_no_memory(error);
    *out = (struct tfs_slice){bytes, size};
    for (size_t at = 0; at < text.size;) {
        bool escape = text.data[at] == '\\';
        *bytes++ = (char)(escape ? escaped_byte(text.data + at, text.size - at) : text.data[at]);
        at += escape ? TFS_ESCAPE_BYTES : 1;
    }
    return 0;
}

static const char *spelled(struct tfs_type type, struct tfs_slice text,
                           struct tfs_spelling spelling, union tfs_value *out)
{
    if (type.kind == TFS_BOOLEAN)
        return tfs_spelled_boolean(text, out);
    if (!tfs_type_is_number(type))
        return tfs_spelled_time(type, text, spelling.dates, out);
    struct tfs_plain_number plain;
    if (!tfs_number_respell(&text, spelling.mark, &plain))
        return plain.cause;
    if (tfs_type_storage(type) == TFS_STORE_REAL)
        return tfs_spelled_real(type, text, out);
    if (plain.may_be_thousands && type.scale < TFS_GROUP_DIGITS)
        return "between semicolons its mark is ambiguous; give with/decimal.comma for 1.234,5 "
               "or with/decimal.point for 1,234.5";
    return tfs_spelled_number(type, text, out);
}

int tfs_value_read(struct tfs_type type, struct tfs_slice text, struct tfs_spelling spelling,
                   struct tfs_arena *arena, union tfs_value *out, struct tfs_error *error)
{
    out->wide = 0;
    if (type.kind == TFS_BINARY)
        return parse_binary(type, text, arena, &out->bytes, error);
    if (text.size > TFS_MAX_VALUE_BYTES)
        return refuse_size(text, error);
    if (type.kind == TFS_TEXT) {
        out->bytes = text;
        return check_text(type, text, error);
    }
    struct tfs_slice trimmed = tfs_text_trim(text);
    const char *cause = trimmed.size == 0 ? "" : spelled(type, trimmed, spelling, out);
    return cause == NULL ? 0 : refuse(type, text, cause, error);
}

int tfs_value_parse(struct tfs_type type, struct tfs_slice text, struct tfs_arena *arena,
                    union tfs_value *out, struct tfs_error *error)
{
    return tfs_value_read(type, text, (struct tfs_spelling){0}, arena, out, error);
}

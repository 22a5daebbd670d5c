#include "format/print/header.h"

#include "column/text/print.h"
#include "format/csv/dialect.h"
#include "format/print/escape.h"
#include "format/print/field.h"

#include <stdlib.h>
#include <strings.h>

static void put_name(struct tfs_buffer *out, const struct tfs_style *style, struct tfs_slice name,
                     bool disguised)
{
    char *start = tfs_buffer_reserve(out, (name.size + 1) * TFS_MAX_ESCAPE_BYTES +
                                              TFS_MAX_HEX_CHARACTER_BYTES);
    if (start != NULL)
        out->size += (size_t)(tfs_print_text_field(start, style, name, disguised) - start);
}

/* For when disguising each name changed nothing. Readers of CSV ignore a space after a quote. In
 * TSV the line then starts with \xNN, which can be spelled in octal. */
static void disguise_anyhow(struct tfs_buffer *disguise, const struct tfs_style *style)
{
    if (style->syntax == TFS_SYNTAX_TSV) {
        unsigned long byte = strtoul((char[]){disguise->data[2], disguise->data[3], 0}, NULL, 16);
        for (int i = 3; i > 0; i--, byte /= 8)
            disguise->data[i] = (char)('0' + byte % 8);
    } else {
        disguise->data[disguise->size - 1] = ' ';
        tfs_buffer_put_u8(disguise, '\n');
    }
}

static bool make_lines(struct tfs_header *header, const struct tfs_style *style,
                       bool with_operations)
{
    struct tfs_buffer *line = &header->line;
    struct tfs_buffer *disguise = &header->disguise;
    size_t fields = header->count + with_operations;
    for (size_t i = 0; i < fields; i++) {
        struct tfs_slice name = with_operations && i == 0 ? tfs_slice_of(TFS_CSV_OPERATION_NAME)
                                                          : header->names[i - with_operations];
        bool like_null = tfs_slice_equal(name, style->null_text);
        put_name(disguise, style, name, like_null || disguise->size == line->size);
        put_name(line, style, name, like_null);
        uint8_t end = i + 1 < fields ? (uint8_t)tfs_style_delimiter(style) : '\n';
        tfs_buffer_put_u8(line, end);
        tfs_buffer_put_u8(disguise, end);
    }
    if (!line->failed && !disguise->failed && disguise->size == line->size)
        disguise_anyhow(disguise, style);
    return !line->failed && !disguise->failed;
}

static bool make_key(struct tfs_header *header, const struct tfs_style *style,
                     struct tfs_slice name, bool first, struct tfs_slice *key)
{
    struct tfs_buffer text = {0};
    if (first)
        tfs_buffer_put_u8(&text, '{');
    put_name(&text, style, name, false);
    tfs_buffer_put_u8(&text, ':');
    *key = tfs_buffer_slice(&text);
    bool kept = !text.failed && tfs_arena_keep(&header->arena, key);
    tfs_buffer_destroy(&text);
    return kept;
}

static bool make_keys(struct tfs_header *header, const struct tfs_style *style,
                      bool with_operations)
{
    header->keys = TFS_ARENA_NEW(&header->arena, struct tfs_slice, header->count);
    bool made = header->keys != NULL;
    if (made && with_operations)
        made = make_key(header, style, tfs_slice_of(TFS_CSV_OPERATION_NAME), true,
                        &header->operation_key);
    for (size_t i = 0; made && i < header->count; i++)
        made =
            make_key(header, style, header->names[i], i == 0 && !with_operations, &header->keys[i]);
    return made;
}

bool tfs_header_init(struct tfs_header *header, const struct tfs_style *style,
                     const char *const *names, size_t count, bool with_operations)
{
    header->count = count;
    header->of_wide_rows = style->of_wide_rows;
    header->names = TFS_ARENA_NEW(&header->arena, struct tfs_slice, count);
    if (header->names == NULL)
        return false;
    for (size_t i = 0; i < count; i++) {
        header->names[i] = tfs_slice_of(names[i]);
        if (!tfs_arena_keep(&header->arena, &header->names[i]))
            return false;
    }
    if (style->syntax == TFS_SYNTAX_JSONL)
        return make_keys(header, style, with_operations);
    return style->no_header || make_lines(header, style, with_operations);
}

void tfs_header_destroy(struct tfs_header *header)
{
    tfs_buffer_destroy(&header->line);
    tfs_buffer_destroy(&header->disguise);
    tfs_arena_destroy(&header->arena);
}

/* Most tables are ruled out by a column whose name is no value of its type. */
static bool may_print_as_header(const struct tfs_header *header, const struct tfs_batch *batch)
{
    for (size_t i = 0; i < header->count; i++) {
        struct tfs_type type = batch->vectors[i].type;
        union tfs_value value;
        struct tfs_error error;
        if (tfs_type_storage(type) != TFS_STORE_BYTES &&
            tfs_value_parse(type, header->names[i], NULL, &value, &error) != 0)
            return false;
    }
    return header->line.size > 0;
}

static bool prints_as_header(const struct tfs_header *header, const struct tfs_batch *batch,
                             size_t row)
{
    for (size_t i = 0; i < header->count; i++) {
        struct tfs_datum datum = tfs_vector_get(&batch->vectors[i], row);
        if (datum.state != TFS_SET ||
            !tfs_prints_as(batch->vectors[i].type, datum.value, header->names[i]))
            return false;
    }
    return true;
}

bool tfs_header_may_be_shuffled(const struct tfs_header *header, const struct tfs_batch *batch)
{
    for (size_t i = 0; i < header->count; i++) {
        if (tfs_type_storage(batch->vectors[i].type) != TFS_STORE_BYTES)
            return false;
    }
    return header->line.size > 0 && header->count > 0;
}

/* `count` if there is none. */
static size_t find_name(const struct tfs_header *header, struct tfs_slice text)
{
    size_t at = 0;
    text = tfs_text_trim(text);
    while (at < header->count && (header->names[at].size != text.size ||
                                  strncasecmp(header->names[at].data, text.data, text.size) != 0))
        at++;
    return at;
}

bool tfs_header_is_shuffled(const struct tfs_header *header, const struct tfs_batch *batch,
                            size_t row)
{
    for (size_t i = 0; header->of_wide_rows && i < header->count; i++) {
        if (tfs_text_is_word(tfs_text_trim(batch->vectors[i].bytes[row]), "row"))
            return true;
    }
    if (find_name(header, batch->vectors[0].bytes[row]) == header->count)
        return false;
    bool seen[TFS_MAX_COLUMNS + 1] = {0};
    for (size_t i = 0; i < header->count; i++) {
        size_t name = find_name(header, batch->vectors[i].bytes[row]);
        if (name == header->count || name >= TFS_COUNT(seen) || seen[name])
            return false;
        seen[name] = true;
    }
    return true;
}

/* A reader takes a line for a header only if no field is quoted or escaped, or all are quoted. */
void tfs_header_put_disguised(struct tfs_buffer *out, const struct tfs_style *style,
                              struct tfs_slice line)
{
    size_t done = 0;
    line.size--;
    if (style->syntax == TFS_SYNTAX_TSV) {
        tfs_buffer_printf(out, line.data[0] == '\\' ? "%c" : "\\x%02X", (uint8_t)line.data[done++]);
    } else if (line.data[0] != '"') {
        done = strcspn(line.data, (char[]){tfs_style_delimiter(style), '\n', '\0'});
        tfs_buffer_printf(out, "\"%.*s\"", (int)done, line.data);
    }
    tfs_buffer_put(out, line.data + done, line.size - done);
    bool may_all_be_quoted = style->syntax == TFS_SYNTAX_CSV && line.data[line.size - 1] == '"';
    tfs_buffer_printf(out, may_all_be_quoted ? " \n" : "\n");
}

bool tfs_header_has_likeness(const struct tfs_header *header, const struct tfs_batch *batch,
                             size_t start, size_t count)
{
    bool shuffles = tfs_header_may_be_shuffled(header, batch);
    if (!may_print_as_header(header, batch))
        return false;
    for (size_t row = start; row < start + count; row++) {
        if (prints_as_header(header, batch, row) ||
            (shuffles && tfs_header_is_shuffled(header, batch, row)))
            return true;
    }
    return false;
}

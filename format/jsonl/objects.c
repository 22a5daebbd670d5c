/* One yajl parser takes line after line as a stream of values, and is made anew after a bad one. */
#include "format/jsonl/objects.h"

#include "column/text/quoting.h"
#include "format/csv/scanner.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <yajl/yajl_parse.h>

enum {
    ESCAPE_BYTES = 6 /* \uD83D */
};

static const char not_one_object[] = "each line must be one object in braces";

struct walk {
    yajl_handle parser;
    struct tfs_slice line;
    size_t depth;
    size_t objects; /* on this line */
    size_t nested_start;
    TFS_LIST(struct tfs_json_member) members;
    struct tfs_arena arena; /* this line's strings that had escapes */
    const char *cause;      /* why a callback stopped the parser; NULL for want of memory */
};

/* The callbacks return false to stop. */
static int stop(struct walk *walk, const char *cause)
{
    walk->cause = cause;
    return false;
}

static bool keep(struct walk *walk, struct tfs_slice *text)
{
    bool in_line = (uintptr_t)text->data - (uintptr_t)walk->line.data < walk->line.size;
    return in_line || tfs_arena_keep(&walk->arena, text) || stop(walk, NULL);
}

static int on_value(struct walk *walk, enum tfs_json_kind kind, struct tfs_slice text)
{
    if (walk->depth != 1)
        return walk->depth > 1 || stop(walk, not_one_object);
    struct tfs_json_member *member = &walk->members.items[walk->members.count - 1];
    member->kind = kind;
    member->text = text;
    return kind == TFS_JSON_NULL || kind == TFS_JSON_BOOLEAN || keep(walk, &member->text);
}

static int on_null(void *walk)
{
    return on_value(walk, TFS_JSON_NULL, tfs_slice_of("null"));
}

static int on_boolean(void *walk, int value)
{
    return on_value(walk, TFS_JSON_BOOLEAN, tfs_slice_of(value ? "true" : "false"));
}

static int on_number(void *walk, const char *text, size_t size)
{
    return on_value(walk, TFS_JSON_NUMBER, (struct tfs_slice){text, size});
}

static int on_string(void *walk, const unsigned char *text, size_t size)
{
    return on_value(walk, TFS_JSON_STRING, (struct tfs_slice){(const char *)text, size});
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    struct walk *walk = context;
    struct tfs_json_member member = {.key = {(const char *)text, size}};
    struct tfs_error ignored;
    if (walk->depth > 1)
        return true;
    if (walk->members.count == TFS_CSV_MAX_FIELDS)
        return stop(walk, "it has more than the limit of 16,000 keys in a line");
    return keep(walk, &member.key) &&
           (TFS_PUSH(&walk->members, member, &ignored) == 0 || stop(walk, NULL));
}

static int on_array(void *context)
{
    struct walk *walk = context;
    if (walk->depth == 1)
        walk->nested_start = yajl_get_bytes_consumed(walk->parser) - 1;
    return walk->depth++ > 0 ||
           stop(walk, "each line must be one object; jq -c '.[]' makes such lines of an array");
}

static int on_object(void *context)
{
    struct walk *walk = context;
    if (walk->depth > 0)
        return on_array(walk);
    walk->depth++;
    return walk->objects++ == 0 || stop(walk, not_one_object);
}

static int on_end(void *context)
{
    struct walk *walk = context;
    if (--walk->depth != 1)
        return true;
    size_t size = yajl_get_bytes_consumed(walk->parser) - walk->nested_start;
    return on_value(walk, TFS_JSON_NESTED,
                    (struct tfs_slice){walk->line.data + walk->nested_start, size});
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_end,
    .yajl_start_array = on_array,
    .yajl_end_array = on_end,
};

/* True for \uD800 and the like, whose second digit is one of these. */
static bool is_surrogate(const char *text, const char *end, const char *digits)
{
    return end - text >= ESCAPE_BYTES && strncasecmp(text, "\\ud", 3) == 0 &&
           strchr(digits, text[3]) != NULL;
}

/* yajl would turn the first half of a pair, on its own, into a question mark. */
static bool has_half_a_pair(struct tfs_slice line)
{
    const char *end = line.data + line.size;
    for (const char *at = line.data; at < end; at += 2) {
        at = memchr(at, '\\', (size_t)(end - at));
        if (at == NULL)
            break;
        if (is_surrogate(at, end, "89abAB") && !is_surrogate(at + ESCAPE_BYTES, end, "cdefCDEF"))
            return true;
    }
    return false;
}

static int refuse(struct walk *walk, yajl_status status, struct tfs_error *error)
{
    const char *cause = status == yajl_status_ok
                            ? "the object does not end on its line; jq -c puts each on one"
                            : walk->cause;
    unsigned char *complaint = NULL;
    if (status == yajl_status_error) {
        complaint = yajl_get_error(walk->parser, false, NULL, 0);
        cause = (const char *)complaint;
    }
    if (cause == NULL)
        tfs_error_set(error, ENOMEM, "out of memory");
    else
        tfs_error_set(error, EINVAL, "%s is not JSON Lines: %.*s",
                      tfs_text_excerpt(walk->line).text, (int)strcspn(cause, "\n"), cause);
    if (complaint != NULL)
        yajl_free_error(walk->parser, complaint);
    yajl_free(walk->parser);
    walk->parser = NULL;
    return tfs_error_code(error);
}

static int parse(struct walk *walk, struct tfs_slice line, struct tfs_error *error)
{
    if (has_half_a_pair(line))
        return tfs_fail(error, EINVAL, "%s has half of a surrogate pair, which is no character",
                        tfs_text_excerpt(line).text);
    if (walk->parser == NULL) {
        walk->parser = yajl_alloc(&callbacks, NULL, walk);
        if (walk->parser == NULL)
            return tfs_no_memory(error);
        yajl_config(walk->parser, yajl_allow_multiple_values, true);
        yajl_config(walk->parser, yajl_dont_validate_strings, true);
    }
    walk->line = line;
    walk->depth = walk->objects = walk->members.count = 0;
    tfs_arena_reset(&walk->arena);
    /* With its line end, so that no token is left open. */
    yajl_status status = yajl_parse(walk->parser, (const unsigned char *)line.data, line.size + 1);
    bool whole = status == yajl_status_ok && walk->objects == 1 && walk->depth == 0;
    return whole ? 0 : refuse(walk, status, error);
}

/* Leaves `object` with no line if the span is blank. */
static int read_span(struct walk *walk, struct tfs_csv_scanner *scanner,
                     const struct tfs_csv_span *span, struct tfs_json_object *object,
                     struct tfs_error *error)
{
    struct tfs_slice line = span->text;
    if (!tfs_csv_span_is_text(scanner, span)) {
        tfs_csv_refuse_encoding(scanner, span, error);
        return tfs_context(error, "line %" PRIu64, span->line);
    }
    if (tfs_starts_with_bom(line))
        line = (struct tfs_slice){line.data + TFS_BOM_BYTES, line.size - TFS_BOM_BYTES};
    if (tfs_text_trim(line).size == 0)
        return 0;
    if (parse(walk, line, error) != 0) {
        tfs_error_hint(error, "with/skip-bad skips such lines");
        return tfs_context(error, "line %" PRIu64, span->line);
    }
    *object = (struct tfs_json_object){span->line, walk->members.items, walk->members.count};
    return 0;
}

int tfs_json_visit(struct tfs_csv_dialect dialect, const struct tfs_csv_piece *piece,
                   struct tfs_skips *skips, tfs_json_visitor *visit, void *context,
                   struct tfs_error *error)
{
    struct tfs_csv_scanner scanner = tfs_csv_scanner(dialect, piece);
    struct walk walk = {0};
    int code = 0;
    while (code == 0 && !tfs_csv_scanner_done(&scanner)) {
        code = tfs_csv_scan_block(&scanner, error);
        for (size_t i = 0; code == 0 && i < scanner.tokens.records.count; i++) {
            struct tfs_csv_span span = tfs_csv_next_span(&scanner, i);
            struct tfs_json_object object = {0};
            if (read_span(&walk, &scanner, &span, &object, error) != 0 ||
                (object.line != 0 && visit(context, &object, error) != 0))
                code = tfs_skips_take(skips, span.line, error);
        }
    }
    if (walk.parser != NULL)
        yajl_free(walk.parser);
    free(walk.members.items);
    tfs_arena_destroy(&walk.arena);
    tfs_csv_tokens_destroy(&scanner.tokens);
    return code;
}

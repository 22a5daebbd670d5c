#include "fs/view/view.h"

#include "base/units.h"
#include "column/scan.h"
#include "fs/view/terms.h"

enum {
    MICROSECOND_PLACES = 6
};

struct tfs_view_step {
    const char *name;
    unsigned bit;
    unsigned not_after; /* the steps that it cannot follow */
    bool (*take)(struct tfs_view *view, struct tfs_slice argument); /* or it has its own errors */
    const char *expected;
};

static bool parse_as(enum tfs_type_kind kind, struct tfs_slice text, int64_t *out)
{
    struct tfs_arena arena = {0};
    struct tfs_error ignored;
    union tfs_value value = {0};
    /* The value parsers may read past the text, as they may in any arena. */
    bool valid =
        tfs_arena_keep(&arena, &text) &&
        tfs_value_parse((struct tfs_type){.kind = kind}, text, &arena, &value, &ignored) == 0;
    tfs_arena_destroy(&arena);
    *out = value.integer;
    return valid;
}

/* Version 0 would mean "not given". 1 lies before every history too. */
static uint64_t as_version(int64_t microseconds)
{
    return (uint64_t)TFS_MAX(microseconds, 1);
}

static bool parse_number(struct tfs_slice text, int64_t *out)
{
    return strspn(text.data, "0123456789") == text.size && parse_as(TFS_BIGINT, text, out);
}

static bool parse_version(struct tfs_slice text, uint64_t *version)
{
    int64_t number = 0;
    if (!parse_number(text, &number))
        return false;
    *version = as_version(number);
    return true;
}

/* Respells the forms of ISO 8601 that a column does not take: 20260301T120000Z, a decimal comma,
 * and places past the microsecond, which no version has. */
static void put_plain_time(struct tfs_buffer *out, const char *text)
{
    static const char digits[] = "0123456789";
    const char *clock = strchr(text, ':');
    if (strspn(text, digits) == strlen("YYYYMMDD") && text[8] == 'T' &&
        strspn(text + 9, digits) == strlen("hhmmss")) {
        tfs_buffer_printf(out, "%.4s-%.2s-%.5s:%.2s:", text, text + 4, text + 6, text + 11);
        clock = text += strlen("YYYYMMDDThhmm");
    }
    const char *mark = clock != NULL ? strpbrk(clock, ".,") : NULL;
    if (mark == NULL) {
        tfs_buffer_printf(out, "%s", text);
        return;
    }
    size_t places = strspn(mark + 1, digits);
    tfs_buffer_printf(out, "%.*s.%.*s%s", (int)(mark - text), text,
                      (int)TFS_MIN(places, (size_t)MICROSECOND_PLACES), mark + 1,
                      mark + 1 + places);
}

static bool parse_time(struct tfs_slice text, uint64_t *version)
{
    int64_t number = 0;
    struct tfs_buffer plain = {0};
    put_plain_time(&plain, text.data);
    bool valid = !plain.failed && parse_as(TFS_TIMESTAMPTZ, tfs_buffer_slice(&plain), &number);
    tfs_buffer_destroy(&plain);
    *version = as_version(number);
    return valid;
}

static bool take_at(struct tfs_view *view, struct tfs_slice argument)
{
    view->at_age = argument.data[0] == '-';
    if (view->at_age) {
        struct tfs_slice age = {argument.data + 1, argument.size - 1};
        return tfs_duration_parse(age, &view->age_us);
    }
    return parse_version(argument, &view->at_version) || parse_time(argument, &view->at_version);
}

static bool take_since(struct tfs_view *view, struct tfs_slice argument)
{
    return parse_version(argument, &view->since);
}

static bool take_limit(struct tfs_view *view, struct tfs_slice argument)
{
    int64_t rows = 0;
    bool valid = parse_number(argument, &rows);
    view->limit = (uint64_t)rows;
    return valid;
}

static bool take_versions(struct tfs_view *view, struct tfs_slice argument)
{
    int64_t count = 0;
    bool valid = strcmp(argument.data, "all") == 0 || (parse_number(argument, &count) && count > 0);
    view->versions = (uint32_t)TFS_MIN(count, UINT32_MAX);
    return valid;
}

static const struct tfs_view_step steps[] = {
    {"at", TFS_STEP_AT, TFS_STEP_AT, take_at,
     "a version, a time such as 2026-03-01T12:00:00Z, or an age such as -10m"},
    {"since", TFS_STEP_SINCE, TFS_STEP_SINCE, take_since,
     "a version, as the file \"version\" gives it"},
    {"with", TFS_STEP_WITH, 0, NULL, "OPTION.VALUE, as in delimiter.semicolon"},
    {"where", TFS_STEP_WHERE, 0, NULL, "COLUMN.eq.VALUE, with %3D for = in a name or value"},
    {"limit", TFS_STEP_LIMIT, TFS_STEP_LIMIT, take_limit, "a number of rows"},
    {"versions", TFS_STEP_VERSIONS, TFS_STEP_VERSIONS, take_versions, "a number from 1, or all"},
    {"select", TFS_STEP_SELECT, TFS_STEP_SELECT, NULL, "columns as a,b, with %3D for = in a name"},
    {"row", TFS_STEP_ROW, TFS_STEP_SINCE | TFS_STEP_LIMIT, NULL, "a key, with %3D for ="},
};

static const struct tfs_view_step column_step = {"row/KEY", TFS_STEP_COLUMN, 0, NULL,
                                                 "a column, with %3D for ="};

const struct tfs_view_step *tfs_view_find_step(const char *name)
{
    for (const struct tfs_view_step *step = steps; step < steps + TFS_COUNT(steps); step++) {
        if (strcmp(step->name, name) == 0)
            return step;
    }
    return NULL;
}

unsigned tfs_view_step_bit(const struct tfs_view_step *step)
{
    return step->bit;
}

static int keep_text(struct tfs_view *view, const struct tfs_view_step *step, const char *argument,
                     const struct tfs_schema *schema, struct tfs_error *error)
{
    size_t size = strlen(argument) + 1;
    if (size + 1 > sizeof view->text - view->text_bytes) {
        return tfs_fail(error, EINVAL,
                        "%s/%.40s...: the arguments of where/, select/ and row/ in one path may "
                        "take up %zu bytes",
                        step->name, argument, sizeof view->text);
    }
    view->text[view->text_bytes] = (char)step->bit;
    memcpy(view->text + view->text_bytes + 1, argument, size);
    view->text_bytes += size + 1;
    struct tfs_arena arena = {0};
    struct tfs_view_terms terms;
    int code = tfs_view_terms(view, schema, &arena, &terms, error);
    tfs_arena_destroy(&arena);
    return code;
}

int tfs_view_take_step(struct tfs_view *view, const struct tfs_view_step *step,
                       const char *argument, const struct tfs_schema *schema,
                       struct tfs_error *error)
{
    if (strchr(argument, '=') != NULL) {
        return tfs_fail(
            error, EINVAL,
            "%s/%.200s: a step may not hold \"=\", which DuckDB reads as a column; give %s",
            step->name, argument, step->expected);
    }
    for (const struct tfs_view_step *taken = steps; taken < steps + TFS_COUNT(steps); taken++) {
        if (view->steps & step->not_after & taken->bit)
            return tfs_fail(error, EINVAL, "%s/%.200s: a path that has %s/ cannot have %s%s/",
                            step->name, argument, taken->name, taken == step ? "a second " : "",
                            step->name);
    }
    if (step->bit == TFS_STEP_VERSIONS && (schema == NULL || !tfs_schema_is_wide(schema)))
        return tfs_fail(error, EINVAL,
                        "versions/ is for the cells of a wide table; at/T/ shows any table's past");
    view->steps |= step->bit;
    if (step->bit == TFS_STEP_WITH)
        return tfs_with_parse(&view->with, argument, error) == 0 ? 0 : tfs_context(error, "with/");
    if (step->take == NULL)
        return keep_text(view, step, argument, schema, error);
    if (!step->take(view, tfs_slice_of(argument)))
        return tfs_fail(error, EINVAL, "%s/%.200s: expected %s", step->name, argument,
                        step->expected);
    return 0;
}

int tfs_view_take_column(struct tfs_view *view, const char *name, const struct tfs_schema *schema,
                         struct tfs_error *error)
{
    return tfs_view_take_step(view, &column_step, name, schema, error);
}

uint64_t tfs_view_version(const struct tfs_view *view, int64_t wall_us)
{
    if (view->at_age)
        return as_version(wall_us - view->age_us);
    return view->at_version != 0 ? view->at_version : TFS_LATEST;
}

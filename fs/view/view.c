#include "fs/view/view.h"

#include "base/units.h"
#include "column/scan.h"
#include "column/text.h"

struct tfs_view_step {
    const char *name;
    bool (*take)(struct tfs_view *view, struct tfs_slice argument);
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

static bool parse_version(struct tfs_slice text, uint64_t *version)
{
    int64_t number = 0;
    if (strspn(text.data, "0123456789") != text.size || !parse_as(TFS_BIGINT, text, &number))
        return false;
    *version = as_version(number);
    return true;
}

static bool parse_time(struct tfs_slice text, uint64_t *version)
{
    int64_t number = 0;
    if (parse_as(TFS_DATE, text, &number))
        number *= TFS_SECOND_US * 60 * 60 * 24;
    else if (!parse_as(TFS_TIMESTAMPTZ, text, &number))
        return false;
    *version = as_version(number);
    return true;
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

static const struct tfs_view_step steps[] = {
    {"at", take_at, "a version, a time such as 2026-03-01T12:00:00Z, or an age such as -10m"},
    {"since", take_since, "a version, as the file \"version\" gives it"},
};

static unsigned bit_of(const struct tfs_view_step *step)
{
    return 1U << (step - steps);
}

const struct tfs_view_step *tfs_view_find_step(const struct tfs_view *view, const char *name)
{
    for (const struct tfs_view_step *step = steps; step < steps + TFS_COUNT(steps); step++) {
        if (strcmp(step->name, name) == 0 && (view->steps & bit_of(step)) == 0)
            return step;
    }
    return NULL;
}

int tfs_view_take_step(struct tfs_view *view, const struct tfs_view_step *step,
                       const char *argument, struct tfs_error *error)
{
    if (strchr(argument, '=') != NULL) {
        return tfs_fail(error, EINVAL,
                        "%s/%s: a step may not hold \"=\", which DuckDB reads as a column; give %s",
                        step->name, argument, step->expected);
    }
    if (!step->take(view, tfs_slice_of(argument)))
        return tfs_fail(error, EINVAL, "%s/%s: expected %s", step->name, argument, step->expected);
    view->steps |= bit_of(step);
    return 0;
}

uint64_t tfs_view_version(const struct tfs_view *view, int64_t wall_us)
{
    if (view->at_age)
        return as_version(wall_us - view->age_us);
    return view->at_version != 0 ? view->at_version : TFS_LATEST;
}

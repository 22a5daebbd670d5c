#include "fs/write/strays.h"

#include <inttypes.h>

void tfs_strays_set_aside(struct tfs_strays *strays, const struct tfs_top_lines *top,
                          struct tfs_type_survey *survey)
{
    if (top->wordy_line == 0 || strays->holds_second)
        return;
    strays->holds_second = true;
    memcpy(strays->second, survey->guesses, sizeof strays->second);
    memset(survey->guesses, 0, sizeof survey->guesses);
}

/* The columns in which a line has text, and the others have a better type. */
static size_t count_breaks(const struct tfs_guess *line, const struct tfs_type_survey *survey)
{
    size_t count = 0;
    for (size_t i = 0; i < TFS_MAX_KEYS; i++)
        count +=
            (line[i].seen & TFS_SEEN_TEXT) && tfs_guess_type(survey->guesses[i]).kind != TFS_TEXT;
    return count;
}

/* A row that begins with "Total" is totals if it breaks a rule that all the others keep. */
static bool has_totals(const struct tfs_strays *strays, const struct tfs_type_survey *survey)
{
    for (size_t i = 0; survey->totals_line != 0 && survey->rows > 1 && i < TFS_MAX_KEYS; i++) {
        unsigned others = survey->guesses[i].seen | strays->second[i].seen;
        if (survey->totals[i].seen & ~others & TFS_SEEN_GAP)
            return true;
    }
    return survey->totals_line != 0 && count_breaks(survey->totals, survey) > 0;
}

static int refuse_second(const struct tfs_top_lines *top, bool may_skip, struct tfs_error *error)
{
    tfs_error_set(error, EINVAL,
                  "line %" PRIu64 ": it looks like a header or units, since it has words where "
                  "the lines below it have none",
                  top->wordy_line);
    tfs_error_hint(error, "with/skip.%" PRIu64 " begins there", top->wordy_line - 1);
    if (may_skip)
        tfs_error_hint(error, "with/skip-bad skips it");
    tfs_error_hint(error, "with/header.yes takes it as a row");
    return EINVAL;
}

/* In `cat *.csv`, a header with other names shows where it keeps one among numbers or dates. */
static int settle_names(const struct tfs_with *with, struct tfs_type_survey *survey,
                        struct tfs_error *error)
{
    for (size_t i = 0; i < TFS_MAX_KEYS; i++) {
        if (survey->name_lines[i] == 0)
            continue;
        if (!with->header_yes && !with->no_header &&
            tfs_guess_type(survey->guesses[i]).kind != TFS_TEXT) {
            tfs_error_set(error, EINVAL,
                          "line %" PRIu64 ": it looks like a header, but it differs from the first",
                          survey->name_lines[i]);
            tfs_error_hint(error, "write each file by itself; with/header.yes takes it as a row");
            return EINVAL;
        }
        survey->guesses[i].seen |= TFS_SEEN_TEXT;
    }
    return 0;
}

int tfs_strays_settle(struct tfs_strays *strays, const struct tfs_top_lines *top,
                      const struct tfs_with *with, struct tfs_type_survey *survey,
                      uint64_t *stray_line, struct tfs_error *error)
{
    /* One word among numbers is only a reason for text, unless the first line is in doubt too. */
    bool second = count_breaks(strays->second, survey) >= (top->like_title ? 1 : 2);
    for (size_t i = 0; !second && i < TFS_MAX_KEYS; i++)
        tfs_guess_merge(&survey->guesses[i], strays->second[i]);
    bool totals = has_totals(strays, survey);
    *strays = (struct tfs_strays){0};
    if (second && (totals || !with->skip_bad))
        return refuse_second(top, !totals, error);
    if (totals && !with->skip_bad) {
        tfs_error_set(error, EINVAL, "line %" PRIu64 ": it looks like totals, and not like a row",
                      survey->totals_line);
        tfs_error_hint(error, "with/skip-bad skips it; if it is a row, write schema.sql first");
        return EINVAL;
    }
    if (!totals)
        tfs_type_survey_admit_totals(survey);
    *stray_line = second ? top->wordy_line : survey->totals_line;
    return settle_names(with, survey, error);
}

#include "format/input/survey.h"

#include <stdlib.h>

int tfs_type_survey_create(struct tfs_type_survey **out, struct tfs_error *error)
{
    *out = calloc(1, sizeof **out);
    return *out == NULL ? tfs_no_memory(error) : 0;
}

void tfs_type_survey_destroy(struct tfs_type_survey *survey)
{
    if (survey != NULL)
        tfs_keys_destroy(&survey->keys);
    free(survey);
}

void tfs_type_survey_admit_totals(struct tfs_type_survey *survey)
{
    if (survey->totals_line == 0)
        return;
    for (size_t i = 0; i < TFS_MAX_KEYS; i++)
        tfs_guess_merge(&survey->guesses[i], survey->totals[i]);
    memset(survey->totals, 0, sizeof survey->totals);
    survey->totals_line = 0;
    survey->rows++;
}

int tfs_type_survey_merge(struct tfs_type_survey *survey, const struct tfs_type_survey *next,
                          struct tfs_error *error)
{
    if (next->rows == 0 && next->totals_line == 0)
        return 0;
    tfs_type_survey_admit_totals(survey);
    survey->totals_line = next->totals_line;
    memcpy(survey->totals, next->totals, sizeof survey->totals);
    survey->rows += next->rows;
    for (size_t i = 0; i < TFS_MAX_KEYS; i++) {
        size_t number = i;
        if (i < next->keys.count)
            TFS_TRY(tfs_keys_number(&survey->keys, next->keys.names[i], &number, error));
        tfs_guess_merge(&survey->guesses[number], next->guesses[i]);
        if (survey->name_lines[number] == 0)
            survey->name_lines[number] = next->name_lines[i];
    }
    return 0;
}

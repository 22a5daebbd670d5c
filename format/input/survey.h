/* What the values of a table's first batch show of their types. Pieces are surveyed apart, on any
 * threads, and merged in order. */
#pragma once

#include "column/text/guess.h"
#include "format/csv/cutter.h"
#include "format/input/keys.h"
#include "format/input/layout.h"
#include "format/input/skips.h"

struct tfs_type_survey {
    uint64_t rows;
    /* By position in the layout's schema; for JSON Lines, by the number of the key. */
    struct tfs_guess guesses[TFS_MAX_KEYS];
    struct tfs_keys keys;
    /* The last row, if it looks like totals. It is not among the others. */
    uint64_t totals_line;
    struct tfs_guess totals[TFS_MAX_KEYS];
    /* The first line on which a column holds its own name, or 0. Its guess may lack that value. */
    uint64_t name_lines[TFS_MAX_KEYS];
};

int tfs_type_survey_create(struct tfs_type_survey **out, struct tfs_error *error);
void tfs_type_survey_destroy(struct tfs_type_survey *survey);

/* Adds the survey of the text that follows. */
int tfs_type_survey_merge(struct tfs_type_survey *survey, const struct tfs_type_survey *next,
                          struct tfs_error *error);

/* Makes what looked like totals a row like any other. */
void tfs_type_survey_admit_totals(struct tfs_type_survey *survey);

/* These add a piece, and refuse or skip the records of the wrong shape as their readers do. For CSV
 * and TSV the layout's schema has the columns' names; for JSON Lines it has no schema. */
int tfs_csv_survey(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                   struct tfs_skips *skips, struct tfs_type_survey *survey,
                   struct tfs_error *error);
int tfs_jsonl_survey(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                     struct tfs_skips *skips, struct tfs_type_survey *survey,
                     struct tfs_error *error);

/* With no schema to match, any first line would do for a header. This refuses one that the lines
 * below it show to be a title, or a row. */
#pragma once

#include "format/input/survey.h"
#include "fs/write/loader_header.h"

enum tfs_field_kind {
    TFS_FIELD_BLANK,
    TFS_FIELD_WORD,
    TFS_FIELD_YEAR,
    TFS_FIELD_NUMBER,
    TFS_FIELD_TIME,
    TFS_FIELD_BOOLEAN
};

/* All zero refuses nothing. */
struct tfs_top_lines {
    size_t records_left; /* while not 0, it wants each record as a piece of its own */
    uint64_t line;       /* of the header */
    struct tfs_excerpt shown;
    size_t field_count;
    size_t named;
    uint8_t kinds[TFS_MAX_COLUMNS]; /* of its first fields */
    size_t years;                   /* among them */
    bool like_title;                /* it has a mark that titles have more often than headers */
    size_t rows;                    /* records below it that are not blank */
    uint64_t wordy_line;            /* the first of those, if it has only words; or 0 */
    /* The last record, if it may have another delimiter. */
    uint64_t odd_line;
    size_t odd_count;
};

/* Refuses a first record of JSON or HTML, before it is split as CSV. */
int tfs_top_lines_check_format(const struct tfs_csv_piece *piece, struct tfs_error *error);

/* Takes the first record. */
int tfs_top_lines_begin(struct tfs_top_lines *top, const struct tfs_loader_header *header,
                        const struct tfs_csv_record *record, uint64_t line,
                        struct tfs_error *error);

/* Takes a piece of one later record. */
int tfs_top_lines_look(struct tfs_top_lines *top, const struct tfs_loader_header *header,
                       const struct tfs_csv_piece *piece, struct tfs_error *error);

/* Compares the first record with what is known of all the others. */
int tfs_top_lines_confirm(const struct tfs_top_lines *top, const struct tfs_csv_layout *layout,
                          const struct tfs_type_survey *survey, struct tfs_error *error);

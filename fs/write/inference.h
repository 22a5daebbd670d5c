/* Works out the schema of a table from its first batch, and keeps the batch's bytes meanwhile. */
#pragma once

#include "base/list.h"
#include "format/input/survey.h"
#include "fs/read/spool.h"
#include "fs/write/loader.h"
#include "fs/write/loader_header.h"
#include "fs/write/strays.h"

struct tfs_surveyed_file {
    struct tfs_input_file file;
    uint64_t bytes;
    uint64_t stray_line; /* a line that the schema leaves out, or 0 */
};

typedef TFS_LIST(struct tfs_surveyed_file) tfs_surveyed_files;

struct tfs_inference {
    struct tfs_loader_header *header;
    const char *key_clause;
    struct tfs_type_survey *survey;
    struct tfs_spool spool;
    const struct tfs_schema *names; /* the columns, all as text, once the header has been read */
    size_t named_count;             /* of those up to the last that the header names */
    struct tfs_top_lines top;
    struct tfs_strays strays;
    /* If the batch was said to be made of files: those, and what all but the last have shown. */
    tfs_surveyed_files files;
    struct tfs_type_survey *earlier;
};

/* The header and the clause must outlive it. */
int tfs_inference_create(struct tfs_runtime *runtime, struct tfs_loader_header *header,
                         const char *key_clause, struct tfs_inference **out,
                         struct tfs_error *error);
void tfs_inference_destroy(struct tfs_inference *inference);

int tfs_inference_keep(struct tfs_inference *inference, struct tfs_slice bytes,
                       struct tfs_error *error);

/* Takes a piece of one record at the top of a file, before it is surveyed. The first that is not
 * blank decides the header's layout. */
int tfs_inference_look(struct tfs_inference *inference, const struct tfs_csv_piece *piece,
                       struct tfs_error *error);

/* Once the survey of the file before, if any, is whole. It puts a new one in `survey`. */
int tfs_inference_next_file(struct tfs_inference *inference, struct tfs_input_file file,
                            struct tfs_error *error);

/* Once the survey is whole. `stray_line` is set to a line that the schema leaves out, or to 0. */
int tfs_inference_conclude(struct tfs_inference *inference, const struct tfs_schema **out,
                           uint64_t *stray_line, struct tfs_error *error);

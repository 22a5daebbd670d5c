/* The objects of a piece of JSON Lines, each as its members. */
#pragma once

#include "format/csv/cutter.h"
#include "format/input/skips.h"

enum tfs_json_kind {
    TFS_JSON_NULL,
    TFS_JSON_BOOLEAN,
    TFS_JSON_NUMBER,
    TFS_JSON_STRING,
    TFS_JSON_NESTED
};

struct tfs_json_member {
    struct tfs_slice key;
    struct tfs_slice text; /* of a string, with its escapes undone; otherwise as it is written */
    enum tfs_json_kind kind;
};

struct tfs_json_object {
    uint64_t line;
    const struct tfs_json_member *members;
    size_t count;
};

/* The object lasts for the call. A refusal must name the line. */
typedef int tfs_json_visitor(void *context, const struct tfs_json_object *object,
                             struct tfs_error *error);

/* Visits each line that is not blank. One that is not an object, or that `visit` refuses, goes to
 * `skips`, or ends the walk if that is NULL. */
int tfs_json_visit(struct tfs_csv_dialect dialect, const struct tfs_csv_piece *piece,
                   struct tfs_skips *skips, tfs_json_visitor *visit, void *context,
                   struct tfs_error *error);

/* Puts each JSON value of a stream on one line, so that what jq prints reads as JSON Lines. */
#pragma once

#include "base/util.h"

/* All zero is the start of a stream. */
struct tfs_json_fold {
    size_t depth;
    bool in_string, escaped;
};

/* Turns each line end that lies inside an object or array, but not in a string, into a space. */
void tfs_json_fold(struct tfs_json_fold *fold, char *bytes, size_t size);

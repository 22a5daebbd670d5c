/* The tokenizer's vector twin, for tokenizer.c alone. */
#pragma once

#include "format/csv/tokenizer.h"

enum {
    TFS_CSV_STEP_BYTES = 64
};

/* Returns where it stopped: less than a step from `to`, or at a step in which a quote is data or
 * follows spaces. The tokens need room for one at each byte, and a step more. */
size_t tfs_csv_tokenize_steps(struct tfs_csv_tokenizer *tokenizer, const char *text, size_t at,
                              size_t to, struct tfs_csv_tokens *tokens);

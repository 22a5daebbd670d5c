/* Random schemas, keys and batches for the model. */
#pragma once

#include "unit/cluster/support/model.h"

enum draw_key_shape {
    DRAW_INTEGER_KEY,
    DRAW_TEXT_KEY,
    DRAW_COMPOSITE_KEY,
    DRAW_NO_KEY,
    DRAW_KEY_SHAPES
};

struct draw_shape {
    enum draw_key_shape key;
    size_t columns; /* at least 4 */
    size_t keys;    /* about how many there are to choose from */
    int64_t history_us;
};

/* Gives an empty model its schema and keys. */
void draw_table(uint64_t *seed, struct draw_shape shape, struct model *model);

/* One that is not in a key, named for the number. */
void draw_column(uint64_t *seed, size_t number, struct tfs_column *column, struct tfs_arena *arena);
/* One of about `variety` values around zero. Sums of the reals are exact. */
struct tfs_datum draw_value(uint64_t *seed, const struct tfs_column *column, uint64_t variety,
                            struct tfs_arena *arena);

struct draw_wish {
    enum tfs_operation operation; /* 0 for a mixture, in which keys repeat */
    size_t lines;
    bool replace;
    bool careless;     /* some lines may break a rule on purpose */
    bool plain;        /* only upserts and deletes, which suit any key */
    uint64_t keep_off; /* if not 0, the number of a batch whose keys must not be used */
};

/* Fills in a batch that has only its number. It may get fewer lines than wished for, or none. */
void draw_batch(uint64_t *seed, struct model *model, struct draw_wish wish,
                struct model_batch *batch);

bool draw_one_in(uint64_t *seed, uint64_t odds);
/* From 1 to `most`, with each order of magnitude about as likely. */
uint64_t draw_size(uint64_t *seed, uint64_t most);

/* The cells of YCSB's records, one a line. */
#include "records.h"

static void fill_keys(struct key *keys, size_t rows)
{
    for (size_t row = 0; row < rows; row++)
        keys[row] = (struct key){2 * (row / FIELDS), row % FIELDS};
}

static void print_row(struct key key, uint64_t seed)
{
    printf("%s,%s,%s\n", key_of(key.major).bytes, column_of(key.minor).bytes,
           value_of(key.major, key.minor, seed).bytes);
}

int main(int argc, char **argv)
{
    static const struct shape cells = {"row,column,value", fill_keys, print_row};
    return generate(&cells, argc, argv);
}

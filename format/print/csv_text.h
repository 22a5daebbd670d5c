/* A column of text as plain CSV, which is most of the work of an export. */
#pragma once

#include "column/batch.h"

/* As tfs_print_column. `with_avx2` chooses the vector twin, and needs tfs_cpu_has_avx2. */
void tfs_print_csv_text(const struct tfs_vector *vector, size_t start, size_t count, char **ends,
                        bool with_avx2);

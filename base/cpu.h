/* Chooses between vector code and its portable twin. */
#pragma once

#include <stdbool.h>

/* True if AVX2, BMI2 and PCLMUL may be used. TABLETFS_PORTABLE=1 in the environment makes it false.
 * It is not free: ask once for each reader or writer, not for each value. */
bool tfs_cpu_has_avx2(void);

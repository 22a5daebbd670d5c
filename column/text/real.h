/* Floats and doubles as text, by C++'s <charconv>, which is many times faster than libc. A float is
 * passed as the double that equals it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    TFS_REAL_BYTES = 24 /* -2.2250738585072014e-308 */
};

/* Writes the fewest digits that read back the same, and returns their end. There is an exponent
 * below 0.0001 and from 10^15. */
char *tfs_real_print(char *out, double value, bool is_float);

/* Returns 0; EINVAL unless all of the text is a number, with no + or spaces; or ERANGE if it would
 * round to an infinity or to zero. */
int tfs_real_scan(const char *text, size_t size, bool is_float, double *out);

#ifdef __cplusplus
}
#endif

#include "base/cpu.h"

#include <stdlib.h>
#include <string.h>

bool tfs_cpu_has_avx2(void)
{
#ifdef __x86_64__
    const char *portable = getenv("TABLETFS_PORTABLE");
    if (portable != NULL && strcmp(portable, "1") == 0)
        return false;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul") &&
           __builtin_cpu_supports("popcnt");
#else
    return false;
#endif
}

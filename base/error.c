#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tfs_error_set(struct tfs_error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = code;
}

void tfs_error_prefix(struct tfs_error *error, const char *format, ...)
{
    struct tfs_error cause = *error;
    char context[TFS_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    tfs_error_set(error, cause.code, "%s: %s", context, cause.message);
}

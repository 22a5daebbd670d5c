#include "fs/write/json_fold.h"

void tfs_json_fold(struct tfs_json_fold *fold, char *bytes, size_t size)
{
    for (char *next = bytes; next < bytes + size; next++) {
        if (fold->in_string) {
            fold->in_string = fold->escaped || *next != '"';
            fold->escaped = !fold->escaped && *next == '\\';
        } else if (*next == '"') {
            fold->in_string = true;
        } else if (*next == '{' || *next == '[') {
            fold->depth++;
        } else if (fold->depth > 0 && (*next == '}' || *next == ']')) {
            fold->depth--;
        } else if (fold->depth > 0 && (*next == '\n' || *next == '\r')) {
            *next = ' ';
        }
    }
}

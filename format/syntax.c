#include "format/syntax.h"

#include "base/util.h"

#include <string.h>
#include <strings.h>

size_t tfs_syntax_of_name(const char *name, enum tfs_syntax *syntax)
{
    static const char *const extensions[] = {
        [TFS_SYNTAX_CSV] = ".csv", [TFS_SYNTAX_TSV] = ".tsv", [TFS_SYNTAX_JSONL] = ".jsonl"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot != NULL && dot != name && i < TFS_COUNT(extensions); i++) {
        if (strcasecmp(dot, extensions[i]) == 0) {
            *syntax = (enum tfs_syntax)i;
            return (size_t)(dot - name);
        }
    }
    return 0;
}

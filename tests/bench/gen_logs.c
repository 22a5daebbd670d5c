/* Lines of a service's log, keyed by a serial number. Each message is quoted, has about 300 bytes
 * and holds commas and quotes. None holds a line end, so a line is a row. */
#include "generator.h"

#include <inttypes.h>
#include <stdio.h>

#define FIRST_MS UINT64_C(1767225600000) /* 2026-01-01 */

enum {
    STEP_MS = 40
};

static const char *const LEVELS[] = {"INFO", "INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR"};
static const char *const SERVICES[] = {"gateway", "billing", "search", "accounts", "mailer"};
static const char *const METHODS[] = {"GET", "GET", "GET", "POST", "PUT", "DELETE"};
static const char *const THINGS[] = {"orders", "users", "invoices", "carts", "sessions", "reports"};
static const char *const AGENTS[] = {
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko)",
    "curl/8.5.0", "python-requests/2.32.3"};
static const char *const WORDS[] = {
    "request", "upstream", "timed",   "out",     "retrying", "cache",     "miss",    "for",
    "the",     "token",    "expired", "pool",    "is",       "exhausted", "waiting", "on",
    "lock,",   "replica",  "lagging", "payload", "accepted", "after",     "backoff", "queue",
    "drained", "slowly,",  "café",    "schema",  "changed",  "while",     "reading", "again;",
};

static void fill_keys(struct key *keys, size_t rows)
{
    for (size_t row = 0; row < rows; row++)
        keys[row] = (struct key){row + 1, 0};
}

static void print_message(uint64_t *state)
{
    printf("\"\"\"%s", PICK(METHODS, state));
    printf(" /api/v2/%s", PICK(THINGS, state));
    printf("/%u HTTP/1.1\"\",", between(state, 1, 5000000));
    printf(" trace=%016" PRIx64 ",", next(state));
    printf(" agent=\"\"%s\"\":", PICK(AGENTS, state));
    for (unsigned words = between(state, 5, 50); words > 0; words--) {
        putchar(' ');
        fputs(PICK(WORDS, state), stdout);
    }
    puts("\"");
}

static void print_row(struct key key, uint64_t seed)
{
    uint64_t mixed = key.major ^ seed << 48;
    uint64_t state = next(&mixed);
    printf("%" PRIu64 ",", key.major);
    print_timestamp(FIRST_MS + key.major * STEP_MS + between(&state, 0, STEP_MS - 1));
    printf("%s,", PICK(LEVELS, &state));
    printf("%s", PICK(SERVICES, &state));
    printf("-%02u,", between(&state, 1, 40));
    print_message(&state);
}

int main(int argc, char **argv)
{
    static const struct shape logs = {"id,logged,level,host,message", fill_keys, print_row};
    return generate(&logs, argc, argv);
}

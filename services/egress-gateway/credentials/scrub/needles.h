/* The forms in which a value may come back, and the search for them.
 *
 * A needle is the value itself, or the part of its base64 that does not depend on its neighbours.
 * Each byte of a needle may be written as it is, percent-encoded, or JSON-escaped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/arena.h"
#include "common/policy/secret_name.h"

/* A shorter value would be found in most bodies by chance. */
#define MIN_SCRUBBED_BYTES 4
/* A guest can see whether the end of a piece is held back. If that depended on all of it, a guest
 * could find a value byte by byte; so it depends on no more than this many at its start. */
#define TELLING_BYTES 4

typedef struct needle {
    const uint8_t *text;
    size_t length;
    bool base64;
    uint8_t phase;  /* of its first character, among base64's four */
    bool ambiguous; /* it holds a character that could also begin an escape */
} needle;

/* A needle can begin at two bytes only if their entries share a bit. */
typedef struct sieve {
    uint8_t first[256];
    uint8_t second[256];
} sieve;

/* One secret's. A zeroed one is empty. It has room for the three parts of two AWS credentials. */
typedef struct needle_set {
    needle items[2 * 3 * 5];
    size_t count;
    sieve starts;
} needle_set;

/* `value` may be NULL. The needles' text is in `arena`, which the caller wipes. */
void needles_add(needle_set *set, const char *value, pd_arena *arena);

/* All that one response is searched for. A zeroed one is empty. It borrows the sets. */
typedef struct search {
    const needle_set *sets[2 * PD_MAX_POLICY_SECRETS];
    size_t count;
    sieve starts;
} search;

void search_add(search *wanted, const needle_set *set);

/* The offset of the first byte at which a needle might begin, or `length`. */
size_t search_skip(const search *wanted, const uint8_t *data, size_t length);

typedef enum finding { ABSENT, FOUND, UNDECIDED } finding;

typedef struct hit {
    const needle *which;
    size_t size; /* as it is written there */
} hit;

/* Whether a needle begins right at `data`; the longest counts. With `last`, it is always decided.
 */
finding search_at(const search *wanted, const uint8_t *data, size_t length, bool last,
                  hit *longest);

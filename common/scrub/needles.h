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
#define PD_MIN_SCRUBBED_BYTES 4
/* A guest can see whether the end of a piece is held back. If that depended on all of it, a guest
 * could find a value byte by byte; so it depends on no more than this many at its start. */
#define PD_TELLING_BYTES 4

typedef struct pd_needle {
    const uint8_t *text;
    size_t length;
    bool base64;
    uint8_t phase;  /* of its first character, among base64's four */
    bool ambiguous; /* it holds a character that could also begin an escape */
} pd_needle;

/* A needle can begin at two bytes only if their entries share a bit. */
typedef struct pd_sieve {
    uint8_t first[256];
    uint8_t second[256];
} pd_sieve;

/* One secret's. A zeroed one is empty. It has room for the three parts of two AWS credentials. */
typedef struct pd_needle_set {
    pd_needle items[2 * 3 * 5];
    size_t count;
    pd_sieve starts;
} pd_needle_set;

/* `value` may be NULL. The needles' text is in `arena`, which the caller wipes. */
void pd_needles_add(pd_needle_set *set, const char *value, pd_arena *arena);

/* All that one response is searched for. A zeroed one is empty. It borrows the sets. */
typedef struct pd_search {
    const pd_needle_set *sets[2 * PD_MAX_POLICY_SECRETS];
    size_t count;
    pd_sieve starts;
} pd_search;

void pd_search_add(pd_search *wanted, const pd_needle_set *set);

/* The offset of the first byte at which a needle might begin, or `length`. */
size_t pd_search_skip(const pd_search *wanted, const uint8_t *data, size_t length);

typedef enum pd_finding { PD_ABSENT, PD_FOUND, PD_UNDECIDED } pd_finding;

typedef struct pd_hit {
    const pd_needle *which;
    size_t size; /* as it is written there */
} pd_hit;

/* Whether a needle begins right at `data`; the longest counts. With `last`, it is always decided.
 */
pd_finding pd_search_at(const pd_search *wanted, const uint8_t *data, size_t length, bool last,
                        pd_hit *longest);

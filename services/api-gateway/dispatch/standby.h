/* A copy of all the scheduler's answers of one kind, for a cache whose lookup does not get through.
 * With it, an outage also spares the keys and sandboxes that this gateway has never served.
 *
 * It reads a page a second, round and round. A round takes at most 40 pages. */
#pragma once

#include "paddock/internal/v1/standby.pb-c.h"
#include "services/api-gateway/dispatch/cache.h"

#define STANDBY_PAGE_MS 1000
#define STANDBY_CAPACITY 160000

struct standby_source {
    Paddock__Internal__V1__AnswerKind kind;
    const char *label;      /* of its metric */
    uint32_t min_page_size; /* the pace in a small fleet */
};

/* `cache` is copied. Its `method` gives the type of the answers, and its `open` the calls. */
struct standby *standby_new(const struct standby_source *source, const struct cache_source *cache);
/* These three accept NULL. */
void standby_free(struct standby *standby);
void standby_drop(struct standby *standby, const char *key);
/* Notes that the scheduler has answered a lookup that began at `asked_ms`. */
void standby_note_contact(struct standby *standby, int64_t asked_ms);

/* Asks for the next page, if that is due. */
void standby_tend(struct standby *standby, int64_t now_ms);

/* The answer for `key` in `arena`, and when it was asked for. NULL if there is none, or if its
 * lifetime was over before the scheduler went away. */
const void *standby_get(const struct standby *standby, const char *key, int64_t *asked_ms,
                        pd_arena *arena);

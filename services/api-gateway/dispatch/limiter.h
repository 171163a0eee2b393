/* Rates and open counts, by name. Each name may save up ten seconds' worth for a burst. */
#pragma once

#include <stdint.h>

#include "common/base/list.h"
#include "common/base/map.h"

#define LIMITER_BURST_SECONDS 10

struct limiter {
    uint64_t per_second;
    uint64_t max_open;
    size_t capacity; /* beyond it, the longest unused name with nothing open is forgotten */
    pd_map accounts;
    pd_list unused;
};

void limiter_init(struct limiter *limiter, uint64_t per_second, uint64_t max_open, size_t capacity);
void limiter_done(struct limiter *limiter);

/* Gives a name a rate of its own, or with 0 the limiter's again. It is forgotten with the name. */
void limiter_set_rate(struct limiter *limiter, const char *name, uint64_t per_second,
                      int64_t now_ms);

/* Whether limiter_spend would succeed. */
bool limiter_allows(struct limiter *limiter, const char *name, int64_t now_ms);
/* Counts one event, unless it is over the rate. */
bool limiter_spend(struct limiter *limiter, const char *name, int64_t now_ms);

/* Counts one call, which stays open until limiter_close. A refusal has the reason RATE_LIMITED. */
int limiter_open(struct limiter *limiter, const char *name, int64_t now_ms, pd_error *err);
void limiter_close(struct limiter *limiter, const char *name);

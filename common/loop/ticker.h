/* A thread that repeats a chore. It logs a failure when it begins and when it is over. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

typedef struct pd_ticker pd_ticker;
typedef int pd_ticker_chore(void *user, pd_error *err);

/* Runs the chore at once, and then after each pause of `interval_ms`. `name` must last. */
pd_ticker *pd_ticker_start(const char *name, int64_t interval_ms, pd_ticker_chore *chore,
                           void *user);

/* The same, for a chore that looks for work which comes of the service's being used. So that a
 * fleet at rest costs little, it pauses for PD_TICKER_DOZE_MS instead, from PD_TICKER_WAKEFUL_MS
 * after the last pd_tickers_rouse until the next. */
pd_ticker *pd_ticker_start_dozing(const char *name, int64_t interval_ms, pd_ticker_chore *chore,
                                  void *user);
#define PD_TICKER_DOZE_MS 4000
#define PD_TICKER_WAKEFUL_MS 10000

/* From any thread, and cheap: says that this process is in use. An RPC server does for each call.
 */
void pd_tickers_rouse(void);

/* From any thread: has a run begin within `delay_ms`, or as soon after as the present one ends. */
void pd_ticker_hurry(pd_ticker *ticker, int64_t delay_ms);

/* Waits for a run that is under way. */
void pd_ticker_stop(pd_ticker *ticker);

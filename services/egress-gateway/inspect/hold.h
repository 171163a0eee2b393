/* One request's wait for an approval. The hold shows the request to the governor, asks until there
 * is a decision, and then gives out the very bytes that were shown.
 *
 * Its token and the request's head exist only in this process's memory. So the request cannot be
 * sent again after any crash, and the governor, which then hears no more, says what may have been.
 */
#pragma once

#include "common/http/exchange.h"
#include "common/message/approval.h"
#include "services/egress-gateway/base/sandbox.h"

typedef struct hold hold;

/* Runs once with `refusal` NULL, when the request is to be sent; and with a refusal if it is not,
 * or if the rest of its body cannot be had after that. Never runs from inside the calls below. */
typedef void hold_changed(void *user, const pd_error *refusal);

/* What it points at must outlast the hold. */
typedef struct hold_spec {
    sandbox *owner;
    pd_http_exchange *exchange;
    const char *authority;
    const char *rule;
    uint32_t seconds;
    hold_changed *changed;
    void *user;
} hold_spec;

hold *hold_start(const hold_spec *spec, pd_error *err);
/* After hold_report. Also from inside `changed`. Accepts NULL. */
void hold_free(hold *self);

/* Until the release, call it whenever the exchange's body wakes. */
int hold_take_body(hold *self, pd_error *err);

/* Empty until the governor has the whole request. */
const char *hold_id(const hold *self);

/* After the release: the body, as raw bytes until PD_STREAM_END. Never close it. */
pd_stream *hold_body(const hold *self);

/* Tells the governor what became of the request: whether any of it may have `left`, the server's
 * `status` or 0, and `why` it has none. Only the first call counts. */
void hold_report(hold *self, bool left, int status, const char *why);

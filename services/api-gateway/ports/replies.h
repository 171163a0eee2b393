/* What the gateway itself answers a visitor. Both finish the exchange. */
#pragma once

#include "services/api-gateway/ports/visitor.h"

/* Says why, as JSON, or as text to a browser. `err` may be the sandbox's own words. */
void reply_refusal(pd_http_exchange *exchange, const struct visitor *visitor, const pd_error *err);

/* Sends a browser to the same URL without the token, which it keeps as a cookie. */
void reply_with_cookie(pd_http_exchange *exchange, const struct visitor *visitor);

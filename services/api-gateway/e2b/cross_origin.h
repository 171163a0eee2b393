/* Lets pages of any origin call envd, as E2B does: signed URLs are handed to browsers. That is safe
 * because envd takes no cookie, so a page can do only what its own tokens allow. */
#pragma once

#include "common/http/exchange.h"

/* Adds the headers for that. If the request is a preflight, answers it and returns true. */
bool e2b_allow_any_origin(pd_http_exchange *exchange);

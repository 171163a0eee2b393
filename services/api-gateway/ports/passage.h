/* Which headers and trailers pass between a visitor and a sandbox. Results live in `arena`, and the
 * fields that come in may be NULL. */
#pragma once

#include "services/api-gateway/ports/visitor.h"

/* Without Paddock's credentials, among them the sandbox's `access_token`, and without what the
 * client claims of earlier proxies. */
pd_http_header *fields_for_sandbox(const pd_http_header *fields, const struct visitor *visitor,
                                   const char *access_token, pd_arena *arena);

/* The same of a request's headers, with X-Forwarded-For, -Host and -Proto. */
pd_http_header *headers_for_sandbox(pd_http_exchange *exchange, const struct visitor *visitor,
                                    const char *access_token);

/* Without what would reach beyond the port's own origin, or pass for the gateway's word. */
pd_http_header *fields_for_visitor(const pd_http_header *fields, const struct visitor *visitor,
                                   pd_arena *arena);

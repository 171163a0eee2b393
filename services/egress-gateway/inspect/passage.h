/* Which requests, headers and trailers may pass through the gateway, whatever the policy. */
#pragma once

#include "common/http/exchange.h"

/* `methods` is from methods_of. Fails with PD_PERMISSION_DENIED or PD_INVALID_ARGUMENT. */
int passage_check(const pd_http_exchange *exchange, const char *const *methods, pd_error *err);

/* Whether it asks for WebSocket. Any other offer to switch protocols is passed over. */
bool is_websocket(const pd_http_exchange *exchange);

/* Some servers take the method from a header. These are the request's method and each that it names
 * in that way, in capitals; ended by NULL. */
const char **methods_of(pd_http_exchange *exchange);

/* A new list of the fields that go on to the other side. `fields` may be NULL. */
pd_http_header *passing_fields(const pd_http_header *fields, pd_arena *arena);

/* The same for a request's trailers. Some servers merge those into its headers, which have been
 * judged by then. So none passes that names a method or repeats one of the headers `sent`. */
pd_http_header *passing_trailers(const pd_http_header *trailers, const pd_http_header *sent,
                                 pd_arena *arena);

/* Roughly their size in HTTP/1.1. `fields` may be NULL. */
size_t size_of_fields(const pd_http_header *fields);

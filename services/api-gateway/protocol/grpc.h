/* The server's side of gRPC over HTTP/2. */
#pragma once

#include "common/http/exchange.h"
#include "common/message/method.h"

/* Whether the content type is one of gRPC's. */
bool grpc_wire_matches(const pd_http_exchange *exchange);

/* As connect_accept and connect_refuse, for a request that matches. */
pd_stream *grpc_wire_accept(pd_http_exchange *exchange, const pd_method *method,
                            int64_t *timeout_ms);
void grpc_wire_refuse(pd_http_exchange *exchange, const pd_error *err);

/* A value of grpc-timeout, rounded up to at least a millisecond. */
int grpc_wire_parse_timeout(const char *text, int64_t *timeout_ms, pd_error *err);

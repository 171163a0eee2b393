/* What gRPC and Connect share: it turns an HTTP exchange into a call's stream of messages. */
#pragma once

#include "common/http/exchange.h"
#include "common/json/json.h"
#include "common/message/method.h"

struct bridge;

/* How one call is written on the wire. */
struct dialect {
    const char *content_type;
    bool enveloped; /* otherwise each body is one bare message */
    bool json;
    bool gzip; /* the client has said that it compresses so */
    pd_json_unknown unknown_fields;
    /* Ends the response with `status`, and gives up the exchange. */
    void (*finish)(struct bridge *bridge, const pd_error *status);
};

struct bridge {
    pd_http_exchange *exchange;
    const pd_method *method;
    struct dialect dialect;
    pd_stream *call;
    pd_buffer input;  /* the start of a request message */
    pd_buffer answer; /* a bare response, which must wait for the status */
    bool got_request;
    bool request_done;
    bool responded;
};

/* Reads the request header `name`, which says how messages are compressed. */
int bridge_read_encoding(const pd_http_exchange *exchange, const char *name, bool *gzip,
                         pd_error *err);

/* Takes the exchange, and returns the callee's end. `dialect` is copied. */
pd_stream *bridge_start(pd_http_exchange *exchange, const pd_method *method,
                        const struct dialect *dialect);

/* Sends the head of a streamed response, unless that has been done. */
void bridge_respond(struct bridge *bridge);

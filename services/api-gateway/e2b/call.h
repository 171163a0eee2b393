/* One request to the adapter, and the steps that its routes are made of.
 *
 * A route is a chain of steps. Each one either fails, and its caller answers with the error, or
 * hands the call on to a function below. A call is freed with its answer. */
#pragma once

#include "common/http/exchange.h"
#include "common/http/url.h"
#include "common/stream/unary.h"
#include "services/api-gateway/dispatch/dispatcher.h"
#include "services/api-gateway/e2b/errors.h"

struct e2b_call {
    struct dispatcher *dispatcher;
    pd_http_exchange *exchange;
    pd_arena *arena; /* lasts as long as the call */
    enum e2b_dialect dialect;
    struct credentials credentials;
    pd_url_path path; /* in the control plane, without its version */
    pd_url_query query;
    char *id;              /* of the sandbox, snapshot or secret that the request names, or NULL */
    char *user;            /* in the sandbox; empty for its default user */
    bool unsafe_to_repeat; /* a repeat after an unknown outcome might do the work twice */
    bool may_find_nothing; /* a unary call's NOT_FOUND is no failure, but a NULL response */
    bool names_others;     /* a secret or volume that is not found is a fault of the request */
    void *kept;            /* in `arena`, by one step for the next */
};

struct e2b_call *e2b_call_new(struct dispatcher *dispatcher, pd_http_exchange *exchange);

/* Answers, and takes the reference to `body`, which may be NULL. */
void e2b_reply(struct e2b_call *call, int status, json_t *body);
void e2b_fail(struct e2b_call *call, const pd_error *err);

/* For a call that makes something: the client's Idempotency-Key, or else an empty one, in which
 * case the call becomes unsafe to repeat. */
char *e2b_idempotency_key(struct e2b_call *call);

/* Answers with a list, and takes the reference to it. `next_token` is empty on the last page. */
void e2b_reply_page(struct e2b_call *call, json_t *items, const char *next_token);

int e2b_no_route(const struct e2b_call *call, pd_error *err);

/* Reads the request's JSON body for `next`. An empty one counts as {}. */
typedef int e2b_body_step(struct e2b_call *call, json_t *body, pd_error *err);
void e2b_read_body(struct e2b_call *call, e2b_body_step *next);

/* Makes a unary call. A failure is answered; a response goes to `next`. */
typedef void e2b_response_step(struct e2b_call *call, const void *response);
void e2b_ask(struct e2b_call *call, const pd_method *method, const ProtobufCMessage *request,
             e2b_response_step *next);
/* The same on a stream that is open already. */
void e2b_ask_on(struct e2b_call *call, pd_stream *stream, const ProtobufCMessage *request,
                const ProtobufCMessageDescriptor *response, e2b_response_step *next);

/* A `next` that answers 204. */
e2b_response_step e2b_reply_done;

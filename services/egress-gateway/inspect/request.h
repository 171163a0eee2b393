/* Private to inspect/: one request on its way through, and the connection that it came on. */
#pragma once

#include "common/http/server.h"
#include "services/egress-gateway/base/purse.h"
#include "services/egress-gateway/credentials/loan.h"
#include "services/egress-gateway/inspect/addressee.h"
#include "services/egress-gateway/inspect/hold.h"
#include "services/egress-gateway/inspect/inspection.h"
#include "services/egress-gateway/inspect/upstream.h"

/* The log's rule for what no policy could allow. */
#define OWN_RULE "inspection"

/* What one sandbox's inspections share. Each sandbox has its own, so none can starve another. */
typedef struct allotment {
    pd_http_server *server;
    size_t inspection_count;
    size_t request_count;
    size_t hold_count;
    size_t spare_window;
} allotment;

struct inspection {
    inspector *shared;
    sandbox *owner;
    allotment *allotted;
    envelope outside;
    pd_http_connection *guest; /* NULL once it has closed */
    upstream *server;          /* NULL until a request is allowed */
    pd_list requests;
    pd_task ended; /* scheduled when the guest and its last request have gone */
};

/* It lives in its exchange's arena. */
typedef struct request {
    pd_list link;
    inspection *connection;
    pd_http_exchange *exchange;
    pd_timer *timer; /* for status 100; later for a pause in scrubbing, or a WebSocket's end */

    addressee to;
    const char **methods;
    uint32_t ask_seconds; /* not 0 if it needs an approval */
    hold *held;
    pd_stream *source; /* of its body: the guest, or else the hold once that has released it */
    outgoing out;
    loan *borrowed;
    /* With a loan, the body takes this detour, as the loan may read it or replace `out.body`. */
    pd_stream *to_loan;
    pd_stream *at_loan;

    payment *paying;
    pd_http_request onward;
    char *target; /* if it has a query, which may hold a secret */
    pd_http_call *call;
    bool uploaded;
    bool downloaded;
    body_scrubber *scrubber;
    pd_buffer unscrubbed;

    /* For the log. */
    int64_t began_us;
    const char *rule;
    uint32_t address; /* 0 until it is known where the request goes */
    bool sent;
    slate_note note;
    int status; /* 0 until the guest is answered */
    uint64_t sent_bytes;
    uint64_t received_bytes;
} request;

/* A pd_http_handler for an inspection. */
void request_start(void *user, pd_http_exchange *exchange);
/* Judges it again, and ends it if it is now forbidden. */
void request_review(request *r);

/* These two log the request and free it. The first finishes its response; or, with a `cause`,
 * answers in the server's place (with status `otherwise` unless the cause has its own), or cuts off
 * a response that has begun. The second is for a guest that no longer waits. */
void request_end(request *r, const pd_error *cause, int otherwise);
void request_abandon(request *r);

/* Starts or restarts the request's timer. */
void request_set_timer(request *r, pd_callback *callback, int64_t delay_ms);

/* In relay.c. Moves all that can move; it is the callback of each of the request's streams. */
void relay(void *user);
void relay_interim(void *user, int status, const pd_http_header *headers);

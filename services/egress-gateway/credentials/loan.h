/* The use of a sandbox's secrets by one request: put in on the way out, scrubbed on the way back.
 */
#pragma once

#include "common/http/exchange.h"
#include "services/egress-gateway/base/sandbox.h"

/* A request that policy allows, as it will be sent. The loan rewrites it, with text that lasts
 * as long as the loan. */
typedef struct outgoing {
    const char *host; /* or NULL, and then it gets nothing */
    const char *authority;
    bool secure; /* it will go over verified TLS */
    const char *method;
    const char *path;
    const char *query;
    pd_http_header *headers; /* ended by a NULL name; without Host, framing and hop-by-hop ones */
    int64_t content_length;  /* or -1 */
    pd_stream *body;         /* raw bytes until PD_STREAM_END; NULL if it has none */
    pd_arena *arena;
} outgoing;

typedef struct loan loan;

/* Whether a request needs a loan: it holds a placeholder, or the keyring concerns its host. */
bool loan_is_needed(const sandbox *owner, const outgoing *request);

/* With `refusal` NULL, the request is ready to be sent, and its `body` and `content_length` may
 * have been replaced. The loan closes neither the first body nor its own: close both together, and
 * watch or close the first in the turn in which the loan is freed. Otherwise answer the guest:
 * PD_PERMISSION_DENIED is 403, PD_RESOURCE_EXHAUSTED 429, PD_INVALID_ARGUMENT 400, the rest 503.
 * It may run again later with a refusal, when a secret is revoked: then cut the exchange off. */
typedef void loan_changed(void *user, const pd_error *refusal);

/* `request` must outlast the loan. `changed` never runs from inside this call. */
loan *loan_start(sandbox *owner, outgoing *request, loan_changed *changed, void *user);
/* Also from inside `changed`. Wipes what it put into the request, whose headers and query are then
 * the guest's again. Accepts NULL. */
void loan_free(loan *borrowed);

/* The names of the secrets that were put in, ended by NULL. */
const char *const *loan_names(const loan *borrowed);

/* For the log: why a placeholder or a header rule got no value; or NULL. */
const char *loan_note(const loan *borrowed);
/* For a refusal's Retry-After, in seconds; or 0. */
unsigned loan_retry_after(const loan *borrowed);

/* Scrubs a response's headers or trailers into the request's arena. */
pd_http_header *loan_scrub_fields(loan *borrowed, const pd_http_header *fields);

/* Scrubs a body in pieces, holding back no more than could begin a secret. */
typedef struct body_scrubber body_scrubber;

/* For a response with these headers, which it changes to suit what it will put out. It may set
 * `*content_length` to -1. Status 101 means WebSocket frames. Sets `*scrubber` to NULL if there is
 * nothing to look for. Fails if the body could not be read, and so must not be passed on. */
int loan_scrub_body(loan *borrowed, int status, pd_http_header **headers, int64_t *content_length,
                    body_scrubber **scrubber, pd_error *err);

/* Consumes from `input`, and stops once it has added PD_CHUNK_SIZE or so to `output`: call it again
 * while body_scrubber_has_more. `last` says that no more input follows. */
int body_scrubber_run(body_scrubber *scrubber, pd_buffer *input, bool last, pd_buffer *output,
                      pd_error *err);
bool body_scrubber_has_more(const body_scrubber *scrubber, const pd_buffer *input);
/* Before the loan. Accepts NULL. */
void body_scrubber_free(body_scrubber *scrubber);

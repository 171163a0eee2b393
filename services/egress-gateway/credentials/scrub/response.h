/* What a request may ask for, and how its response is then scrubbed. */
#pragma once

#include "common/scrub/needles.h"
#include "services/egress-gateway/credentials/loan.h"

/* The request's headers, asking only for what can be scrubbed. */
pd_http_header *response_negotiate(pd_http_header *headers, pd_arena *arena);

/* As loan_scrub_body. `asked` is the request as the guest sent it. Borrows `wanted`. */
int response_scrubber_new(const pd_search *wanted, const outgoing *asked, int status,
                          pd_http_header **headers, int64_t *content_length,
                          body_scrubber **scrubber, pd_error *err);

/* Signed file URLs. A signature is "v1_" and the base64 of the SHA-256 of
 * "<path>:<operation>:<user>:<access token>", with ":<expiry>" after that if the URL has one. */
#pragma once

#include "common/http/url.h"
#include "paddock/internal/v1/directory.pb-c.h"

/* Fills `request`, which is initialised, with the search for the token that signed `query`.
 * `operation` is "read" or "write". */
int e2b_signature_read(const pd_url_query *query, const char *operation, pd_arena *arena,
                       Paddock__Internal__V1__FindSignerRequest *request, pd_error *err);

/* For a query that e2b_signature_read has taken. */
bool e2b_signature_expired(const pd_url_query *query, int64_t unix_seconds);

extern const pd_error e2b_signature_invalid;

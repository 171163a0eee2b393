/* The parts of SigV4's canonical request. Each is appended to `out`. */
#pragma once

#include "common/http/url.h"
#include "services/egress-gateway/credentials/loan.h"

/* S3 has rules of its own for paths and payloads. */
bool is_s3(const char *service);

/* A path for S3 must be one that pd_url_decode takes. */
void canonical_path(const char *path, const char *service, pd_arena *arena, pd_buffer *out);

void canonical_query(const pd_url_query *query, pd_arena *arena, pd_buffer *out);

/* Of the headers in `asked`, which semicolons part, those that will be sent; and those that must be
 * signed. In order, with semicolons. */
char *canonical_header_names(const outgoing *request, const char *asked);

/* A line for each of `names`, which that function gave. */
void canonical_headers(const outgoing *request, const char *names, pd_buffer *out);

/* A request's body on its way through signing. It watches the source, and never closes it.
 * `sandbox_bytes` counts what all of a sandbox's bodies hold. */
#pragma once

#include "services/egress-gateway/credentials/aws/sigv4.h"

/* For a body that must be hashed before its request goes, and for one signed chunk. */
#define MAX_HELD_BODY_BYTES (32 * PD_MIB)
#define MAX_HELD_SANDBOX_BYTES (64 * PD_MIB)

typedef struct aws_body aws_body;
typedef void aws_body_gathered(void *user, const pd_error *failure);

/* Reads all of the request's body; then `gathered` runs. NULL if it is announced as too large. */
aws_body *aws_body_gather(const outgoing *request, size_t *sandbox_bytes,
                          aws_body_gathered *gathered, void *user, pd_error *err);
/* Once it has been gathered. */
const char *aws_body_hash(const aws_body *body);
int64_t aws_body_length(const aws_body *body);

/* Will sign each chunk as it passes. Copies `chain`. */
aws_body *aws_body_sign_chunks(pd_stream *source, const sigv4_chain *chain, bool signs_trailer,
                               size_t *sandbox_bytes);

/* The stream to send in the source's place. The caller closes it, and the source with it. */
pd_stream *aws_body_open(aws_body *body);

/* Breaks it off with `cause`. Both accept NULL. */
void aws_body_stop(aws_body *body, const pd_error *cause);
void aws_body_free(aws_body *body);

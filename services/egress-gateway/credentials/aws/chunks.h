/* Signs a body in aws-chunked form again, in place, so that its length stays the same. */
#pragma once

#include "services/egress-gateway/credentials/aws/sigv4.h"

typedef struct chunk_signer {
    sigv4_chain chain;
    bool signs_trailer;
    bool saw_last_chunk;
} chunk_signer;

/* Signs the chunk at the start of `pending` if all of it has come, and gives its size; else 0. */
int chunks_sign_next(chunk_signer *signer, pd_buffer *pending, size_t *size, pd_error *err);

/* At the body's end, signs what is left: the trailer, or an empty line. */
int chunks_sign_rest(chunk_signer *signer, pd_buffer *pending, pd_error *err);

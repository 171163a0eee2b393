/* AWS Signature Version 4. A guest signs with a placeholder, which says what to sign and for which
 * region and service; its signature is ignored. New text is in the request's arena. */
#pragma once

#include <time.h>

#include "services/egress-gateway/credentials/loan.h"

#define SIGV4_HEX_LENGTH 64

typedef struct aws_key {
    const char *id;
    const char *secret;
    const char *session_token; /* may be empty */
} aws_key;

typedef struct sigv4_claim {
    bool presigned; /* in the query, not in Authorization */
    const char *region;
    const char *service;
    const char *signed_headers;
    const char *payload_hash; /* NULL if the body has to be hashed */
    bool signs_chunks;
    bool signs_trailer;
} sigv4_claim;

/* Fails with PD_INVALID_ARGUMENT for a request that cannot be signed. */
int sigv4_read(const outgoing *request, sigv4_claim *claim, pd_error *err);

/* What it takes to sign the chunks that follow a request. */
typedef struct sigv4_chain {
    uint8_t key[32];
    char time[17];
    char scope[160];
    char signature[SIGV4_HEX_LENGTH + 1]; /* the last one */
} sigv4_chain;

/* For a request that sigv4_read took, once the claim has a hash. It is signed for `now` whatever
 * the guest's clock says, so a guest cannot have one signed for later. */
void sigv4_sign(outgoing *request, const sigv4_claim *claim, const aws_key *key, time_t now,
                sigv4_chain *chain);

/* Each sets the chain's signature. `fields` has a line "name:value\n" for each. */
void sigv4_sign_chunk(sigv4_chain *chain, const void *data, size_t length);
void sigv4_sign_trailer(sigv4_chain *chain, const void *fields, size_t length);
void sigv4_chain_wipe(sigv4_chain *chain);

void sigv4_hash(const void *data, size_t length, char hex[SIGV4_HEX_LENGTH + 1]);

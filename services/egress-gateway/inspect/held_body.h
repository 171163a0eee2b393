/* The body of a request that waits for an approval. It goes to the governor in pieces and comes
 * back from there; only the first piece stays in memory, and the digests of the others. */
#pragma once

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "common/stream/stream.h"
#include "paddock/internal/v1/holding.pb-c.h"

typedef struct held_body {
    EVP_MD_CTX *hash;
    uint8_t sha256[SHA256_DIGEST_LENGTH]; /* once it is `whole` */
    uint64_t size;
    bool whole;         /* the guest has sent all of it */
    pd_buffer unstored; /* what the governor has yet to confirm */
    pd_buffer first;
    pd_buffer digests; /* one for each piece that is stored */
} held_body;

void held_body_init(held_body *body);
void held_body_done(held_body *body);

/* Fails if a body of that size cannot be held. */
int held_body_check_size(uint64_t size, pd_error *err);

/* Receives from the guest until it has a piece. */
int held_body_fill(held_body *body, pd_stream *guest, pd_error *err);

/* The piece that is to be stored next, which borrows from `body`; false if there is none yet. */
bool held_body_next(held_body *body, Paddock__Internal__V1__HeldPiece *piece);
/* The governor has that piece. Returns whether it was the last. */
bool held_body_note_stored(held_body *body);

uint32_t held_body_stored_count(const held_body *body);

/* Whether `data` is the very piece that was stored at `index`. */
bool held_body_has(const held_body *body, uint32_t index, ProtobufCBinaryData data);

#include "services/egress-gateway/inspect/held_body.h"

#include <string.h>

#include "common/message/approval.h"

void held_body_init(held_body *body)
{
    *body = (held_body){.hash = EVP_MD_CTX_new()};
    pd_assert(body->hash && EVP_DigestInit_ex(body->hash, EVP_sha256(), NULL));
}

void held_body_done(held_body *body)
{
    EVP_MD_CTX_free(body->hash);
    pd_buffer_done(&body->unstored);
    pd_buffer_done(&body->first);
    pd_buffer_done(&body->digests);
}

int held_body_check_size(uint64_t size, pd_error *err)
{
    if (size > PD_MAX_HELD_BODY)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "it needs an approval, so its body may have at most %zu MiB",
                       PD_MAX_HELD_BODY / PD_MIB);
    return 0;
}

/* One byte beyond a piece shows that the piece is not the last. */
static bool has_more_than_a_piece(const held_body *body)
{
    return body->unstored.length > PD_HELD_PIECE_SIZE;
}

int held_body_fill(held_body *body, pd_stream *guest, pd_error *err)
{
    pd_autobuffer pd_buffer part = {0};
    while (!body->whole && !has_more_than_a_piece(body)) {
        pd_stream_event event = pd_stream_receive_bytes(guest, &part);
        body->whole = event == PD_STREAM_END;
        if (body->whole)
            pd_assert(EVP_DigestFinal_ex(body->hash, body->sha256, NULL));
        if (event != PD_STREAM_MESSAGE)
            break;
        body->size += part.length;
        if (held_body_check_size(body->size, err) < 0)
            return -1;
        pd_assert(EVP_DigestUpdate(body->hash, part.data, part.length));
        pd_buffer_append(&body->unstored, part.data, part.length);
    }
    return 0;
}

uint32_t held_body_stored_count(const held_body *body)
{
    return (uint32_t)(body->digests.length / SHA256_DIGEST_LENGTH);
}

bool held_body_next(held_body *body, Paddock__Internal__V1__HeldPiece *piece)
{
    bool more = has_more_than_a_piece(body);
    piece->index = held_body_stored_count(body);
    piece->data = (ProtobufCBinaryData){more ? PD_HELD_PIECE_SIZE : body->unstored.length,
                                        body->unstored.data};
    piece->body_sha256 = (ProtobufCBinaryData){more ? 0 : sizeof body->sha256, body->sha256};
    return more || body->whole;
}

bool held_body_note_stored(held_body *body)
{
    Paddock__Internal__V1__HeldPiece piece;
    pd_assert(held_body_next(body, &piece));
    uint8_t digest[SHA256_DIGEST_LENGTH];
    pd_buffer_append(&body->digests, SHA256(piece.data.data, piece.data.len, digest),
                     sizeof digest);
    if (piece.index == 0)
        pd_buffer_append(&body->first, piece.data.data, piece.data.len);
    bool last = piece.body_sha256.len > 0;
    if (last)
        pd_buffer_done(&body->unstored);
    else
        pd_buffer_consume(&body->unstored, piece.data.len);
    return last;
}

bool held_body_has(const held_body *body, uint32_t index, ProtobufCBinaryData data)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    return index < held_body_stored_count(body) &&
           memcmp(SHA256(data.data, data.len, digest), body->digests.data + index * sizeof digest,
                  sizeof digest) == 0;
}

#include "common/enrolment/invitation.h"

#include <sodium.h>
#include <string.h>
#include <zlib.h>

#include "common/base/text.h"
#include "common/base64/base64.h"
#include "common/message/message.h"

/* The digit is the format's version. */
#define PREFIX "pdjoin1_"
#define VARIANT sodium_base64_VARIANT_URLSAFE_NO_PADDING
#define WHITE_SPACE " \t\r\n"

/* Compressing takes back what PEM adds, and its checksum shows up a token that was cut short. */
char *pd_invitation_encode(const pd_invitation *invitation, pd_arena *arena)
{
    pd_autobuffer pd_buffer plain = {0};
    pd_message_encode(&invitation->base, &plain);
    uLongf length = compressBound(plain.length);
    uint8_t *packed = pd_arena_alloc(arena, length);
    pd_assert(compress(packed, &length, plain.data, plain.length) == Z_OK);
    size_t size = sodium_base64_encoded_len(length, VARIANT);
    return pd_arena_format(
        arena, PREFIX "%s",
        sodium_bin2base64(pd_arena_alloc(arena, size), size, packed, length, VARIANT));
}

int pd_invitation_decode(const char *text, pd_invitation **invitation, pd_arena *arena,
                         pd_error *err)
{
    text = pd_text_unmarked(text);
    const char *body = pd_text_after(text + strspn(text, WHITE_SPACE), PREFIX);
    if (!body)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a join token starts with " PREFIX
                       "; 'paddock host create-token' makes one");
    uint8_t *packed = pd_arena_alloc(arena, PD_MAX_INVITATION_SIZE);
    uint8_t *plain = pd_arena_alloc(arena, PD_MAX_INVITATION_SIZE);
    ssize_t packed_length =
        pd_base64_read(packed, PD_MAX_INVITATION_SIZE, body, strlen(body), WHITE_SPACE, VARIANT);
    uLongf length = PD_MAX_INVITATION_SIZE;
    if (packed_length < 0 || uncompress(plain, &length, packed, (uLong)packed_length) != Z_OK ||
        pd_message_decode(&paddock__internal__v1__invitation__descriptor, plain, length, arena,
                          invitation, NULL) < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the join token is damaged; check that it was copied whole");
    return 0;
}

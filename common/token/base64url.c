#include "common/token/base64url.h"

#include <sodium.h>

#include "common/base64/base64.h"

#define VARIANT sodium_base64_VARIANT_URLSAFE_NO_PADDING

void pd_base64url_encode(pd_buffer *out, const void *data, size_t length)
{
    size_t size = sodium_base64_encoded_len(length, VARIANT);
    sodium_bin2base64((char *)pd_buffer_reserve(out, size), size, data, length, VARIANT);
    pd_buffer_commit(out, size - 1);
}

bool pd_base64url_decode(pd_buffer *out, const char *text, size_t length)
{
    ssize_t count =
        pd_base64_read(pd_buffer_reserve(out, length + 1), length + 1, text, length, NULL, VARIANT);
    if (count < 0)
        return false;
    pd_buffer_commit(out, (size_t)count);
    return true;
}

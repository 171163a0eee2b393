#include "common/base64/base64.h"

ssize_t pd_base64_read(void *out, size_t room, const char *text, size_t length, const char *ignored,
                       int variant)
{
    unsigned char all_bits = 0;
    for (size_t i = 0; i < length; i++)
        all_bits |= (unsigned char)text[i];
    size_t decoded;
    if (all_bits > 127 ||
        sodium_base642bin(out, room, text, length, ignored, &decoded, NULL, variant) != 0)
        return -1;
    return (ssize_t)decoded;
}

#include "common/base/random.h"

#include <errno.h>
#include <stdint.h>
#include <sys/random.h>

#include "common/base/error.h"

void pd_random_bytes(void *out, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = getrandom((char *)out + done, length - done, 0);
        pd_assert(count > 0 || errno == EINTR);
        done += count > 0 ? (size_t)count : 0;
    }
}

void pd_random_id(char out[PD_ID_SIZE])
{
    static const char alphabet[] = "abcdefghijkmnpqrstuvwxyz23456789";
    uint8_t bytes[PD_ID_SIZE - 1];
    pd_random_bytes(bytes, sizeof bytes);
    bytes[0] %= 16;
    for (size_t i = 0; i < sizeof bytes; i++)
        out[i] = alphabet[bytes[i] % 32];
    out[sizeof bytes] = '\0';
}

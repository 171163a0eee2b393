/* The one way to libsodium's reading of base64, which in 1.0.18 takes any byte above 127 for a
 * digit. */
#pragma once

#include <sodium.h>
#include <sys/types.h>

/* Decodes into the `room` bytes at `out`, and returns how many there are; or -1 if `text` is not in
 * libsodium's `variant`, or does not fit. The characters in `ignored`, which may be NULL, are
 * passed over. */
ssize_t pd_base64_read(void *out, size_t room, const char *text, size_t length, const char *ignored,
                       int variant);

/* SHA-256 digests, as images write them. */
#pragma once

#include <openssl/evp.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/memory.h"

#define DIGEST_PREFIX "sha256:"

typedef struct digest {
    char text[sizeof DIGEST_PREFIX + 64];
} digest;

/* Part of a file. */
typedef struct file_span {
    int fd;
    uint64_t offset, length;
} file_span;

/* False if `text` is NULL or no digest. */
bool digest_parse(const char *text, digest *parsed);
bool digest_equal(const digest *a, const digest *b);

digest digest_of(const void *data, size_t length);
int digest_of_file(file_span file, digest *result, pd_error *err);

typedef EVP_MD_CTX hasher;
PD_DEFINE_CLEANUP(hasher, EVP_MD_CTX_free)

hasher *hasher_new(void);
void hasher_add(hasher *self, const void *data, size_t length);
digest hasher_finish(hasher *self);

/* Reads up to `size` bytes from the front of `file`, and moves that. Returns 0 at its end. */
ssize_t file_span_read(file_span *file, void *buffer, size_t size, pd_error *err);

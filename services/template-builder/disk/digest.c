#include "services/template-builder/disk/digest.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"

enum { HASH_BYTES = 32, READ_SIZE = 256 * PD_KIB };

bool digest_parse(const char *text, digest *parsed)
{
    const char *hex = text ? pd_text_after(text, DIGEST_PREFIX) : NULL;
    return hex && strspn(hex, "0123456789abcdef") == 2 * HASH_BYTES &&
           pd_text_copy(parsed->text, sizeof parsed->text, text);
}

bool digest_equal(const digest *a, const digest *b)
{
    return pd_text_equal(a->text, b->text);
}

hasher *hasher_new(void)
{
    hasher *self = EVP_MD_CTX_new();
    pd_assert(self && EVP_DigestInit_ex(self, EVP_sha256(), NULL) == 1);
    return self;
}

void hasher_add(hasher *self, const void *data, size_t length)
{
    pd_assert(EVP_DigestUpdate(self, data, length) == 1);
}

digest hasher_finish(hasher *self)
{
    uint8_t hash[HASH_BYTES];
    pd_assert(EVP_DigestFinal_ex(self, hash, NULL) == 1);
    digest result = {DIGEST_PREFIX};
    pd_hex_encode(result.text + strlen(DIGEST_PREFIX), hash, sizeof hash);
    return result;
}

digest digest_of(const void *data, size_t length)
{
    pd_auto(hasher) hasher *hash = hasher_new();
    hasher_add(hash, data, length);
    return hasher_finish(hash);
}

ssize_t file_span_read(file_span *file, void *buffer, size_t size, pd_error *err)
{
    if (file->length == 0)
        return 0;
    ssize_t count = TEMP_FAILURE_RETRY(
        pread(file->fd, buffer, PD_MIN(size, file->length), (off_t)file->offset));
    if (count <= 0)
        return pd_fail_errno(err, count < 0 ? errno : EIO, "cannot read a scratch file");
    file->offset += (uint64_t)count;
    file->length -= (uint64_t)count;
    return count;
}

int digest_of_file(file_span file, digest *result, pd_error *err)
{
    pd_auto(hasher) hasher *hash = hasher_new();
    pd_autofree void *buffer = pd_alloc(READ_SIZE);
    ssize_t count;
    while ((count = file_span_read(&file, buffer, READ_SIZE, err)) > 0)
        hasher_add(hash, buffer, (size_t)count);
    *result = hasher_finish(hash);
    return count < 0 ? -1 : 0;
}

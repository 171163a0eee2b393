#include "services/egress-gateway/credentials/aws/chunks.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

#define CHUNK_SIGNATURE ";chunk-signature="
#define TRAILER_SIGNATURE "x-amz-trailer-signature:"
#define MAX_TRAILER_BYTES (8 * PD_KIB)

enum { MAX_SIZE_DIGITS = 15, MAX_HEAD_BYTES = 128 };

static int fail_malformed(pd_error *err)
{
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "the body is not in the signed aws-chunked form that its x-amz-content-sha256 "
                   "announces");
}

/* Gives a `head_size` of 0 if the line is not complete yet. */
static int read_head(const pd_buffer *pending, size_t *head_size, size_t *data_size, pd_error *err)
{
    char line[MAX_HEAD_BYTES + 1] = {0};
    memcpy(line, pending->data, PD_MIN(pending->length, MAX_HEAD_BYTES));
    const char *end = strstr(line, "\r\n");
    *head_size = end ? (size_t)(end - line) + 2 : 0;
    if (!end)
        return pending->length < MAX_HEAD_BYTES ? 0 : fail_malformed(err);
    size_t digits = strspn(line, "0123456789abcdefABCDEF");
    const char *signature = pd_text_after(line + digits, CHUNK_SIGNATURE);
    if (digits == 0 || digits > MAX_SIZE_DIGITS || !signature ||
        end - signature != SIGV4_HEX_LENGTH)
        return fail_malformed(err);
    *data_size = strtoull(line, NULL, 16);
    return 0;
}

int chunks_sign_next(chunk_signer *signer, pd_buffer *pending, size_t *size, pd_error *err)
{
    *size = 0;
    if (signer->saw_last_chunk || pending->length == 0)
        return pending->length > MAX_TRAILER_BYTES ? fail_malformed(err) : 0;
    size_t head_size, data_size = 0;
    if (read_head(pending, &head_size, &data_size, err) < 0)
        return -1;
    size_t whole = head_size + (data_size ? data_size + 2 : 0);
    if (head_size == 0 || pending->length < whole)
        return 0;
    if (memcmp(pending->data + whole - 2, "\r\n", 2) != 0)
        return fail_malformed(err);
    sigv4_sign_chunk(&signer->chain, pending->data + head_size, data_size);
    memcpy(pending->data + head_size - 2 - SIGV4_HEX_LENGTH, signer->chain.signature,
           SIGV4_HEX_LENGTH);
    signer->saw_last_chunk = data_size == 0;
    *size = whole;
    return 0;
}

int chunks_sign_rest(chunk_signer *signer, pd_buffer *pending, pd_error *err)
{
    if (!signer->saw_last_chunk)
        return fail_malformed(err);
    if (!signer->signs_trailer)
        return 0;
    /* Clients differ in their line ends, and in the empty lines around the fields. */
    pd_autobuffer pd_buffer fields = {0};
    for (char *line = (char *)pd_buffer_text(pending); *(line += strspn(line, "\r\n"));) {
        size_t length = strcspn(line, "\r\n");
        if (pd_text_after(line, TRAILER_SIGNATURE) &&
            length == strlen(TRAILER_SIGNATURE) + SIGV4_HEX_LENGTH) {
            sigv4_sign_trailer(&signer->chain, fields.data, fields.length);
            memcpy(line + strlen(TRAILER_SIGNATURE), signer->chain.signature, SIGV4_HEX_LENGTH);
            return 0;
        }
        pd_buffer_printf(&fields, "%.*s\n", (int)length, line);
        line += length;
    }
    return fail_malformed(err);
}

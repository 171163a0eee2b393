#include "services/api-gateway/e2b/envd/signature.h"

#include <string.h>

#include "common/base/text.h"
#include "common/json/forms.h"
#include "common/message/message.h"

#define DIGEST_SIZE 32

const pd_error e2b_signature_invalid = {PD_UNAUTHENTICATED, .message = "invalid signature"};

static const char *value_or_empty(const pd_url_query *query, const char *name)
{
    const char *value = pd_url_query_get(query, name);
    return value ? value : "";
}

static bool read_digest(const char *signature, pd_arena *arena, ProtobufCBinaryData *digest)
{
    const char *encoded = pd_text_after(signature, "v1_");
    if (!encoded)
        return false;
    /* A '+' that was put into the query as it is has been decoded as a space. */
    char *restored = pd_arena_strdup(arena, encoded);
    for (char *space; (space = strchr(restored, ' '));)
        *space = '+';
    return pd_base64_decode(restored, arena, digest, NULL) == 0 && digest->len == DIGEST_SIZE;
}

/* INT64_MAX if there is none, and -1 if it is malformed. */
static int64_t expiry(const pd_url_query *query)
{
    const char *text = pd_url_query_get(query, "signature_expiration");
    uint64_t seconds = INT64_MAX;
    return !text || pd_parse_unsigned(text, INT64_MAX, &seconds, NULL) == 0 ? (int64_t)seconds : -1;
}

int e2b_signature_read(const pd_url_query *query, const char *operation, pd_arena *arena,
                       Paddock__Internal__V1__FindSignerRequest *request, pd_error *err)
{
    const char *user = value_or_empty(query, "username");
    /* With a colon in the user, one signed text could be read as another path and operation. */
    if (strchr(user, ':') || expiry(query) < 0 ||
        !read_digest(value_or_empty(query, "signature"), arena, &request->digest))
        return pd_fail_with(err, &e2b_signature_invalid);
    request->prefix = pd_bytes_of(
        pd_arena_format(arena, "%s:%s:%s:", value_or_empty(query, "path"), operation, user));
    const char *expiration = pd_url_query_get(query, "signature_expiration");
    if (expiration)
        request->suffix = pd_bytes_of(pd_arena_format(arena, ":%s", expiration));
    return 0;
}

bool e2b_signature_expired(const pd_url_query *query, int64_t unix_seconds)
{
    return expiry(query) < unix_seconds;
}

#include "services/egress-gateway/credentials/aws/sigv4.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

#include "common/base/text.h"
#include "services/egress-gateway/credentials/aws/canonical.h"
#include "services/egress-gateway/credentials/fields.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define TERMINATOR "aws4_request"
#define EMPTY_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define UNSIGNED_PAYLOAD "UNSIGNED-PAYLOAD"
#define SCOPE_CHARACTERS PD_LETTERS_AND_DIGITS "-_."

enum { DATE_LENGTH = 8, MAX_SCOPE_PART = 64 };

void sigv4_hash(const void *data, size_t length, char hex[SIGV4_HEX_LENGTH + 1])
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    pd_assert(SHA256(data, length, digest));
    pd_hex_encode(hex, digest, sizeof digest);
}

/* What follows "name=" in an Authorization header, or NULL. */
static char *header_part(const char *authorization, const char *name, pd_arena *arena)
{
    for (const char *at = authorization; *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
        const char *value = pd_text_after(at, name);
        if (value && *value == '=')
            return pd_arena_copy(arena, value + 1, strcspn(value + 1, ", "));
    }
    return NULL;
}

static bool is_scope_part(const char *text)
{
    return strlen(text) <= MAX_SCOPE_PART && !text[strspn(text, SCOPE_CHARACTERS)];
}

static bool read_credential(const char *credential, sigv4_claim *claim, pd_arena *arena)
{
    enum { KEY_ID, DATE, REGION, SERVICE, END, PART_COUNT };
    const char *parts[PART_COUNT];
    char *rest = pd_arena_strdup(arena, credential);
    for (size_t i = 0; i < PART_COUNT; i++)
        parts[i] = strsep(&rest, "/");
    claim->region = parts[REGION];
    claim->service = parts[SERVICE];
    return !rest && pd_text_equal(parts[END], TERMINATOR) && is_scope_part(claim->region) &&
           is_scope_part(claim->service);
}

static int read_payload(const outgoing *request, sigv4_claim *claim, pd_error *err)
{
    const char *given = pd_http_find(request->headers, "x-amz-content-sha256");
    if (!given) {
        claim->payload_hash = claim->presigned && is_s3(claim->service) ? UNSIGNED_PAYLOAD
                              : request->body                           ? NULL
                                                                        : EMPTY_HASH;
        return 0;
    }
    claim->payload_hash = given;
    claim->signs_trailer = strcmp(given, "STREAMING-" ALGORITHM "-PAYLOAD-TRAILER") == 0;
    claim->signs_chunks =
        claim->signs_trailer || strcmp(given, "STREAMING-" ALGORITHM "-PAYLOAD") == 0;
    if (!claim->signs_chunks && pd_text_after(given, "STREAMING-AWS4-"))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the gateway cannot sign a body as %.64s; send it with its hash, unsigned, "
                       "or in chunks signed with " ALGORITHM,
                       given);
    return 0;
}

int sigv4_read(const outgoing *request, sigv4_claim *claim, pd_error *err)
{
    pd_arena *arena = request->arena;
    pd_url_query query;
    char *path;
    if (pd_url_parse_query(request->query, arena, &query, err) < 0 ||
        pd_url_decode(request->path, strlen(request->path), false, arena, &path, err) < 0)
        return pd_wrap(err, "the request cannot be signed for AWS");

    const char *header = pd_http_find(request->headers, "authorization");
    const char *credential;
    bool is_known;
    *claim = (sigv4_claim){0};
    if (header && pd_text_after(header, "AWS4-")) {
        is_known = pd_text_after(header, ALGORITHM " ") != NULL;
        credential = header_part(header, "Credential", arena);
        claim->signed_headers = header_part(header, "SignedHeaders", arena);
    } else {
        is_known = pd_text_equal(pd_url_query_get(&query, "X-Amz-Algorithm"), ALGORITHM);
        credential = pd_url_query_get(&query, "X-Amz-Credential");
        claim->signed_headers = pd_url_query_get(&query, "X-Amz-SignedHeaders");
        claim->presigned = true;
    }
    if (!is_known || !credential || !claim->signed_headers ||
        !read_credential(credential, claim, arena))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the gateway signs only " ALGORITHM ", with SignedHeaders and a Credential "
                       "of the form PLACEHOLDER/DATE/REGION/SERVICE/" TERMINATOR);
    return read_payload(request, claim, err);
}

static void hmac(const void *key, size_t key_length, const char *text,
                 uint8_t out[SHA256_DIGEST_LENGTH])
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    pd_assert(HMAC(EVP_sha256(), key, (int)key_length, (const uint8_t *)text, strlen(text), digest,
                   NULL));
    memcpy(out, digest, sizeof digest);
    explicit_bzero(digest, sizeof digest);
}

static void begin_chain(sigv4_chain *chain, const sigv4_claim *claim, const aws_key *key,
                        time_t now, pd_arena *arena)
{
    struct tm utc;
    pd_assert(gmtime_r(&now, &utc) &&
              strftime(chain->time, sizeof chain->time, "%Y%m%dT%H%M%SZ", &utc));
    const char *date = pd_arena_copy(arena, chain->time, DATE_LENGTH);
    pd_text_format(chain->scope, sizeof chain->scope, "%s/%s/%s/" TERMINATOR, date, claim->region,
                   claim->service);
    const char *seed = pd_arena_format(arena, "AWS4%s", key->secret);
    hmac(seed, strlen(seed), date, chain->key);
    hmac(chain->key, sizeof chain->key, claim->region, chain->key);
    hmac(chain->key, sizeof chain->key, claim->service, chain->key);
    hmac(chain->key, sizeof chain->key, TERMINATOR, chain->key);
}

/* Signs `before`, which is empty or whole lines, and then the hash of the data. */
static void sign_next(sigv4_chain *chain, const char *algorithm, const char *before,
                      const void *data, size_t length)
{
    char hash[SIGV4_HEX_LENGTH + 1];
    sigv4_hash(data, length, hash);
    pd_autofree char *text =
        pd_format("%s\n%s\n%s\n%s%s", algorithm, chain->time, chain->scope, before, hash);
    uint8_t signature[SHA256_DIGEST_LENGTH];
    hmac(chain->key, sizeof chain->key, text, signature);
    pd_hex_encode(chain->signature, signature, sizeof signature);
}

static void wipe_buffer(pd_buffer *buffer)
{
    if (buffer->length)
        explicit_bzero(buffer->data, buffer->length);
    pd_buffer_done(buffer);
}

static void sign_request(const outgoing *request, const sigv4_claim *claim,
                         const pd_url_query *query, const char *names, sigv4_chain *chain)
{
    pd_cleanup(wipe_buffer) pd_buffer text = {0};
    pd_buffer_reserve(&text, 8 * PD_KIB);
    pd_buffer_printf(&text, "%s\n", request->method);
    canonical_path(request->path, claim->service, request->arena, &text);
    pd_buffer_append_text(&text, "\n");
    canonical_query(query, request->arena, &text);
    pd_buffer_append_text(&text, "\n");
    canonical_headers(request, names, &text);
    pd_buffer_printf(&text, "\n%s\n%s", names, claim->payload_hash);
    sign_next(chain, ALGORITHM, "", text.data, text.length);
}

static void sign_in_header(outgoing *request, const sigv4_claim *claim, const aws_key *key,
                           const pd_url_query *query, sigv4_chain *chain)
{
    pd_arena *arena = request->arena;
    pd_http_header *headers = fields_with(request->headers, "authorization", NULL, arena);
    headers = fields_with(headers, "x-amz-date", pd_arena_strdup(arena, chain->time), arena);
    request->headers = fields_with(headers, "x-amz-security-token",
                                   *key->session_token ? key->session_token : NULL, arena);
    const char *names = canonical_header_names(request, claim->signed_headers);
    sign_request(request, claim, query, names, chain);
    const char *authorization =
        pd_arena_format(arena, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                        key->id, chain->scope, names, chain->signature);
    request->headers = fields_with(request->headers, "authorization", authorization, arena);
}

/* Removes the parameter, or sets it if `value` is not empty. */
static void set_parameter(pd_url_query *query, const char *name, const char *value, pd_arena *arena)
{
    pd_url_query changed = {pd_arena_array(arena, query->count + 1, sizeof *query->parameters)};
    for (size_t i = 0; i < query->count; i++)
        if (strcmp(query->parameters[i].name, name) != 0)
            changed.parameters[changed.count++] = query->parameters[i];
    if (*value)
        changed.parameters[changed.count++] = (pd_url_parameter){(char *)name, (char *)value};
    *query = changed;
}

static void sign_in_query(outgoing *request, const sigv4_claim *claim, const aws_key *key,
                          pd_url_query *query, sigv4_chain *chain)
{
    pd_arena *arena = request->arena;
    const char *names = canonical_header_names(request, claim->signed_headers);
    set_parameter(query, "X-Amz-Credential", pd_arena_format(arena, "%s/%s", key->id, chain->scope),
                  arena);
    set_parameter(query, "X-Amz-Date", chain->time, arena);
    set_parameter(query, "X-Amz-SignedHeaders", names, arena);
    set_parameter(query, "X-Amz-Security-Token", key->session_token, arena);
    set_parameter(query, "X-Amz-Signature", "", arena);
    sign_request(request, claim, query, names, chain);
    pd_cleanup(wipe_buffer) pd_buffer text = {0};
    pd_buffer_reserve(&text, 8 * PD_KIB);
    canonical_query(query, arena, &text);
    request->query =
        pd_arena_format(arena, "%s&X-Amz-Signature=%s", pd_buffer_text(&text), chain->signature);
}

void sigv4_sign(outgoing *request, const sigv4_claim *claim, const aws_key *key, time_t now,
                sigv4_chain *chain)
{
    pd_url_query query;
    pd_assert(pd_url_parse_query(request->query, request->arena, &query, NULL) == 0);
    begin_chain(chain, claim, key, now, request->arena);
    if (claim->presigned)
        sign_in_query(request, claim, key, &query, chain);
    else
        sign_in_header(request, claim, key, &query, chain);
}

void sigv4_sign_chunk(sigv4_chain *chain, const void *data, size_t length)
{
    pd_autofree char *before = pd_format("%s\n" EMPTY_HASH "\n", chain->signature);
    sign_next(chain, ALGORITHM "-PAYLOAD", before, data, length);
}

void sigv4_sign_trailer(sigv4_chain *chain, const void *fields, size_t length)
{
    pd_autofree char *before = pd_format("%s\n", chain->signature);
    sign_next(chain, ALGORITHM "-TRAILER", before, fields, length);
}

void sigv4_chain_wipe(sigv4_chain *chain)
{
    explicit_bzero(chain, sizeof *chain);
}

/* A guest's requests on their way to get secrets. A value may go only where its binding says, and
 * AWS's secret key nowhere. */
#include "services/egress-gateway/credentials/aws/chunks.h"
#include "services/egress-gateway/credentials/draft.h"
#include "services/egress-gateway/credentials/scrub/response.h"
#include "tests/fuzz/support/messages.h"
#include "tests/fuzz/support/wire.h"

#define TOKEN "s3cr3t-t0ken"
#define AWS_SECRET "aws-s3cr3t-key"

static const char leases[] =
    "{\"secrets\": ["
    "{\"secret\": {\"name\": \"key\", \"binding\": {\"hosts\": [\"a.test\"], \"paths\": "
    "[\"/v1/**\"],"
    " \"queryParameters\": [\"key\"]}}, \"value\": {\"token\": \"" TOKEN "\"}},"
    "{\"secret\": {\"name\": \"aws\", \"binding\": {\"hosts\": [\"s3.test\"]}}, \"value\": "
    "{\"aws\":"
    " {\"accessKeyId\": \"AKID\", \"secretAccessKey\": \"" AWS_SECRET
    "\", \"sessionToken\": \"session\"}}}]}";

struct scene {
    lease *held;
    fuzz_bytes input;
    bool got_secret;
};

/* The guest can spell a value itself, if a fuzzer learns it from a comparison. */
static void require_no_leak(const struct scene *scene, const char *text, bool may_hold_token)
{
    require(!strstr(text, AWS_SECRET) || fuzz_holds(scene->input, "s3cr3t"));
    require(may_hold_token || !strstr(text, TOKEN) || fuzz_holds(scene->input, "s3cr3t"));
}

static void check_draft(const struct scene *scene, const outgoing *sent)
{
    bool is_bound = strcmp(sent->host, "a.test") == 0 && pd_text_after(sent->path, "/v1") &&
                    !strstr(sent->path, "/../");
    fuzz_require_fields(sent->headers, NULL);
    require(fuzz_is_one_line(sent->query) && !strchr(sent->query, ' '));
    require_no_leak(scene, sent->path, false);
    require_no_leak(scene, sent->query, is_bound);
    for (const pd_http_header *field = sent->headers; field->name; field++)
        require_no_leak(scene, field->value, is_bound && strcmp(field->name, "user-agent") != 0);
}

static bool sign(draft *made)
{
    sigv4_claim claim;
    sigv4_chain chain;
    pd_error err = {0};
    if (sigv4_read(&made->request, &claim, &err) < 0)
        return fuzz_refused(&err);
    sigv4_sign(&made->request, &claim, &made->signer->aws, 1800000000, &chain);
    require(strlen(chain.signature) == SIGV4_HEX_LENGTH);
    return true;
}

/* The request's headers stand in for a response's too. */
static void choose_scrubber(const struct scene *scene, const outgoing *asked)
{
    pd_search wanted = {0};
    pd_search_add(&wanted, &scene->held->secrets[0].needles);
    pd_http_header *headers = response_negotiate(asked->headers, asked->arena);
    fuzz_require_fields(headers, NULL);
    headers = asked->headers;
    body_scrubber *scrubber = NULL;
    pd_error err = {0};
    if (response_scrubber_new(&wanted, asked, 200, &headers, &(int64_t){9}, &scrubber, &err) < 0)
        fuzz_refused(&err);
    body_scrubber_free(scrubber);
}

static void handle(void *user, pd_http_exchange *exchange)
{
    Paddock__V1__NetworkPolicy policy = PADDOCK__V1__NETWORK_POLICY__INIT;
    policy.secrets = (char *[]){"key", "aws"};
    policy.n_secrets = 2;
    struct scene *scene = user;
    const outgoing request = {exchange->authority,
                              exchange->authority,
                              true,
                              exchange->method,
                              exchange->path,
                              exchange->query,
                              (pd_http_header *)exchange->headers,
                              -1,
                              NULL,
                              &exchange->arena};
    draft made;
    pd_error err = {0};
    bool drafted = draft_make(&made, &request, &policy, scene->held, &exchange->arena, &err) == 0 ||
                   fuzz_refused(&err);
    if (drafted && (!made.signer || sign(&made))) {
        check_draft(scene, &made.request);
        scene->got_secret |= made.use_count > 0;
    }
    choose_scrubber(scene, &request);
    pd_http_reply(exchange, 204, NULL, NULL, 0);
}

static bool request(fuzz_bytes input, pd_arena *arena)
{
    static lease *held;
    if (!held)
        held = lease_new(fuzz_message(&paddock__internal__v1__lease_secrets_response__descriptor,
                                      (fuzz_bytes){(const uint8_t *)leases, strlen(leases)}, arena),
                         (const char *[]){"key", "aws", NULL});
    struct scene scene = {held, input};
    pd_autobuffer pd_buffer output = {0};
    fuzz_serve_http(handle, &scene, input, true, &output);
    return scene.got_secret;
}

static bool sign_chunks(fuzz_bytes input, bool whole, pd_buffer *output)
{
    chunk_signer signer = {.signs_trailer = fuzz_holds(input, "x-amz-trailer")};
    pd_autobuffer pd_buffer pending = {0};
    pd_error err = {0};
    while (input.length > 0) {
        fuzz_bytes piece = fuzz_piece(&input, whole);
        pd_buffer_append(&pending, piece.data, piece.length);
        for (size_t size = 1; size > 0; pd_buffer_consume(&pending, size)) {
            if (chunks_sign_next(&signer, &pending, &size, &err) < 0)
                return fuzz_refused(&err);
            pd_buffer_append(output, pending.data, size);
        }
    }
    if (chunks_sign_rest(&signer, &pending, &err) < 0)
        return fuzz_refused(&err);
    pd_buffer_append(output, pending.data, pending.length);
    return true;
}

static bool chunks(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_autobuffer pd_buffer whole = {0}, cut = {0};
    bool taken = sign_chunks(input, true, &whole);
    require(sign_chunks(input, false, &cut) == taken);
    require(!taken ||
            (whole.length == input.length && fuzz_equal(fuzz_view(&whole), fuzz_view(&cut))));
    return taken;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {{"request", request}, {"chunks", chunks}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("credentials", fuzz_one)

#include "services/egress-gateway/credentials/draft.h"

#include <sodium.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base64/base64.h"
#include "common/http/url.h"
#include "common/policy/binding.h"
#include "common/policy/match.h"
#include "common/scrub/escapes.h"
#include "services/egress-gateway/credentials/fields.h"

#define NAME_CHARACTERS PD_LETTERS_AND_DIGITS "_-"
#define BASIC "Basic "
#define MAX_BASIC_BYTES (4 * PD_KIB)

typedef struct span {
    const char *data;
    size_t length;
} span;

/* Where in a request a secret is asked for. */
typedef struct place {
    enum { IN_HEADER, IN_QUERY, IN_RULE } kind;
    const char *name;
    bool signs; /* it is where SigV4 names the access key */
} place;

struct writer {
    draft *made;
    const Paddock__V1__NetworkPolicy *policy;
    const lease *held;
    pd_arena *arena;
    bool too_large;
    /* All the new text, of which that from `start` on is being written. It never moves, so that
     * wiping it leaves no copy. */
    char *text;
    size_t start;
    size_t length;
};

const Paddock__V1__NetworkPolicy *policy_of(const sandbox *owner)
{
    static const Paddock__V1__NetworkPolicy empty = PADDOCK__V1__NETWORK_POLICY__INIT;
    const Paddock__V1__NetworkPolicy *own =
        owner->policy ? pd_policy_source(owner->policy)->policy : NULL;
    return own ? own : &empty;
}

const Paddock__V1__HeaderRule *header_rule_for(const Paddock__V1__NetworkPolicy *policy,
                                               const char *host)
{
    for (size_t i = 0; host && i < policy->n_set_headers; i++)
        if (pd_host_matches(policy->set_headers[i]->host, host))
            return policy->set_headers[i];
    return NULL;
}

/* `value` is the rest of a header rule's, so a NUL ends it. */
static span find_reference(const char *value, char name[PD_MAX_SECRET_NAME + 1])
{
    for (const char *at = value; (at = strchr(at, '$')); at++) {
        const char *end = pd_reference_read(at, name);
        if (end)
            return (span){at, (size_t)(end - at)};
    }
    return (span){0};
}

/* The next mention of a secret or a token in `text`, whose name it copies; or no data. */
static span find_mention(span text, bool in_rule, char name[PD_MAX_SECRET_NAME + 1])
{
    if (in_rule)
        return find_reference(text.data, name);
    const char *open = PD_PLACEHOLDER_PREFIX, *close = PD_PLACEHOLDER_SUFFIX;
    const char *end = text.data + text.length;
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), open, strlen(open)));
         at++) {
        const char *after = at + strlen(open);
        size_t length = 0;
        while (after < end && *after && length < PD_MAX_SECRET_NAME &&
               strchr(NAME_CHARACTERS, *after))
            name[length++] = *after++;
        name[length] = '\0';
        if (length && (size_t)(end - after) >= strlen(close) &&
            !memcmp(after, close, strlen(close)))
            return (span){at, (size_t)(after - at) + strlen(close)};
    }
    return (span){0};
}

static span span_of(const char *text)
{
    return (span){text, strlen(text)};
}

static span span_after(span text, span part)
{
    const char *rest = part.data + part.length;
    return (span){rest, (size_t)(text.data + text.length - rest)};
}

static bool mentions(span text)
{
    char name[PD_MAX_SECRET_NAME + 1];
    return text.data && find_mention(text, false, name).data;
}

bool header_rule_uses(const Paddock__V1__HeaderRule *rule, const char *name)
{
    char found[PD_MAX_SECRET_NAME + 1];
    for (size_t i = 0; rule && i < rule->n_headers; i++) {
        span rest = span_of(rule->headers[i]->value);
        for (span next; (next = find_mention(rest, true, found)).data;
             rest = span_after(rest, next))
            if (!name || strcasecmp(found, name) == 0)
                return true;
    }
    return false;
}

/* "user:password", in `room`; or no data if the value is not Basic credentials. */
static span decode_basic(const char *value, char room[MAX_BASIC_BYTES])
{
    if (strncasecmp(value, BASIC, strlen(BASIC)) != 0)
        return (span){0};
    const char *encoded = value + strlen(BASIC);
    ssize_t length = pd_base64_read(room, MAX_BASIC_BYTES, encoded, strlen(encoded), " =",
                                    sodium_base64_VARIANT_ORIGINAL_NO_PADDING);
    return length < 0 ? (span){0} : (span){room, (size_t)length};
}

bool has_placeholder(const outgoing *request)
{
    char room[MAX_BASIC_BYTES];
    for (const pd_http_header *header = request->headers; header->name; header++)
        if (mentions(span_of(header->value)) || mentions(decode_basic(header->value, room)))
            return true;
    return mentions(span_of(request->query));
}

static bool takes_methods(const Paddock__V1__SecretBinding *binding, const outgoing *request)
{
    for (const pd_http_header *header = request->headers; header->name; header++)
        if (pd_header_overrides_method(header->name) &&
            !pd_binding_takes_method(binding, header->value))
            return false;
    return pd_binding_takes_method(binding, request->method);
}

const char *binding_obstacle(const Paddock__V1__SecretBinding *binding, const outgoing *request,
                             bool by_rule)
{
    if (!(by_rule && binding->any_header_rule) && !pd_binding_names_host(binding, request->host))
        return "its binding does not name this host";
    if (!request->secure && !binding->allow_plain_http)
        return "this request is not under TLS; use https, or set allow_plain_http in its binding";
    if (!takes_methods(binding, request))
        return "its binding does not list this method";
    if (!pd_binding_takes_path(binding, request->path))
        return "its binding does not list this path";
    return NULL;
}

static const char *place_obstacle(const leased *secret, place where)
{
    const Paddock__V1__SecretBinding *binding = secret->description->binding;
    if (!secret->token)
        return where.signs ? NULL : "AWS credentials only serve as the access key id of SigV4";
    if (where.kind == IN_QUERY)
        return pd_binding_takes_parameter(binding, where.name)
                   ? NULL
                   : "its binding does not list this query parameter";
    /* The usual headers bound a guest, but not the author of a policy. */
    if (pd_binding_takes_header(binding, where.name) ||
        (where.kind == IN_RULE && binding->n_headers == 0))
        return NULL;
    return "its binding does not list this header";
}

static bool policy_lists(const Paddock__V1__NetworkPolicy *policy, const char *name)
{
    for (size_t i = 0; i < policy->n_secrets; i++)
        if (strcasecmp(policy->secrets[i], name) == 0)
            return true;
    return false;
}

/* The secret, if it may go there. Otherwise the note says why not. */
static const leased *find_usable(struct writer *writer, const char *name, place where)
{
    const leased *secret = lease_find(writer->held, name);
    const char *obstacle;
    if (where.kind != IN_RULE && !policy_lists(writer->policy, name))
        obstacle = "the sandbox's policy does not list it under `secrets`";
    else if (!writer->made->request.host)
        obstacle = "the request goes to an address, and secrets are bound to names";
    else if (!secret)
        obstacle = "it has been deleted";
    else if (!writer->made->request.secure && pd_text_after(name, PD_TOKEN_LEASE_PREFIX))
        obstacle = "an identity token goes only under TLS; use https";
    else if (!(obstacle = binding_obstacle(secret->description->binding, &writer->made->request,
                                           where.kind == IN_RULE)))
        obstacle = place_obstacle(secret, where);
    if (obstacle && !writer->made->note)
        writer->made->note = pd_arena_format(writer->arena, "secret %s was not put into %.64s: %s",
                                             name, where.name, obstacle);
    return obstacle ? NULL : secret;
}

static void count_use(draft *made, const leased *secret, bool by_rule)
{
    size_t at = 0;
    while (at < made->use_count && made->uses[at].secret != secret)
        at++;
    if (at == made->use_count)
        made->uses[made->use_count++] = (secret_use){secret, true};
    made->uses[at].by_rule &= by_rule;
}

static void write_bytes(struct writer *writer, const void *data, size_t length)
{
    writer->too_large |= length > MAX_REWRITTEN_BYTES - writer->length;
    if (writer->too_large)
        return;
    memcpy(writer->text + writer->length, data, length);
    writer->length += length;
}

static void write_value(struct writer *writer, const char *value, bool in_query)
{
    if (!in_query || writer->too_large) {
        write_bytes(writer, value, strlen(value));
        return;
    }
    pd_autobuffer pd_buffer encoded = {0};
    pd_buffer_reserve(&encoded, 3 * strlen(value) + 1);
    pd_url_encode(&encoded, value, PD_URL_UNRESERVED);
    write_bytes(writer, encoded.data, encoded.length);
    explicit_bzero(encoded.data, encoded.length);
}

/* Writes `text` with values in place of those mentions that may have one, and counts them. */
static size_t write_replaced(struct writer *writer, span text, place where)
{
    char name[PD_MAX_SECRET_NAME + 1];
    size_t count = 0;
    for (span next; (next = find_mention(text, where.kind == IN_RULE, name)).data;
         text = span_after(text, next)) {
        const leased *secret = find_usable(writer, name, where);
        bool replaced = secret && secret->token;
        if (secret && !replaced && !writer->made->signer)
            writer->made->signer = secret;
        if (replaced || (secret && secret == writer->made->signer))
            count_use(writer->made, secret, where.kind == IN_RULE);
        write_bytes(writer, text.data,
                    (size_t)(next.data - text.data) + (replaced ? 0 : next.length));
        if (replaced)
            write_value(writer, secret->token, where.kind == IN_QUERY);
        count += replaced;
    }
    write_bytes(writer, text.data, text.length);
    return count;
}

static span take_written(struct writer *writer)
{
    span written = {writer->text + writer->start, writer->length - writer->start};
    writer->start = writer->length;
    return written;
}

static const char *take_text(struct writer *writer)
{
    span written = take_written(writer);
    return pd_arena_copy(writer->arena, written.data, written.length);
}

static const char *encode_basic(span credentials, pd_arena *arena)
{
    size_t size = sodium_base64_encoded_len(credentials.length, sodium_base64_VARIANT_ORIGINAL);
    char *value = pd_arena_alloc(arena, strlen(BASIC) + size);
    sodium_bin2base64(stpcpy(value, BASIC), size, (const uint8_t *)credentials.data,
                      credentials.length, sodium_base64_VARIANT_ORIGINAL);
    return value;
}

static const char *rewrite_header(struct writer *writer, const pd_http_header *header)
{
    place where = {IN_HEADER, header->name,
                   pd_text_after(header->value, "AWS4-") &&
                       strcmp(header->name, "authorization") == 0};
    if (mentions(span_of(header->value))) {
        write_replaced(writer, span_of(header->value), where);
        return take_text(writer);
    }
    char room[MAX_BASIC_BYTES];
    span credentials = decode_basic(header->value, room);
    if (!mentions(credentials))
        return header->value;
    size_t count = write_replaced(writer, credentials, where);
    span written = take_written(writer);
    return count ? encode_basic(written, writer->arena) : header->value;
}

static void write_parameter(struct writer *writer, span parameter)
{
    const char *sign = memchr(parameter.data, '=', parameter.length);
    span name = {parameter.data, sign ? (size_t)(sign - parameter.data) : 0};
    char *decoded;
    /* Some servers take a semicolon for the start of another parameter. */
    if (!sign || !mentions(parameter) || memchr(parameter.data, ';', parameter.length) ||
        pd_url_decode(name.data, name.length, true, writer->arena, &decoded, NULL) < 0) {
        write_bytes(writer, parameter.data, parameter.length);
        return;
    }
    write_bytes(writer, name.data, name.length);
    write_replaced(writer, span_after(parameter, name),
                   (place){IN_QUERY, decoded, strcmp(decoded, "X-Amz-Credential") == 0});
}

static const char *rewrite_query(struct writer *writer, const char *query)
{
    if (!mentions(span_of(query)))
        return query;
    for (;;) {
        size_t length = strcspn(query, "&");
        write_parameter(writer, (span){query, length});
        query += length;
        if (!*query)
            return take_text(writer);
        write_bytes(writer, query++, 1);
    }
}

/* A header is set whole or not at all. */
static bool can_fill(struct writer *writer, span value, place where)
{
    char name[PD_MAX_SECRET_NAME + 1];
    for (span next; (next = find_mention(value, true, name)).data; value = span_after(value, next))
        if (!find_usable(writer, name, where))
            return false;
    return true;
}

/* Appends to the empty list `headers`. */
static void apply_rule(struct writer *writer, const Paddock__V1__HeaderRule *rule,
                       pd_http_header *headers)
{
    for (size_t i = 0, count = 0; i < rule->n_headers; i++) {
        place where = {IN_RULE, rule->headers[i]->key};
        span value = span_of(rule->headers[i]->value);
        if (pd_http_find(headers, where.name) || !can_fill(writer, value, where))
            continue;
        write_replaced(writer, value, where);
        headers[count++] =
            (pd_http_header){pd_arena_strdup(writer->arena, where.name), take_text(writer)};
    }
}

static bool is_replaced(const char *name, const pd_http_header *set)
{
    while (set->name && !pd_header_reads_as(name, set->name))
        set++;
    return set->name != NULL;
}

static pd_http_header *rewrite_headers(struct writer *writer, const outgoing *request)
{
    const Paddock__V1__HeaderRule *rule = header_rule_for(writer->policy, request->host);
    size_t most_set = rule ? rule->n_headers : 0;
    pd_http_header *set = pd_arena_array(writer->arena, most_set + 1, sizeof *set);
    if (rule)
        apply_rule(writer, rule, set);

    pd_http_header *all =
        pd_arena_array(writer->arena, fields_count(request->headers) + most_set + 1, sizeof *all);
    size_t count = 0;
    for (const pd_http_header *header = request->headers; header->name; header++)
        if (!is_replaced(header->name, set))
            all[count++] = (pd_http_header){header->name, rewrite_header(writer, header)};
    memcpy(all + count, set, fields_count(set) * sizeof *set);
    return all;
}

int draft_make(draft *made, const outgoing *request, const Paddock__V1__NetworkPolicy *policy,
               const lease *held, pd_arena *arena, pd_error *err)
{
    char text[MAX_REWRITTEN_BYTES];
    struct writer writer = {made, policy, held, arena, .text = text};
    *made = (draft){*request};
    made->request.arena = arena;
    made->request.headers = rewrite_headers(&writer, request);
    made->request.query = rewrite_query(&writer, request->query);
    explicit_bzero(text, writer.length);
    if (writer.too_large)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "with its secrets put in, this request's headers and query would have more "
                       "than %zu KiB; send each placeholder once",
                       MAX_REWRITTEN_BYTES / PD_KIB);
    return 0;
}

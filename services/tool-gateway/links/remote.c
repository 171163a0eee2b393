/* Servers that speak streamable HTTP. Each request goes to an address that was judged, with its
 * secrets put in here, and what comes back is scrubbed of them. */
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/mcp/headers.h"
#include "common/mcp/lines.h"
#include "common/scrub/masker.h"
#include "common/web/fetch.h"
#include "paddock/internal/v1/toolshed.methods.h"
#include "services/tool-gateway/links/link.h"
#include "services/tool-gateway/registry/references.h"

enum { MAX_SESSION_ID = 1024, MAX_COMPLAINT = 200 };

typedef Paddock__Internal__V1__LeaseToolSecretsRequest lease_request;
typedef Paddock__Internal__V1__LeaseToolSecretsResponse lease_response;

struct remote {
    struct link link;
    char *session; /* or NULL; it does not change after the handshake */
};

/* What one errand needs in order to reach the server. */
struct access {
    pd_arena arena;
    pd_web_url url;
    pd_policy *reach;
    char **headers;
    size_t header_count;
    pd_search secrets;
};

void access_free(struct access *access)
{
    if (!access)
        return;
    pd_policy_free(access->reach);
    pd_arena_wipe(&access->arena);
    free(access);
}

struct filling {
    struct access *access;
    const char *header;
    lease_request *request;
    const lease_response *response;
    size_t used;
};

static const char *note_use(void *user, const char *name)
{
    struct filling *filling = user;
    Paddock__Internal__V1__LeaseToolSecretsRequest__Use *use =
        pd_message_new(&filling->access->arena,
                       &paddock__internal__v1__lease_tool_secrets_request__use__descriptor);
    use->secret_name = pd_arena_strdup(&filling->access->arena, name);
    use->header = (char *)filling->header;
    pd_assert(filling->request->n_uses < PD_MAX_POLICY_SECRETS);
    filling->request->uses[filling->request->n_uses++] = use;
    return "";
}

static const char *next_value(void *user, const char *name)
{
    (void)name;
    struct filling *filling = user;
    struct access *access = filling->access;
    const Paddock__Internal__V1__LeasedSecret *leased = filling->response->secrets[filling->used++];
    pd_needle_set *needles = pd_arena_new(&access->arena, pd_needle_set);
    pd_needles_add(needles, leased->value->token, &access->arena);
    if (leased->previous_value)
        pd_needles_add(needles, leased->previous_value->token, &access->arena);
    pd_search_add(&access->secrets, needles);
    return leased->value->token;
}

static int fill_headers(struct errand *errand, struct access *access, pd_error *err)
{
    pd_arena *arena = &access->arena;
    pd_string_map given = PD_STRING_MAP(errand->server.settings->remote, headers);
    lease_request request = PADDOCK__INTERNAL__V1__LEASE_TOOL_SECRETS_REQUEST__INIT;
    request.tenant_id = (char *)errand->tables.tenant_id;
    request.host = (char *)access->url.host;
    request.path = (char *)access->url.path;
    request.secure = access->url.secure;
    request.uses = pd_arena_array(arena, PD_MAX_POLICY_SECRETS, sizeof *request.uses);
    struct filling filling = {access, .request = &request};
    for (size_t i = 0; i < given.count; i++) {
        filling.header = given.pairs[i]->key;
        references_replace(given.pairs[i]->value, note_use, &filling, arena);
    }
    if (request.n_uses &&
        gateway_ask(errand->gateway, errand->gateway->broker, &pd_method_lease_tool_secrets, 0,
                    &request, arena, &filling.response, err) < 0)
        return -1;
    access->headers = pd_arena_array(arena, given.count, sizeof(char *));
    for (size_t i = 0; i < given.count; i++)
        access->headers[access->header_count++] =
            pd_arena_format(arena, "%s: %s", given.pairs[i]->key,
                            references_replace(given.pairs[i]->value, next_value, &filling, arena));
    return 0;
}

static int gain_access(struct errand *errand, pd_error *err)
{
    if (errand->access)
        return 0;
    struct gateway *gateway = errand->gateway;
    struct access *access = errand->access = pd_new(struct access);
    pd_assert(
        pd_web_url_parse(errand->server.settings->remote->url, NULL, &access->arena, &access->url));
    access->reach =
        pd_reach_of_tenant(gateway->web, gateway->scheduler.channel, errand->tables.tenant_id, err);
    if (!access->reach)
        return pd_fail(err, PD_UNAVAILABLE, "the scheduler is not available");
    return fill_headers(errand, access, err);
}

/* One POST. */
struct trip {
    struct remote *remote;
    struct errand *errand;
    struct parcel *parcel;
    pd_arena arena;
    pd_mcp_lines events;
    pd_buffer body; /* unless the answer is events */
    pd_error fault;
};

static void trip_done(struct trip *trip)
{
    pd_arena_done(&trip->arena);
    pd_mcp_lines_done(&trip->events);
    pd_buffer_done(&trip->body);
}

static bool is_request(const json_t *message)
{
    return json_object_get(message, "id") && json_object_get(message, "method");
}

static json_t *read_message(struct trip *trip, const char *text, size_t length, pd_error *err)
{
    pd_masker mask = {&trip->errand->access->secrets};
    pd_autobuffer pd_buffer masked = {0};
    pd_masker_push(&mask, text, length, true, &masked);
    pd_masker_done(&mask);
    json_t *message;
    if (pd_json_parse(masked.data, masked.length, &message, err) == 0)
        return message;
    (void)fail_server(err, "its answer cannot be read: %s", err->message);
    return NULL;
}

static void take_event(void *user, const char *text, size_t length)
{
    struct trip *trip = user;
    if (trip->fault.code || trip->parcel->response)
        return;
    if (!text) {
        (void)fail_server(&trip->fault, "its answer is larger than 4 MiB");
        return;
    }
    pd_auto(json_t) json_t *message = read_message(trip, text, length, &trip->fault);
    if (message && parcel_is_answered_by(trip->parcel, message))
        trip->parcel->response = pd_take(message);
    else if (message)
        link_hear(&trip->remote->link, trip->errand, message);
}

static int take_head(void *user, const pd_fetch_reply *reply, pd_error *err)
{
    struct trip *trip = user;
    const char *type = pd_curl_header(reply->handle, "content-type", &trip->arena);
    const char *session = pd_curl_header(reply->handle, PD_MCP_HEADER_SESSION, &trip->arena);
    trip->events.are_events =
        reply->status == 200 && type && strcasestr(type, "text/event-stream") == type;
    if (!session || !pd_text_equal(pd_mcp_string(trip->parcel->message, "method"), "initialize"))
        return 0;
    if (strlen(session) > MAX_SESSION_ID)
        return fail_server(err, "its session's id has more than %d bytes", MAX_SESSION_ID);
    trip->remote->session = pd_strdup(session);
    return 0;
}

/* A stream need not end after its response, so that ends the fetch. */
static int take_body(void *user, const void *data, size_t size, pd_error *err)
{
    struct trip *trip = user;
    if (size == 0)
        return 0;
    if (trip->events.are_events)
        pd_mcp_lines_feed(&trip->events, data, size);
    else if (trip->body.length + size <= PD_MCP_MAX_MESSAGE)
        pd_buffer_append(&trip->body, data, size);
    else
        take_event(trip, NULL, 0);
    return trip->fault.code || trip->parcel->response ? pd_fail(err, PD_CANCELLED, "enough") : 0;
}

static bool is_wanted(void *user)
{
    struct trip *trip = user;
    return errand_check_time(trip->errand, &trip->fault) == 0;
}

static void add_header(pd_buffer *lines, const char *name, const char *value, pd_arena *arena)
{
    if (!pd_text_empty(value))
        pd_buffer_append(lines, &(char *){pd_arena_format(arena, "%s: %s", name, value)},
                         sizeof(char *));
}

static void write_headers(struct trip *trip, pd_buffer *lines)
{
    const struct access *access = trip->errand->access;
    const struct parcel *parcel = trip->parcel;
    const char *revision = trip->remote->link.revision;
    const char *tool = pd_mcp_string(json_object_get(parcel->message, "params"), "name");
    pd_arena *arena = &trip->arena;
    pd_buffer_append(lines, access->headers, access->header_count * sizeof(char *));
    add_header(lines, "content-type", "application/json", arena);
    add_header(lines, "accept", "application/json, text/event-stream", arena);
    add_header(lines, PD_MCP_HEADER_REVISION, revision, arena);
    add_header(lines, PD_MCP_HEADER_SESSION, trip->remote->session, arena);
    if (strcmp(revision, PD_MCP_CURRENT) == 0) {
        add_header(lines, PD_MCP_HEADER_METHOD, pd_mcp_string(parcel->message, "method"), arena);
        add_header(lines, PD_MCP_HEADER_NAME, tool, arena);
        const pd_buffer *mirrored = parcel->mirrored ? parcel->mirrored : &(pd_buffer){0};
        const pd_http_header *more = (const pd_http_header *)mirrored->data;
        for (size_t i = 0; i < mirrored->length / sizeof *more; i++)
            add_header(lines, more[i].name, more[i].value, arena);
    }
    pd_buffer_append(lines, &(char *){NULL}, sizeof(char *));
}

static int complain(struct trip *trip, long status, pd_error *err)
{
    if (status == 404 && trip->remote->session) {
        trip->remote->link.is_broken = true;
        trip->parcel->sent = false;
        return fail_server(err, "it has ended the session");
    }
    const char *said =
        pd_mask_text(&trip->errand->access->secrets, pd_buffer_text(&trip->body), &trip->arena);
    const char *hint = status == 401 || status == 403 ? "; check its headers and secrets"
                       : status / 100 == 3            ? "; redirects are not followed"
                                                      : "";
    return fail_server(err, "it answered %s with HTTP status %ld and no MCP response%s%s%.*s",
                       pd_mcp_string(trip->parcel->message, "method"), status, hint,
                       *said ? ": " : "", MAX_COMPLAINT, said);
}

/* A refusal that comes before the request has been read has no id. */
static int take_whole_body(struct trip *trip, long status, pd_error *err)
{
    struct parcel *parcel = trip->parcel;
    pd_auto(json_t) json_t *message =
        read_message(trip, pd_buffer_text(&trip->body), trip->body.length, err);
    bool is_refusal = status == 400 && pd_mcp_string(json_object_get(message, "error"), "message");
    if (is_refusal || (status == 200 && parcel_is_answered_by(parcel, message))) {
        parcel->response = pd_take(message);
        return 0;
    }
    return status == 200 && !message && pd_buffer_text(&trip->body)[0] == '{'
               ? -1
               : complain(trip, status, err);
}

static int post(struct link *link, struct errand *errand, struct parcel *parcel, pd_error *err)
{
    pd_cleanup(trip_done) struct trip trip = {(struct remote *)link, errand, parcel,
                                              .events = {take_event, &trip}};
    pd_autobuffer pd_buffer headers = {0}, body = {0};
    write_headers(&trip, &headers);
    pd_json_print(parcel->message, 0, &body);
    const pd_fetch_request request = {errand->access->url,
                                      errand->access->reach,
                                      .headers = (const char *const *)headers.data,
                                      .body = body.data,
                                      .body_size = body.length,
                                      .head = take_head,
                                      .sink = is_request(parcel->message) ? take_body : NULL,
                                      .still_wanted = is_wanted,
                                      .user = &trip};
    pd_fetch_reply reply;
    int result = pd_fetch(errand->gateway->web, &request, &reply, err);
    parcel->sent = reply.sent;
    if (parcel->response || trip.fault.code)
        return parcel->response ? 0 : pd_fail_with(err, &trip.fault);
    if (result < 0)
        return pd_fail_reason(err, err->code == PD_PERMISSION_DENIED ? err->code : PD_UNKNOWN,
                              PD_REASON_TOOL_SERVER_FAILED, "%s", err->message);
    if (!request.sink)
        return 0;
    if (trip.events.are_events)
        return fail_server(err, "its stream ended before its answer");
    return take_whole_body(&trip, reply.status, err);
}

static struct link *open_remote(struct errand *errand, pd_error *err)
{
    if (gain_access(errand, err) < 0)
        return NULL;
    struct remote *remote = pd_new(struct remote);
    remote->link.transport = &remote_transport;
    return &remote->link;
}

static int resume(struct link *link, struct errand *errand, pd_error *err)
{
    return link->is_broken ? fail_server(err, "it has ended the session")
                           : gain_access(errand, err);
}

/* The server is left to expire the session: telling it would take a secret, for nobody's call. */
static void close_remote(struct link *link)
{
    struct remote *remote = (struct remote *)link;
    free(remote->session);
    free(remote);
}

const struct transport remote_transport = {false, open_remote, resume, post, close_remote};

/* The client's side of MCP, in both eras. */
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/mcp/headers.h"
#include "common/message/time.h"
#include "services/tool-gateway/links/link.h"

enum { MAX_LINKS = 4096, MAX_ROUNDS = 8, MAX_PAGES = MAX_SERVER_TOOLS };
enum { HANDSHAKE_TIMEOUT_MS = 30000, LIST_TIMEOUT_MS = 120000, FAREWELL_MS = 2000 };

static struct link *link_of(const struct errand *errand)
{
    return errand->taken->thing;
}

static bool has_handshake(const struct link *link)
{
    return strcmp(link->revision, PD_MCP_CURRENT) != 0;
}

int errand_check_time(const struct errand *errand, pd_error *err)
{
    if (errand->gateway->stopping)
        return pd_fail(err, PD_UNAVAILABLE, "the tool-gateway is stopping");
    if (errand->cancelled && *errand->cancelled)
        return pd_fail(err, PD_CANCELLED, "the sandbox stopped waiting");
    if (pd_monotonic_ms() >= errand->deadline_ms)
        return pd_fail_reason(err, PD_DEADLINE_EXCEEDED, PD_REASON_TOOL_SERVER_FAILED,
                              "it did not answer in time");
    return 0;
}

bool parcel_is_answered_by(const struct parcel *parcel, const json_t *message)
{
    return !json_object_get(message, "method") &&
           json_equal(json_object_get(message, "id"), json_object_get(parcel->message, "id"));
}

/* Takes a message that gets no response. */
static int tell(struct link *link, struct errand *errand, json_t *taken, pd_error *err)
{
    pd_auto(json_t) json_t *message = taken;
    return link->transport->send(link, errand, &(struct parcel){message}, err);
}

void link_hear(struct link *link, struct errand *errand, json_t *message)
{
    const char *method = pd_mcp_string(message, "method");
    json_t *id = json_object_get(message, "id");
    pd_error ignored;
    if (id && pd_text_equal(method, "ping"))
        tell(link, errand, json_pack("{ss sO s{}}", "jsonrpc", "2.0", "id", id, "result"),
             &ignored);
    else if (id && method)
        tell(link, errand,
             pd_mcp_error_message(id, PD_MCP_METHOD_NOT_FOUND, "this client takes no requests"),
             &ignored);
    else if (pd_text_equal(method, "notifications/tools/list_changed"))
        link->suspects_change = true;
    else if (pd_text_equal(method, "notifications/progress") && errand->progress)
        errand->progress(errand->user, json_object_get(message, "params"));
}

static json_t *describe_client(void)
{
    return json_pack("{ss ss}", "name", "paddock-tool-gateway", "version", PADDOCK_VERSION);
}

/* `params` is borrowed. A call's progress token is its id. */
static json_t *new_request(struct link *link, const char *method, json_t *params, bool tracked)
{
    pd_auto(json_t) json_t *id = json_integer(++link->last_id);
    pd_auto(json_t) json_t *meta = json_pack("{sO*}", "progressToken", tracked ? id : NULL);
    if (!has_handshake(link))
        json_object_update_new(meta, json_pack("{ss s{} so}", PD_MCP_META("protocolVersion"),
                                               PD_MCP_CURRENT, PD_MCP_META("clientCapabilities"),
                                               PD_MCP_META("clientInfo"), describe_client()));
    json_t *all = params ? json_copy(params) : json_object();
    if (json_object_size(meta))
        json_object_set(all, "_meta", meta);
    return pd_mcp_message(id, method, all);
}

static void parcel_done(struct parcel *parcel)
{
    json_decref(pd_take(parcel->message));
    json_decref(pd_take(parcel->response));
}
#define scoped_parcel pd_cleanup(parcel_done)

/* Returns the result, which the parcel holds, or NULL. */
static json_t *exchange(struct link *link, struct errand *errand, struct parcel *parcel,
                        pd_error *err)
{
    if (errand_check_time(errand, err) < 0 || link->transport->send(link, errand, parcel, err) < 0)
        return NULL;
    json_t *result = json_object_get(parcel->response, "result");
    const char *refusal = pd_mcp_string(json_object_get(parcel->response, "error"), "message");
    if (json_is_object(result))
        return result;
    (void)fail_server(err, "it refused %s: %.600s", pd_mcp_string(parcel->message, "method"),
                      refusal ? refusal : "its answer has no result");
    return NULL;
}

/* These two return 1 if the server speaks that era, and 0, with `err` set, if it says not. */
static int discover(struct link *link, struct errand *errand, pd_error *err)
{
    strcpy(link->revision, PD_MCP_CURRENT);
    scoped_parcel struct parcel parcel = {new_request(link, "server/discover", NULL, false)};
    const json_t *result = exchange(link, errand, &parcel, err);
    if (!result)
        return err->code == PD_FAILED_PRECONDITION && !link->is_broken ? 0 : -1;
    const json_t *versions = json_object_get(result, "supportedVersions");
    for (size_t i = 0; i < json_array_size(versions); i++)
        if (pd_text_equal(json_string_value(json_array_get(versions, i)), PD_MCP_CURRENT))
            return 1;
    (void)fail_server(err, "it does not speak MCP " PD_MCP_CURRENT);
    return 0;
}

static int shake_hands(struct link *link, struct errand *errand, pd_error *err)
{
    link->revision[0] = '\0';
    pd_auto(json_t) json_t *params = json_pack("{ss s{} so}", "protocolVersion", PD_MCP_PREVIOUS,
                                               "capabilities", "clientInfo", describe_client());
    scoped_parcel struct parcel parcel = {new_request(link, "initialize", params, false)};
    const json_t *result = exchange(link, errand, &parcel, err);
    if (!result)
        return parcel.response ? 0 : -1;
    const char *revision = pd_mcp_string(result, "protocolVersion");
    if (!pd_mcp_is_handshake_revision(revision))
        return fail_server(err, "it speaks MCP '%.32s', which Paddock does not",
                           revision ? revision : "");
    pd_text_copy(link->revision, sizeof link->revision, revision);
    return tell(link, errand, pd_mcp_message(NULL, "notifications/initialized", NULL), err) < 0 ? -1
                                                                                                : 1;
}

static int agree_on_revision(struct link *link, struct errand *errand, pd_error *err)
{
    bool handshake_first = link->transport->tries_handshake_first;
    int agreed = (handshake_first ? shake_hands : discover)(link, errand, err);
    if (agreed == 0)
        agreed = (handshake_first ? discover : shake_hands)(link, errand, err);
    return agreed > 0 ? 0 : -1;
}

static void close_link(void *thing)
{
    struct link *link = thing;
    link->transport->close(link);
}

shelf *links_new(void)
{
    return shelf_new(MAX_LINKS, close_link);
}

static bool is_remote(const struct errand *errand)
{
    return errand->server.settings->transport_case == PADDOCK__V1__TOOL_SERVER__TRANSPORT_REMOTE;
}

static void *open_link(void *user, pd_error *err)
{
    struct errand *errand = user;
    const struct transport *transport = is_remote(errand) ? &remote_transport : &process_transport;
    const _Atomic bool *cancelled = pd_take(errand->cancelled);
    errand->deadline_ms =
        pd_monotonic_ms() + (is_remote(errand) ? HANDSHAKE_TIMEOUT_MS : START_TIMEOUT_MS);
    struct link *link = transport->open(errand, err);
    if (link && agree_on_revision(link, errand, err) < 0)
        close_link(pd_take(link));
    errand->cancelled = cancelled;
    return link;
}

/* A remote server's session is never shared, as it may keep what one sandbox has told it. */
const char *sharer_of(const struct errand *errand)
{
    Paddock__V1__ToolSharing sharing = is_remote(errand)
                                           ? PADDOCK__V1__TOOL_SHARING__TOOL_SHARING_NONE
                                           : errand->server.settings->process->sharing;
    if (sharing == PADDOCK__V1__TOOL_SHARING__TOOL_SHARING_NONE)
        return errand->sandbox_id;
    return sharing == PADDOCK__V1__TOOL_SHARING__TOOL_SHARING_OWNER ? errand->owner : "";
}

static void let_go(struct errand *errand)
{
    if (errand->taken && link_of(errand)->is_broken)
        shelf_discard(errand->taken);
    if (errand->taken)
        shelf_give_back(pd_take(errand->taken));
}

int errand_begin(struct errand *errand, pd_error *err)
{
    pd_autofree char *name = pd_format("%s %s", errand->server.version, sharer_of(errand));
    for (bool may_retry = true;; may_retry = false) {
        let_go(errand);
        if (!(errand->taken = shelf_take(errand->gateway->links, name, open_link, errand, err)))
            return -1;
        struct link *link = link_of(errand);
        if (link->transport->resume(link, errand, err) == 0)
            return 0;
        if (!link->is_broken || !may_retry)
            return -1;
    }
}

void errand_done(struct errand *errand)
{
    let_go(errand);
    access_free(pd_take(errand->access));
}

bool errand_suspects_change(const struct errand *errand)
{
    return link_of(errand)->suspects_change;
}

/* In the current era, hanging up on an HTTP request says as much. */
static void call_off(struct link *link, struct errand *errand, const struct parcel *parcel)
{
    if (link->is_broken || (is_remote(errand) && !has_handshake(link)))
        return;
    const _Atomic bool *cancelled = pd_take(errand->cancelled);
    errand->deadline_ms = pd_monotonic_ms() + FAREWELL_MS;
    json_t *params = json_pack("{sO}", "requestId", json_object_get(parcel->message, "id"));
    tell(link, errand, pd_mcp_message(NULL, "notifications/cancelled", params), &(pd_error){0});
    errand->cancelled = cancelled;
}

/* As exchange, but over a new link if this one turns out to have ended before the request. */
static json_t *ask(struct errand *errand, const char *method, json_t *params, struct parcel *parcel,
                   pd_error *err)
{
    bool tracked = errand->progress && strcmp(method, "tools/call") == 0;
    for (bool may_retry = true;; may_retry = false) {
        struct link *link = link_of(errand);
        parcel_done(parcel);
        parcel->sent = false;
        parcel->message = new_request(link, method, params, tracked);
        json_t *result = exchange(link, errand, parcel, err);
        if (parcel->sent && !parcel->response)
            call_off(link, errand, parcel);
        int64_t deadline_ms = errand->deadline_ms;
        if (parcel->sent || !link->is_broken || !may_retry || !is_remote(errand))
            return result;
        if (errand_begin(errand, err) < 0)
            return NULL;
        errand->deadline_ms = deadline_ms;
    }
}

static int list_pages(struct errand *errand, struct listing *listing, pd_error *err)
{
    pd_auto(json_t) json_t *params = json_object();
    for (int page = 0; page < MAX_PAGES; page++) {
        scoped_parcel struct parcel parcel = {0};
        json_t *result = ask(errand, "tools/list", params, &parcel, err);
        if (!result)
            return -1;
        if (!json_is_array(json_object_get(result, "tools")))
            return fail_server(err, "its answer to tools/list has no list of tools");
        if (listing_add(listing, json_object_get(result, "tools"), err) < 0)
            return -1;
        if (pd_text_empty(pd_mcp_string(result, "nextCursor")))
            return 0;
        json_object_set(params, "cursor", json_object_get(result, "nextCursor"));
    }
    return fail_server(err, "its list of tools has more than %d pages", MAX_PAGES);
}

int errand_list(struct errand *errand, struct listing *listing, pd_error *err)
{
    errand->deadline_ms = pd_monotonic_ms() + LIST_TIMEOUT_MS;
    link_of(errand)->suspects_change = false;
    if (list_pages(errand, listing, err) < 0) {
        if (errand->taken)
            link_of(errand)->suspects_change = true;
        return -1;
    }
    listing->protocol_version = pd_arena_strdup(&listing->arena, link_of(errand)->revision);
    return 0;
}

void errand_doubt(struct errand *errand)
{
    link_of(errand)->suspects_change = true;
}

static json_t *take_result(json_t *result, pd_error *err)
{
    json_t *content = json_object_get(result, "content");
    const char *type = pd_mcp_string(result, "resultType");
    if ((type && strcmp(type, "complete") != 0) || (content && !json_is_array(content))) {
        (void)fail_server(err, "its answer is no tool's result, or asks for input, which Paddock "
                               "does not pass on");
        return NULL;
    }
    return json_pack("{so sO* sb}", "content", content ? json_incref(content) : json_array(),
                     "structuredContent", json_object_get(result, "structuredContent"), "isError",
                     json_is_true(json_object_get(result, "isError")));
}

/* A server may have the call repeated with a state of its own, and ask nothing of anyone. */
static bool wants_another_round(const json_t *result)
{
    return pd_text_equal(pd_mcp_string(result, "resultType"), "input_required") &&
           pd_mcp_string(result, "requestState") &&
           json_object_size(json_object_get(result, "inputRequests")) == 0;
}

json_t *errand_call(struct errand *errand, const Paddock__V1__Tool *tool, json_t *arguments,
                    pd_error *err)
{
    pd_auto(json_t) json_t *definition = json_loads(tool->definition, 0, NULL);
    pd_autobuffer pd_buffer mirrored = {0};
    if (pd_mcp_mirror_arguments(json_object_get(definition, "inputSchema"), arguments, &mirrored,
                                errand->tables.arena, err) < 0)
        return NULL;
    pd_auto(json_t) json_t *params =
        json_pack("{ss sO}", "name", tool->name, "arguments", arguments);
    errand->deadline_ms = pd_monotonic_ms() + pd_duration_ms(errand->server.settings->call_timeout);
    for (int round = 1;; round++) {
        scoped_parcel struct parcel parcel = {.mirrored = &mirrored};
        json_t *result = ask(errand, "tools/call", params, &parcel, err);
        errand->call_sent |= parcel.sent;
        errand->call_ended = parcel.response != NULL;
        if (!result || round == MAX_ROUNDS || !wants_another_round(result))
            return result ? take_result(result, err) : NULL;
        json_object_set(params, "requestState", json_object_get(result, "requestState"));
    }
}

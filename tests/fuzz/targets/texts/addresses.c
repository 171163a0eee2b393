/* URLs, names and addresses: in a guest's requests, and in the settings of the way out. */
#include <arpa/inet.h>

#include "common/http/url.h"
#include "common/rpc/core.h"
#include "common/upstream/proxy.h"
#include "common/web/url.h"
#include "services/egress-gateway/base/name_servers.h"
#include "services/egress-gateway/inspect/addressee.h"
#include "tests/fuzz/support/fuzz.h"

static bool target(fuzz_bytes input, pd_arena *arena)
{
    char *query = fuzz_text(input, arena);
    const char *path = strsep(&query, "?");
    pd_url_path segments;
    pd_url_query first, second;
    pd_error err = {0};
    if (pd_url_parse_path(path, arena, &segments, &err) < 0 ||
        pd_url_parse_query(query ? query : "", arena, &first, &err) < 0)
        return fuzz_refused(&err);
    for (size_t i = 0; i < segments.count; i++)
        require(*segments.segments[i]);
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < first.count; i++) {
        pd_url_encode(&text, first.parameters[i].name, "");
        pd_buffer_append_text(&text, "=");
        pd_url_encode(&text, first.parameters[i].value, "");
        pd_buffer_append_text(&text, "&");
    }
    require(pd_url_parse_query(pd_buffer_text(&text), arena, &second, NULL) == 0);
    require(first.count == second.count);
    for (size_t i = 0; i < first.count; i++)
        require(pd_text_equal(first.parameters[i].name, second.parameters[i].name) &&
                pd_text_equal(first.parameters[i].value, second.parameters[i].value));
    return true;
}

/* A name must never be something that a resolver takes for an address. */
static bool host(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    char name[PD_HOST_SIZE], again[PD_HOST_SIZE];
    if (!pd_host_from_wire(input.data, input.length, name))
        return false;
    require(!inet_aton(name, &(struct in_addr){0}));
    require(!name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
    require(pd_host_from_wire(name, strlen(name), again) && strcmp(name, again) == 0);
    return true;
}

/* A request's Host, on a connection whose TLS is for a.test. */
static bool authority(fuzz_bytes input, pd_arena *arena)
{
    const envelope outside = {"A.test", pd_stand_in_address("a.test"), 443};
    addressee found;
    pd_error err = {0};
    if (addressee_find(&outside, fuzz_text(input, arena), arena, &found, &err) < 0)
        return fuzz_refused(&err);
    require(pd_text_equal(found.host, "a.test"));
    require(pd_text_equal(found.authority, "a.test") ||
            pd_text_equal(found.authority, "a.test:443"));
    return true;
}

/* The host that is judged must be the one that curl then finds in the text. */
static bool web_url(fuzz_bytes input, pd_arena *arena)
{
    pd_web_url base, first, second;
    require(pd_web_url_parse("https://a.test/b/c", NULL, arena, &base));
    if (!pd_web_url_parse(fuzz_text(input, arena), &base, arena, &first))
        return false;
    require(!strpbrk(first.text, "\r\n"));
    if (!pd_web_url_parse(first.text, NULL, arena, &second))
        return false;
    require(pd_text_equal(first.origin, second.origin) && !second.username);
    return true;
}

/* The URL of a company's proxy, and an exception. */
static bool proxy(fuzz_bytes input, pd_arena *arena)
{
    const char *url = fuzz_line(&input, arena);
    char *exception = fuzz_line(&input, arena);
    pd_upstream_proxy parsed;
    pd_error err = {0};
    if (pd_upstream_proxy_parse(url, &exception, *exception != '\0', arena, &parsed, &err) < 0)
        return fuzz_refused(&err);
    if (!pd_upstream_proxy_carries(&parsed, "a.test", 1))
        return true;
    pd_autobuffer pd_buffer request = {0};
    pd_upstream_proxy_write_request(&parsed, 1, 443, &request);
    const char *text = pd_buffer_text(&request);
    require(strstr(text, "\r\n\r\n") == text + request.length - 4);
    return true;
}

static bool proxy_response(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_autobuffer pd_buffer rest = fuzz_buffer(input);
    pd_error err = {0};
    int result = pd_upstream_proxy_read_response(&rest, &err);
    if (result < 0)
        return fuzz_refused(&err);
    require(result == (rest.length < input.length));
    fuzz_take(&input, input.length - rest.length);
    require(fuzz_equal(input, fuzz_view(&rest)));
    return result;
}

/* A server that the operator names, or an empty line, and then resolv.conf. */
static bool resolvers(fuzz_bytes input, pd_arena *arena)
{
    char *named = fuzz_line(&input, arena);
    name_servers parsed = {0};
    pd_error err = {0};
    if (name_servers_parse(&named, *named != '\0', fuzz_text(input, arena), &parsed, &err) < 0)
        return fuzz_refused(&err);
    require(parsed.count <= MAX_NAME_SERVERS);
    for (size_t i = 0; i < parsed.count; i++)
        require(parsed.nodes[i].next == (i + 1 < parsed.count ? &parsed.nodes[i + 1] : NULL));
    return parsed.count > 0;
}

/* A service's address may come from a peer, which must not choose gRPC's scheme. */
static bool service(fuzz_bytes input, pd_arena *arena)
{
    pd_error err = {0};
    const char *name = pd_rpc_target(fuzz_text(input, arena), &(bool){false}, arena, &err);
    if (!name)
        return fuzz_refused(&err);
    require(pd_text_after(name, "dns:///") || pd_text_after(name, "ipv4:") ||
            pd_text_after(name, "ipv6:"));
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"target", target},       {"host", host},       {"authority", authority},
        {"url", web_url},         {"proxy", proxy},     {"proxy response", proxy_response},
        {"resolvers", resolvers}, {"service", service}, {0},
    };
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("addresses", fuzz_one)

#include "common/upstream/proxy.h"

#include <arpa/inet.h>
#include <openssl/evp.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/http/url.h"

#define MAX_RESPONSE_HEAD (16 * PD_KIB)

static int parse_credentials(const char *text, size_t length, pd_arena *arena,
                             pd_upstream_proxy *parsed)
{
    char *clear;
    if (pd_url_decode(text, length, false, arena, &clear, NULL) < 0)
        return -1;
    if (!memchr(text, ':', length))
        clear = pd_arena_format(arena, "%s:", clear);
    unsigned char *encoded = pd_arena_alloc(arena, 2 * strlen(clear) + 4);
    EVP_EncodeBlock(encoded, (unsigned char *)clear, (int)strlen(clear));
    parsed->credentials = (char *)encoded;
    return 0;
}

static const char *parse_name(const char *text, pd_arena *arena)
{
    char host[PD_HOST_SIZE];
    return pd_host_from_wire(text, strlen(text), host) ? pd_arena_strdup(arena, host) : NULL;
}

static int parse_url(const char *url, pd_arena *arena, pd_upstream_proxy *parsed)
{
    static const char scheme[] = "http://";
    if (strncasecmp(url, scheme, strlen(scheme)) != 0)
        return -1;
    char *authority = pd_arena_strdup(arena, url + strlen(scheme));
    char *at = strrchr(authority, '@');
    if (at && parse_credentials(authority, (size_t)(at - authority), arena, parsed) < 0)
        return -1;
    authority = at ? at + 1 : authority;
    char *slash = strchr(authority, '/');
    if (slash && !slash[1])
        *slash = '\0';
    char *host;
    int port;
    if (pd_url_parse_authority(authority, arena, &host, &port, NULL) < 0 || port == 0)
        return -1;
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        parsed->address = ntohl(address.s_addr);
    else if (!(parsed->host = parse_name(host, arena)))
        return -1;
    parsed->port = port < 0 ? 80 : (uint16_t)port;
    return 0;
}

static int add_exception(const char *text, pd_arena *arena, pd_upstream_proxy *parsed,
                         pd_error *err)
{
    if (pd_cidr_parse(text, &parsed->excepted_ranges[parsed->range_count], NULL) == 0) {
        parsed->range_count++;
        return 0;
    }
    const char *below = pd_text_after(text, *text == '*' ? "*." : ".");
    const char *name = parse_name(below ? below : text, arena);
    if (!name)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%s' cannot be an exception to the upstream proxy; write a name, "
                       "*.example.com or 192.0.2.0/24",
                       text);
    if (!below)
        parsed->excepted_names[parsed->name_count++] = name;
    parsed->excepted_names[parsed->name_count++] = pd_arena_format(arena, "*.%s", name);
    return 0;
}

int pd_upstream_proxy_parse(const char *url, char *const *exceptions, size_t count, pd_arena *arena,
                            pd_upstream_proxy *parsed, pd_error *err)
{
    *parsed =
        (pd_upstream_proxy){.excepted_names = pd_arena_array(arena, 2 * count, sizeof(char *)),
                            .excepted_ranges = pd_arena_array(arena, count, sizeof(pd_cidr))};
    if (!pd_text_empty(url) && parse_url(url, arena, parsed) < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the upstream proxy must be written as http://[USER:PASSWORD@]HOST:PORT, "
                       "with a name or an IPv4 address, and any %% in the password as %%25");
    for (size_t i = 0; i < count; i++)
        if (add_exception(exceptions[i], arena, parsed, err) < 0)
            return -1;
    return 0;
}

bool pd_upstream_proxy_carries(const pd_upstream_proxy *proxy, const char *host, uint32_t address)
{
    for (size_t i = 0; host && i < proxy->name_count; i++)
        if (pd_host_matches(proxy->excepted_names[i], host))
            return false;
    for (size_t i = 0; i < proxy->range_count; i++)
        if (pd_cidr_holds(proxy->excepted_ranges[i], address))
            return false;
    return proxy->port != 0;
}

void pd_upstream_proxy_write_request(const pd_upstream_proxy *proxy, uint32_t address,
                                     uint16_t port, pd_buffer *out)
{
    pd_autoarena pd_arena arena = {0};
    const char *host = pd_address_text(address, &arena);
    pd_buffer_printf(out, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n", host, port, host, port);
    if (proxy->credentials)
        pd_buffer_printf(out, "Proxy-Authorization: Basic %s\r\n", proxy->credentials);
    pd_buffer_append_text(out, "\r\n");
}

/* The length of the head with its empty line, or 0. */
static size_t measure_head(const uint8_t *data, size_t length)
{
    for (size_t i = 2; i < length; i++)
        if (data[i] == '\n' &&
            (data[i - 1] == '\n' || (data[i - 1] == '\r' && data[i - 2] == '\n')))
            return i + 1;
    return 0;
}

int pd_upstream_proxy_read_response(pd_buffer *input, pd_error *err)
{
    size_t length = measure_head(input->data, PD_MIN(input->length, MAX_RESPONSE_HEAD));
    if (length == 0 && input->length < MAX_RESPONSE_HEAD)
        return 0;
    const char *line = (const char *)input->data;
    if (length < sizeof "HTTP/1.1 200" || memcmp(line, "HTTP/1.", 7) != 0 || line[8] != ' ' ||
        strspn(line + 9, "0123456789") != 3)
        return pd_fail(err, PD_UNAVAILABLE, "the upstream proxy's answer is not HTTP");
    if (line[9] != '2')
        return pd_fail(err, PD_UNAVAILABLE, "the upstream proxy answered %.3s%s", line + 9,
                       memcmp(line + 9, "407", 3) == 0
                           ? "; the operator must check the credentials in upstream.proxy"
                           : "");
    pd_buffer_consume(input, length);
    return 1;
}

#include "services/egress-gateway/inspect/addressee.h"

#include <string.h>

#include "common/base/text.h"
#include "common/http/url.h"
#include "services/egress-gateway/base/address.h"

/* Hostile text is cut to this in messages, so that the remedy after it survives. */
#define SHOWN "%.255s"

/* A name or an IPv4 address in its normal form, or NULL. */
static const char *normalize(const char *text, pd_arena *arena)
{
    char host[PD_HOST_SIZE];
    if (pd_host_from_wire(text, strlen(text), host))
        return pd_arena_strdup(arena, host);
    return address_parse(text, &(uint32_t){0}) ? text : NULL;
}

const char *envelope_label(const envelope *outside, pd_arena *arena)
{
    const char *name = outside->server_name ? normalize(outside->server_name, arena) : NULL;
    return name ? name : pd_address_text(outside->destination, arena);
}

static int check_server_name(const char *server_name, const char *host, pd_error *err)
{
    char normal[PD_HOST_SIZE];
    if (!server_name || pd_text_equal(server_name, host) ||
        (pd_host_from_wire(server_name, strlen(server_name), normal) &&
         pd_text_equal(normal, host)))
        return 0;
    return pd_fail(err, PD_PERMISSION_DENIED,
                   "the request's Host is %s, but its TLS connection is for " SHOWN
                   "; they must agree, so connect to %s itself",
                   host, server_name, host);
}

static int check_destination(uint32_t destination, addressee *found, pd_arena *arena, pd_error *err)
{
    uint32_t address;
    if (!address_parse(found->label, &address)) {
        found->host = found->label;
        address = pd_is_stand_in(destination) ? pd_stand_in_address(found->host) : destination;
    }
    if (address == destination)
        return 0;
    return pd_fail(err, PD_PERMISSION_DENIED,
                   "the request's Host is %s, but it was sent to %s, which is not that host's "
                   "address; they must agree, so connect to %s itself",
                   found->label, pd_address_text(destination, arena), found->label);
}

int addressee_find(const envelope *outside, const char *authority, pd_arena *arena,
                   addressee *found, pd_error *err)
{
    *found = (addressee){0};
    char *given;
    int port = -1;
    if (!*authority && (outside->server_name || !pd_is_stand_in(outside->destination)))
        found->label = envelope_label(outside, arena);
    else if (pd_url_parse_authority(authority, arena, &given, &port, NULL) == 0)
        found->label = normalize(given, arena);
    if (!found->label) {
        found->label = envelope_label(outside, arena);
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the request's Host is '" SHOWN "', but must be a name in ASCII or an IPv4 "
                       "address, and perhaps a port, as in example.com:8443",
                       authority);
    }
    if (check_server_name(outside->server_name, found->label, err) < 0 ||
        check_destination(outside->destination, found, arena, err) < 0)
        return -1;
    if (port >= 0 && port != outside->port)
        return pd_fail(
            err, PD_PERMISSION_DENIED,
            "the request's Host has port %d, but it was sent to port %u; they must agree", port,
            outside->port);
    found->authority =
        port < 0 ? found->label : pd_arena_format(arena, "%s:%d", found->label, port);
    return 0;
}

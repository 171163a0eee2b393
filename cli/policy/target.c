#include "cli/policy/target.h"

#include <string.h>
#include <strings.h>

#include "cli/policy/append.h"
#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/policy/forms.h"

const char *const protocol_names[] = {"http", "tls", "tcp", "udp", "dns", NULL};

static const struct scheme {
    const char *prefix;
    const char *port;
    Paddock__V1__Protocol protocol;
} schemes[] = {
    {"https://", "443", PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP},
    {"http://", "80", PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP},
    {"wss://", "443", PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP},
    {"ws://", "80", PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP},
    {"tls://", "443", PADDOCK__V1__PROTOCOL__PROTOCOL_TLS},
    {"ssh://", "22", PADDOCK__V1__PROTOCOL__PROTOCOL_TCP},
    {"tcp://", NULL, PADDOCK__V1__PROTOCOL__PROTOCOL_TCP},
    {"udp://", NULL, PADDOCK__V1__PROTOCOL__PROTOCOL_UDP},
};

static int take_scheme(char **text, target *out, pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(schemes); i++) {
        size_t length = strlen(schemes[i].prefix);
        if (strncasecmp(*text, schemes[i].prefix, length) == 0) {
            out->scheme_port = (char *)schemes[i].port;
            out->protocol = schemes[i].protocol;
            *text += length;
            return 0;
        }
    }
    size_t length = strcspn(*text, ":/");
    if (pd_text_after(*text + length, "://"))
        return pd_policy_invalid(err,
                                 "the scheme '%.*s' is not one of https, http, wss, ws, tls, ssh, "
                                 "tcp and udp; for another protocol, write tcp://HOST:PORT",
                                 (int)length, *text);
    return 0;
}

/* The length of the host, the address or the range that `text` starts with. */
static size_t place_length(const char *text, bool may_be_range, pd_arena *arena)
{
    size_t length = strcspn(text, ":/?#");
    if (!may_be_range || text[length] != '/' ||
        !pd_looks_like_address(pd_arena_copy(arena, text, length)))
        return length;
    size_t prefix = strspn(text + length + 1, "0123456789.");
    return prefix ? length + 1 + prefix : length;
}

int parse_target(const char *written, pd_arena *arena, target *out, pd_error *err)
{
    *out = (target){0};
    char *text = pd_trimmed(written, arena);
    if (take_scheme(&text, out, err) < 0)
        return -1;
    if (memchr(text, '@', strcspn(text, "/")))
        return pd_policy_invalid(err, "leave out the user and the '@', as in example.com:22");
    if (pd_looks_like_ipv6(text))
        return pd_form_cidr(&text, arena, err);

    bool web = out->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP;
    size_t length = place_length(text, !web, arena);
    char *place = pd_arena_copy(arena, text, length);
    bool is_address = pd_looks_like_address(place);
    if ((is_address ? pd_form_cidr : pd_form_host)(&place, arena, err) < 0)
        return -1;
    *(is_address ? &out->cidr : &out->host) = place;

    text += length;
    if (*text == ':') {
        length = strcspn(text, "/?#");
        out->ports = pd_arena_copy(arena, text + 1, length - 1);
        if (pd_form_ports(&out->ports, arena, err) < 0)
            return -1;
        text += length;
    }
    if (*text && !pd_text_equal(text, "/"))
        out->path = *text == '/' ? text : pd_arena_format(arena, "/%s", text);
    return 0;
}

bool target_is_bare(const target *t)
{
    return !t->ports && !t->protocol && !t->path;
}

/* A path without stars means itself and all below it. */
static int add_path(Paddock__V1__NetworkRule *rule, char *path, pd_arena *arena, pd_error *err)
{
    if (rule->n_paths)
        return pd_policy_invalid(err, "give paths in the URL or under 'paths', not both");
    if (pd_form_path(&path, arena, err) < 0)
        return -1;
    bool is_pattern = strchr(path, '*');
    bool is_folder = path[strlen(path) - 1] == '/';
    if (is_pattern || !is_folder)
        APPEND(rule, paths, path, arena);
    if (!is_pattern)
        APPEND(rule, paths, pd_arena_format(arena, "%s%s**", path, is_folder ? "" : "/"), arena);
    return 0;
}

int add_target(Paddock__V1__NetworkRule *rule, const target *t, pd_arena *arena, pd_error *err)
{
    bool allows = rule->action != PADDOCK__V1__ACTION__ACTION_DENY &&
                  rule->action != PADDOCK__V1__ACTION__ACTION_ASK;
    if (t->host)
        APPEND(rule, hosts, t->host, arena);
    else
        APPEND(rule, cidrs, t->cidr, arena);

    if (t->ports && rule->n_ports)
        return pd_policy_invalid(err, "give ports after the colon or under 'ports', not both");
    /* Whoever denies or asks about https://example.com does not mean to leave http:// open. */
    bool web = t->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP;
    char *ports = t->ports ? t->ports : allows || !web ? t->scheme_port : NULL;
    if (ports && !rule->n_ports)
        APPEND(rule, ports, ports, arena);
    if (t->protocol && allows && !rule->n_ports)
        return pd_policy_invalid(err, "name the port, as in %s://%s:5432",
                                 protocol_names[t->protocol - 1], t->host ? t->host : t->cidr);

    if (t->protocol && !web) {
        if (rule->protocol && rule->protocol != t->protocol)
            return pd_policy_invalid(err, "the scheme and 'protocol' disagree; keep one");
        rule->protocol = t->protocol;
    }
    return t->path ? add_path(rule, t->path, arena, err) : 0;
}

#include "common/policy/forms.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <idn2.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/policy/secret_name.h"

enum {
    MAX_WRITTEN_HOST = 1024,
    MAX_HEADER_NAME = 128,
    MAX_HEADER_VALUE = 4096,
    MAX_NAME = 63,
};

static bool has_control(const char *text)
{
    for (; *text; text++)
        if (iscntrl((uint8_t)*text) && *text != '\t')
            return true;
    return false;
}

bool pd_looks_like_ipv6(const char *text)
{
    text += *text == '[';
    char address[INET6_ADDRSTRLEN];
    struct in6_addr parsed;
    return pd_text_format(address, sizeof address, "%.*s", (int)strcspn(text, "]/%"), text) &&
           inet_pton(AF_INET6, address, &parsed) == 1;
}

bool pd_looks_like_address(const char *text)
{
    return pd_looks_like_ipv6(text) ||
           (isdigit((uint8_t)*text) && !text[strspn(text, "0123456789./*")]);
}

/* Says nothing of what precedes an '@', which may be a password. */
static int refuse_url(const char *text, pd_error *err)
{
    const char *scheme_end = strstr(text, "://");
    const char *at_sign = strrchr(text, '@');
    const char *host = scheme_end ? scheme_end + 3 : text;
    if (at_sign && at_sign >= host && memchr(host, ':', (size_t)(at_sign - host)))
        return pd_policy_invalid(err, "give the host alone, as in example.com, not a URL");
    size_t authority = strcspn(host, "/?#");
    if (at_sign && at_sign >= host && at_sign < host + authority)
        host = at_sign + 1;
    return pd_policy_invalid(err,
                             "give the host alone, as in '%.*s'; a port or a path goes in a "
                             "field of its own",
                             (int)PD_MIN(strcspn(host, ":/?#"), PD_HOST_SIZE), host);
}

static int check_host_shape(const char *text, pd_error *err)
{
    if (!*text)
        return pd_policy_invalid(err, "the host is empty; write a name such as example.com");
    if (strlen(text) > MAX_WRITTEN_HOST)
        return pd_policy_invalid(err, "a host has at most %d characters", PD_HOST_SIZE - 1);
    if (pd_looks_like_ipv6(text))
        return pd_cidr_parse(text, &(pd_cidr){0}, err);
    if (pd_looks_like_address(text))
        return pd_policy_invalid(
            err, "'%.100s' is an address, and a name is needed here; in a rule, list it in cidrs",
            text);
    if (strpbrk(text, ":/?#@"))
        return refuse_url(text, err);
    if (strpbrk(text, ",; \t\r\n"))
        return pd_policy_invalid(err, "'%.300s' is not one host; list each by itself", text);
    if (text[0] == '.' && text[1])
        return pd_policy_invalid(err, "write '*%.300s' for the names below %.300s", text, text + 1);
    if (!pd_text_equal(text, "*") && strchr(text + (pd_text_after(text, "*.") != NULL), '*'))
        return pd_policy_invalid(
            err, "'%.300s': a wildcard is the whole first label, as in *.example.com", text);
    return 0;
}

static int to_ascii(const char **name, pd_arena *arena, pd_error *err)
{
    const char *at = *name;
    while (*at && isascii(*at))
        at++;
    if (!*at)
        return 0;
    uint8_t *ascii = NULL;
    int result =
        idn2_lookup_u8((const uint8_t *)*name, &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
    if (result != IDN2_OK)
        return pd_policy_invalid(err, "'%.300s' is not a valid international name: %s", *name,
                                 idn2_strerror(result));
    *name = pd_arena_strdup(arena, (const char *)ascii);
    idn2_free(ascii);
    return 0;
}

int pd_form_host(char **text, pd_arena *arena, pd_error *err)
{
    char *written = pd_trimmed(*text, arena);
    if (check_host_shape(written, err) < 0)
        return -1;
    if (pd_text_equal(written, "*")) {
        *text = written;
        return 0;
    }
    const char *below = pd_text_after(written, "*.");
    const char *name = below ? below : written;
    char host[PD_HOST_SIZE];
    if (to_ascii(&name, arena, err) < 0)
        return -1;
    if (!pd_host_from_wire(name, strlen(name), host))
        return pd_policy_invalid(err,
                                 "'%.300s' is not a host such as example.com: up to 253 letters, "
                                 "digits, hyphens and dots, with 1 to 63 between dots, and not "
                                 "ending in a number",
                                 written);
    *text = pd_arena_format(arena, "%s%s", below ? "*." : "", host);
    return 0;
}

int pd_form_cidr(char **text, pd_arena *arena, pd_error *err)
{
    pd_cidr cidr;
    if (pd_cidr_parse(pd_trimmed(*text, arena), &cidr, err) < 0)
        return -1;
    *text = pd_address_text(cidr.address, arena);
    if (cidr.mask != UINT32_MAX)
        *text = pd_arena_format(arena, "%s/%d", *text, __builtin_popcount(cidr.mask));
    return 0;
}

int pd_port_range_parse(const char *text, pd_port_range *range, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *dash = strchrnul(text, '-');
    const char *from = pd_trimmed(pd_arena_copy(&arena, text, (size_t)(dash - text)), &arena);
    const char *to = *dash ? pd_trimmed(dash + 1, &arena) : from;
    uint64_t first, last;
    if (pd_parse_unsigned(from, UINT16_MAX, &first, NULL) < 0 ||
        pd_parse_unsigned(to, UINT16_MAX, &last, NULL) < 0 || first == 0 || last < first)
        return pd_policy_invalid(
            err, "'%.100s' is not one port from 1 to 65535, or a rising range such as 8000-8099",
            text);
    *range = (pd_port_range){(uint16_t)first, (uint16_t)last};
    return 0;
}

int pd_form_ports(char **text, pd_arena *arena, pd_error *err)
{
    pd_port_range range;
    if (pd_port_range_parse(*text, &range, err) < 0)
        return -1;
    *text = range.first == range.last ? pd_arena_format(arena, "%u", range.first)
                                      : pd_arena_format(arena, "%u-%u", range.first, range.last);
    return 0;
}

bool pd_port_is_not_http(uint16_t port)
{
    static const uint16_t ports[] = {
        22,   9418,                                       /* SSH, git */
        25,   110,  143,  465,  587,  993,  995,          /* mail */
        389,  636,                                        /* LDAP */
        1433, 1521, 3306, 5432, 6379, 9042, 11211, 27017, /* databases */
        1883, 4222, 5671, 5672, 8883, 9092,               /* message brokers */
    };
    for (size_t i = 0; i < PD_COUNT(ports); i++)
        if (ports[i] == port)
            return true;
    return false;
}

/* Only known ones, because a rule that denies "DELTE" would protect nothing. */
int pd_form_method(char **text, pd_arena *arena, pd_error *err)
{
    static const char *const methods[] = {"GET",    "HEAD",     "POST",      "PUT",        "PATCH",
                                          "DELETE", "OPTIONS",  "TRACE",     "CONNECT",    "QUERY",
                                          "PURGE",  "COPY",     "MOVE",      "LOCK",       "UNLOCK",
                                          "MKCOL",  "PROPFIND", "PROPPATCH", "REPORT",     "SEARCH",
                                          "MERGE",  "LINK",     "UNLINK",    "MKCALENDAR", NULL};
    char *method = pd_text_upper(pd_trimmed(*text, arena));
    if (pd_text_listed(method, methods)) {
        *text = method;
        return 0;
    }
    const char *closest = pd_text_closest(method, methods, PD_COUNT(methods) - 1);
    if (closest)
        return pd_policy_invalid(err, "'%.100s' is not an HTTP method; did you mean %s?", *text,
                                 closest);
    return pd_policy_invalid(
        err, "'%.100s' is not one HTTP method such as GET; to match all, list none", *text);
}

int pd_form_path(char **text, pd_arena *arena, pd_error *err)
{
    char *pattern = pd_trimmed(*text, arena);
    if (strlen(pattern) > PD_MAX_PATH_PATTERN)
        return pd_policy_invalid(err, "a path has at most %d bytes; end it sooner, with /**",
                                 PD_MAX_PATH_PATTERN);
    if (pattern[0] != '/' && strstr(pattern, "://"))
        return pd_policy_invalid(err, "give the path alone, as in /repos/acme/**, not a URL");
    if (strpbrk(pattern, "?#"))
        return pd_policy_invalid(err, "a query or a fragment cannot be matched; write '%.*s'",
                                 (int)strcspn(pattern, "?#"), pattern);
    if (pattern[0] != '/')
        return pd_policy_invalid(err, "a path starts with a slash, as in '/%s'", pattern);
    if (strstr(pattern, ",/") || strstr(pattern, " /"))
        return pd_policy_invalid(err, "'%s' is not one path; list each by itself", pattern);
    if (strstr(pattern, "***"))
        return pd_policy_invalid(err, "'%s': * matches within a segment, and ** across them",
                                 pattern);
    if (pd_path_matches(pattern, pattern) != PD_PATH_MATCHES)
        return pd_policy_invalid(err,
                                 "servers could read '%s' in several ways; write it without dot "
                                 "segments or control characters, and a percent sign as %%25",
                                 pattern);
    *text = pattern;
    return 0;
}

int pd_form_header(char **text, pd_arena *arena, pd_error *err)
{
    static const char *const reserved[] = {"connection", "content-length",    "expect", "host",
                                           "keep-alive", "proxy-connection",  "te",     "trailer",
                                           "upgrade",    "transfer-encoding", NULL};
    char *name = pd_text_lower(pd_trimmed(*text, arena));
    size_t length = strspn(name, PD_LOWER_CASE_AND_DIGITS "!#$%&'*+-.^_`|~");
    /* What follows the name may be a credential, and is not repeated. */
    if (length == 0 || name[length] || length > MAX_HEADER_NAME)
        return pd_policy_invalid(err,
                                 "give a header's name alone, as in X-Api-Key: up to %d "
                                 "characters, with no colon or space",
                                 MAX_HEADER_NAME);
    if (pd_text_listed(name, reserved))
        return pd_policy_invalid(err, "the gateway itself sets the header '%s'", name);
    /* It would be set after the request has been judged, and so get round a ceiling. */
    if (pd_header_overrides_method(name))
        return pd_policy_invalid(
            err, "'%s' gives a request another method, so only the client may send it", name);
    if (pd_header_overrides_target(name))
        return pd_policy_invalid(
            err, "'%s' gives a request another host or path, so it is never sent", name);
    *text = name;
    return 0;
}

int pd_form_header_value(char **text, pd_arena *arena, pd_error *err)
{
    char *value = pd_trimmed(*text, arena);
    if (strlen(value) > MAX_HEADER_VALUE || has_control(value))
        return pd_policy_invalid(err, "a header's value is one line of at most %d bytes",
                                 MAX_HEADER_VALUE);
    /* A reference that is nearly right would otherwise be sent as it stands. */
    for (const char *at = value; (at = strchr(at, '$')); at++) {
        const char *word = at + 1 + strspn(at + 1, "{ ");
        char name[PD_MAX_SECRET_NAME + 1];
        if (at[1] == '{' && strncasecmp(word, "secret", strlen("secret")) == 0 &&
            !pd_secret_reference_read(at, name))
            return pd_policy_invalid(err, "refer to a secret as " PD_SECRET_REFERENCE_OPEN
                                          "NAME" PD_SECRET_REFERENCE_CLOSE);
        if (at[1] == '{' && strncasecmp(word, "token", strlen("token")) == 0 &&
            !pd_reference_read(at, name))
            return pd_policy_invalid(err, "refer to an identity token as " PD_TOKEN_REFERENCE_OPEN
                                          "NAME" PD_SECRET_REFERENCE_CLOSE);
    }
    *text = value;
    return 0;
}

int pd_form_rule_name(char **text, pd_arena *arena, pd_error *err)
{
    char *name = pd_trimmed(*text ? *text : "", arena);
    if (strlen(name) > MAX_NAME || has_control(name))
        return pd_policy_invalid(err, "a rule's name is one line of at most %d bytes", MAX_NAME);
    *text = name;
    return 0;
}

int pd_form_set_name(char **text, pd_arena *arena, pd_error *err)
{
    char *name = pd_text_lower(pd_trimmed(*text ? *text : "", arena));
    if (!pd_text_is_name(name, MAX_NAME))
        return pd_policy_invalid(
            err, "'%.100s' is not the name of a rule set: up to %d letters, digits and hyphens",
            name, MAX_NAME);
    *text = name;
    return 0;
}

int pd_form_secret_name(char **text, pd_arena *arena, pd_error *err)
{
    char *name = pd_trimmed(*text, arena);
    pd_error cause;
    if (pd_secret_name_check(name, &cause) < 0)
        return pd_policy_invalid(err, "%s", cause.message);
    *text = name;
    return 0;
}

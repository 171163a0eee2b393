#include "common/policy/match.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "common/base/text.h"
#include "common/policy/forms.h"

enum { MAX_LABEL = 63, ADDRESS_BITS = 32 };

static const pd_cidr stand_ins = {0xf0000000, 0xf8000000};

/* Resolvers take such a name for an address: "127.1", "0x7f000001", "2130706433". */
static bool ends_in_number(const char *host)
{
    const char *dot = strrchr(host, '.');
    const char *label = dot ? dot + 1 : host;
    const char *hex = pd_text_after(label, "0x");
    return hex ? !hex[strspn(hex, "0123456789abcdef")] : !label[strspn(label, "0123456789")];
}

bool pd_host_from_wire(const void *text, size_t length, char host[PD_HOST_SIZE])
{
    const char *bytes = text;
    host[0] = '\0';
    if (length > 0 && bytes[length - 1] == '.')
        length--;
    if (length >= PD_HOST_SIZE)
        return false;

    char name[PD_HOST_SIZE] = "";
    size_t label = 0;
    for (size_t i = 0; i < length; i++) {
        char c = bytes[i] >= 'A' && bytes[i] <= 'Z' ? (char)(bytes[i] - 'A' + 'a') : bytes[i];
        bool plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_';
        if (c == '.' ? label == 0 : !plain || label == MAX_LABEL)
            return false;
        label = c == '.' ? 0 : label + 1;
        name[i] = c;
    }
    return label > 0 && !ends_in_number(name) && pd_text_copy(host, PD_HOST_SIZE, name);
}

bool pd_host_matches(const char *pattern, const char *host)
{
    if (pattern[0] != '*')
        return strcmp(pattern, host) == 0;
    size_t suffix = strlen(pattern + 1);
    size_t length = strlen(host);
    return length > suffix && strcmp(host + length - suffix, pattern + 1) == 0;
}

/* Gateways to CGI make no difference between a hyphen and an underscore. */
static int as_variable(char letter)
{
    return letter && !isalnum((unsigned char)letter) ? '_' : letter;
}

bool pd_header_reads_as(const char *name, const char *other)
{
    while (*name && as_variable(*name) == as_variable(*other))
        name++, other++;
    return !*name && !*other;
}

static bool reads_as_any(const char *name, const char *const *others)
{
    while (*others && !pd_header_reads_as(name, *others))
        others++;
    return *others != NULL;
}

bool pd_header_overrides_method(const char *name)
{
    static const char *const names[] = {"x-http-method-override", "x-http-method",
                                        "x-method-override", NULL};
    return *name == 'x' && reads_as_any(name, names);
}

bool pd_header_overrides_target(const char *name)
{
    static const char *const names[] = {/* The host */
                                        "forwarded", "x-forwarded-host", "x-forwarded-server",
                                        "x-host", "x-http-host-override", "x-original-host",
                                        /* The path */
                                        "x-forwarded-prefix", "x-forwarded-uri", "x-original-uri",
                                        "x-original-url", "x-rewrite-url", NULL};
    return (*name == 'x' || *name == 'f') && reads_as_any(name, names);
}

/* FNV-1a, folded. Guests keep these addresses in snapshots, so it must never change. */
uint32_t pd_stand_in_address(const char *host)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *host; host++)
        hash = (hash ^ (uint8_t)*host) * UINT64_C(0x100000001b3);
    return stand_ins.address | ((uint32_t)(hash ^ hash >> 32) & ~stand_ins.mask);
}

bool pd_is_stand_in(uint32_t address)
{
    return pd_cidr_holds(stand_ins, address);
}

char *pd_address_text(uint32_t address, pd_arena *arena)
{
    char text[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &(struct in_addr){htonl(address)}, text, sizeof text);
    return pd_arena_strdup(arena, text);
}

int pd_cidr_parse(const char *text, pd_cidr *cidr, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *slash = strchrnul(text, '/');
    const char *address = pd_arena_copy(&arena, text, (size_t)(slash - text));
    if (pd_looks_like_ipv6(text))
        return pd_policy_invalid(err, "'%.100s' is IPv6, which sandboxes do not have; leave it out",
                                 text);
    struct in_addr parsed;
    uint64_t bits = ADDRESS_BITS;
    if (inet_pton(AF_INET, address, &parsed) != 1 ||
        (*slash && pd_parse_unsigned(slash + 1, ADDRESS_BITS, &bits, NULL) < 0))
        return pd_policy_invalid(
            err, "'%.100s' is not an address such as 192.0.2.7, or a range such as 192.0.2.0/24",
            text);

    cidr->address = ntohl(parsed.s_addr);
    cidr->mask = bits ? UINT32_MAX << (ADDRESS_BITS - bits) : 0;
    if (cidr->address & ~cidr->mask)
        return pd_policy_invalid(
            err, "'%.100s' has bits set beyond its prefix; write %s/%u for the range, or %s alone",
            text, pd_address_text(cidr->address & cidr->mask, &arena), (unsigned)bits, address);
    return 0;
}

#include "services/egress-gateway/base/name_servers.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/http/url.h"

static bool parse_address(const char *text, struct ares_addr_port_node *node)
{
    node->family = strchr(text, ':') ? AF_INET6 : AF_INET;
    return inet_pton(node->family, text, &node->addr) == 1;
}

static bool add(name_servers *parsed, const char *text, pd_arena *arena)
{
    struct ares_addr_port_node node = {0};
    char *host;
    int port = -1;
    if (!parse_address(text, &node) &&
        (pd_url_parse_authority(text, arena, &host, &port, NULL) < 0 ||
         !parse_address(host, &node) || port == 0))
        return false;
    node.udp_port = node.tcp_port = port < 0 ? 53 : port;
    if (parsed->count > 0)
        parsed->nodes[parsed->count - 1].next = &parsed->nodes[parsed->count];
    parsed->nodes[parsed->count++] = node;
    return true;
}

static void read_resolv_conf(const char *text, name_servers *parsed, pd_arena *arena)
{
    char *lines = pd_arena_strdup(arena, pd_text_unmarked(text));
    for (char *line; parsed->count < MAX_NAME_SERVERS && (line = strsep(&lines, "\r\n"));) {
        line[strcspn(line, "#;")] = '\0';
        char *rest;
        const char *keyword = strtok_r(line, " \t", &rest);
        const char *value = keyword ? strtok_r(NULL, " \t", &rest) : NULL;
        if (value && strcasecmp(keyword, "nameserver") == 0)
            add(parsed, value, arena);
    }
}

int name_servers_parse(char *const *servers, size_t count, const char *resolv_conf,
                       name_servers *parsed, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    *parsed = (name_servers){0};
    if (count > MAX_NAME_SERVERS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "at most %d DNS servers can be used",
                       MAX_NAME_SERVERS);
    for (size_t i = 0; i < count; i++)
        if (!add(parsed, servers[i], &arena))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "'%s' is not the address of a DNS server; write it as 192.0.2.53 or "
                           "192.0.2.53:5353",
                           servers[i]);
    if (count == 0 && resolv_conf)
        read_resolv_conf(resolv_conf, parsed, &arena);
    return 0;
}

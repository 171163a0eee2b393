#include "common/port/settings.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

#define PORT_PLACEHOLDER "${PORT}"
#define HOST_CHARACTERS PD_LETTERS_AND_DIGITS "-._:[]"

int pd_port_check(uint64_t port, pd_error *err)
{
    if (port == 0 || port > UINT16_MAX)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%" PRIu64 " is no port; ports are 1 to %d", port,
                       UINT16_MAX);
    return 0;
}

static int check_list(const char *field, const uint32_t *ports, size_t count, pd_error *err)
{
    if (count > PD_MAX_LISTED_PORTS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s lists %zu ports, and the limit is %d", field,
                       count, PD_MAX_LISTED_PORTS);
    for (size_t i = 0; i < count; i++)
        if (pd_port_check(ports[i], err) < 0)
            return pd_wrap(err, "%s", field);
    return 0;
}

static int check_host_header(const Paddock__V1__PortSettings *settings, pd_error *err)
{
    if (pd_text_empty(settings->host_header))
        return 0;
    if (strlen(settings->host_header) > PD_MAX_HOST_HEADER)
        return pd_fail(err, PD_INVALID_ARGUMENT, "host_header is longer than %d bytes",
                       PD_MAX_HOST_HEADER);
    pd_autoarena pd_arena arena = {0};
    const char *host = pd_port_host_header(settings, 1, &arena);
    if (host[strspn(host, HOST_CHARACTERS)])
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "host_header must be a name and perhaps a port, as in "
                       "'localhost:" PORT_PLACEHOLDER "'");
    return 0;
}

int pd_port_settings_check(const Paddock__V1__PortSettings *settings, pd_error *err)
{
    if (!settings)
        return 0;
    if (check_list("public_ports", settings->public_ports, settings->n_public_ports, err) < 0 ||
        check_list("tls_ports", settings->tls_ports, settings->n_tls_ports, err) < 0)
        return -1;
    return check_host_header(settings, err);
}

static bool is_listed(uint32_t port, const uint32_t *ports, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ports[i] == port)
            return true;
    return false;
}

bool pd_port_is_public(const Paddock__V1__PortSettings *settings, uint32_t port)
{
    return settings && ((settings->all_public && port != PD_INTERPRETER_PORT) ||
                        is_listed(port, settings->public_ports, settings->n_public_ports));
}

bool pd_port_speaks_tls(const Paddock__V1__PortSettings *settings, uint32_t port)
{
    return settings && is_listed(port, settings->tls_ports, settings->n_tls_ports);
}

const char *pd_port_host_header(const Paddock__V1__PortSettings *settings, uint32_t port,
                                pd_arena *arena)
{
    if (!settings || pd_text_empty(settings->host_header))
        return NULL;
    pd_autobuffer pd_buffer host = {0};
    const char *rest = settings->host_header;
    for (const char *at; (at = strstr(rest, PORT_PLACEHOLDER));) {
        pd_buffer_printf(&host, "%.*s%" PRIu32, (int)(at - rest), rest, port);
        rest = at + strlen(PORT_PLACEHOLDER);
    }
    return pd_arena_format(arena, "%s%s", pd_buffer_text(&host), rest);
}

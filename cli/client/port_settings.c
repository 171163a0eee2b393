#include "cli/client/port_settings.h"

#include "common/base/text.h"
#include "common/port/settings.h"

const cli_option ports_options[] = {
    {"--public-port", "PORT", CLI_LIST, offsetof(ports_spec, public_ports),
     "Open this port's URL without a token; may be repeated"},
    {"--all-ports-public", NULL, CLI_FLAG, offsetof(ports_spec, all_public),
     "Open every port's URL without a token, but the code interpreter's"},
    {"--tls-port", "PORT", CLI_LIST, offsetof(ports_spec, tls_ports),
     "The server on this port speaks TLS; may be repeated"},
    {"--host-header", "HOST", CLI_TEXT, offsetof(ports_spec, host_header),
     "What its servers get as Host, as in 'localhost:${PORT}'"},
    {0},
};

static int add_ports(cli_list given, uint32_t **ports, size_t *count, pd_arena *arena,
                     pd_error *err)
{
    uint32_t *all = pd_arena_array(arena, *count + given.count, sizeof *all);
    for (size_t i = 0; i < *count; i++)
        all[i] = (*ports)[i];
    *ports = all;
    for (size_t i = 0; i < given.count; i++) {
        uint64_t port;
        if (pd_parse_unsigned(given.items[i], UINT16_MAX, &port, NULL) < 0 || port == 0)
            return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is no port; give a number from 1 to %d",
                           given.items[i], UINT16_MAX);
        size_t at = 0;
        while (at < *count && all[at] != port)
            at++;
        if (at == *count)
            all[(*count)++] = (uint32_t)port;
    }
    return 0;
}

int describe_ports(const ports_spec *spec, Paddock__V1__PortSettings *settings, pd_arena *arena,
                   pd_error *err)
{
    settings->all_public |= spec->all_public;
    if (spec->host_header)
        settings->host_header = (char *)spec->host_header;
    if (add_ports(spec->public_ports, &settings->public_ports, &settings->n_public_ports, arena,
                  err) < 0)
        return -1;
    return add_ports(spec->tls_ports, &settings->tls_ports, &settings->n_tls_ports, arena, err);
}

static const char *format_ports(const uint32_t *ports, size_t count, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        pd_buffer_printf(&text, "%s%u", i ? ", " : "", ports[i]);
    return count ? pd_arena_strdup(arena, pd_buffer_text(&text)) : "none";
}

static const char *all_ports(const Paddock__V1__PortSettings *settings)
{
    return pd_port_is_public(settings, PD_INTERPRETER_PORT) ? "all"
                                                            : "all but the code interpreter's";
}

void show_ports(cli_table *table, const Paddock__V1__PortSettings *settings, pd_arena *arena)
{
    CLI_ROW(table, "public ports",
            settings->all_public
                ? all_ports(settings)
                : format_ports(settings->public_ports, settings->n_public_ports, arena));
    if (settings->n_tls_ports)
        CLI_ROW(table, "TLS ports",
                format_ports(settings->tls_ports, settings->n_tls_ports, arena));
    if (*settings->host_header)
        CLI_ROW(table, "Host header", settings->host_header);
}

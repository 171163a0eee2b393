/* The settings of a sandbox's port URLs, as options and as `show` has them. */
#pragma once

#include "cli/frame/command.h"
#include "cli/frame/output.h"
#include "paddock/v1/ports.pb-c.h"

typedef struct ports_spec {
    cli_list public_ports;
    bool all_public;
    cli_list tls_ports;
    const char *host_header;
} ports_spec;

extern const cli_option ports_options[];

/* Lays the options that were given over `settings`. Ports are added to those that it has. */
int describe_ports(const ports_spec *spec, Paddock__V1__PortSettings *settings, pd_arena *arena,
                   pd_error *err);

/* Adds rows to a table of two columns. */
void show_ports(cli_table *table, const Paddock__V1__PortSettings *settings, pd_arena *arena);

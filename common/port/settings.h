/* What a sandbox's PortSettings allow. NULL stands for the default ones. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/ports.pb-c.h"

#define PD_MAX_LISTED_PORTS 64
#define PD_MAX_HOST_HEADER 255

/* The code interpreter runs whatever it is sent, so its port is public only if it is listed. */
#define PD_INTERPRETER_PORT 49999

/* Fails with PD_INVALID_ARGUMENT. */
int pd_port_check(uint64_t port, pd_error *err);
int pd_port_settings_check(const Paddock__V1__PortSettings *settings, pd_error *err);

bool pd_port_is_public(const Paddock__V1__PortSettings *settings, uint32_t port);
bool pd_port_speaks_tls(const Paddock__V1__PortSettings *settings, uint32_t port);

/* The Host header that the server on `port` is to get, or NULL for the client's own. */
const char *pd_port_host_header(const Paddock__V1__PortSettings *settings, uint32_t port,
                                pd_arena *arena);

/* The DNS servers that an operator names, or that the host's resolv.conf does. */
#pragma once

#include <sys/select.h>

#include <ares.h>

#include "common/base/arena.h"

#define MAX_NAME_SERVERS 8

/* Zeroed, it is empty. `nodes` are linked as c-ares wants them, so do not copy it. */
typedef struct name_servers {
    struct ares_addr_port_node nodes[MAX_NAME_SERVERS];
    size_t count;
} name_servers;

/* From `servers`, or if there are none, from the lines of `resolv_conf` that it can use. */
int name_servers_parse(char *const *servers, size_t count, const char *resolv_conf,
                       name_servers *parsed, pd_error *err);

#pragma once

#include "cli/client/client.h"
#include "paddock/v1/hosts.methods.h"

typedef struct host_list {
    Paddock__V1__Host **items;
    size_t count;
} host_list;

int list_hosts(client *api, pd_arena *arena, host_list *hosts, pd_error *err);

int clear_host_cache(client *api, const char *id, pd_error *err);

/* NULL if there is none. */
Paddock__V1__Host *find_host(const host_list *hosts, const char *id);

void print_hosts(const host_list *hosts);

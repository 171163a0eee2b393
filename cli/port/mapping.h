/* Ports as they are written on the command line. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

typedef struct port_mapping {
    uint32_t local; /* 0 for any that is free */
    uint32_t remote;
} port_mapping;

int parse_port(const char *text, uint32_t *port, pd_error *err);

/* "PORT" or "LOCAL:PORT". */
int parse_mapping(const char *text, port_mapping *mapping, pd_error *err);

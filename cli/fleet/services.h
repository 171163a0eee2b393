/* Paddock's own services, as members of the local fleet. */
#pragma once

#include "cli/fleet/member.h"

#define SERVICE_CONFIG_FILE "config.yaml"

/* The path of `paddock-<name>` beside the CLI, or NULL if it is not there. */
const char *service_program(const fleet *f, const char *name, pd_error *err);

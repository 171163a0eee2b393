/* How to pull an image, as options. */
#pragma once

#include "cli/frame/command.h"
#include "paddock/v1/sandboxes.pb-c.h"

#define REGISTRY_PASSWORD_VARIABLE "PADDOCK_REGISTRY_PASSWORD"

typedef struct pull_spec {
    const char *user;
    cli_number policy;
} pull_spec;

extern const cli_option pull_options[];

/* Sets `out` to NULL if no user is named. The password comes from the environment. */
int describe_login(const pull_spec *spec, pd_arena *arena, Paddock__V1__RegistryCredentials **out,
                   pd_error *err);

Paddock__V1__ImageSource *describe_image(const char *reference, const pull_spec *spec,
                                         pd_arena *arena, pd_error *err);

/* What a secret's binding, in its normal form, lets through. */
#pragma once

#include <stdbool.h>

#include "paddock/v1/secrets.pb-c.h"

bool pd_binding_names_host(const Paddock__V1__SecretBinding *binding, const char *host);
bool pd_binding_takes_method(const Paddock__V1__SecretBinding *binding, const char *method);
/* `path` is as sent. One that servers could read in two ways is not taken. */
bool pd_binding_takes_path(const Paddock__V1__SecretBinding *binding, const char *path);
/* `name` is in lower case. A binding that lists no headers takes the usual ones for credentials. */
bool pd_binding_takes_header(const Paddock__V1__SecretBinding *binding, const char *name);
bool pd_binding_takes_parameter(const Paddock__V1__SecretBinding *binding, const char *name);

/* Whether `after` reaches a host that `before` does not. */
bool pd_binding_adds_hosts(const Paddock__V1__SecretBinding *before,
                           const Paddock__V1__SecretBinding *after);

/* The first field by which `after` may let through more than `before`, or NULL. */
const char *pd_binding_widening(const Paddock__V1__SecretBinding *before,
                                const Paddock__V1__SecretBinding *after);

/* The name under which the local fleet serves sandboxes' ports, and its certificate. */
#pragma once

#include "cli/fleet/member.h"

/* Browsers, curl and systemd-resolved take every name below localhost for this machine. */
#define LOCAL_DOMAIN "paddock.localhost"

/* With the gateway's port. */
const char *public_domain(const fleet *f);

/* The authority that clients must trust. Anyone may read the file. */
const char *public_ca_path(const fleet *f);

/* Gives the gateway a certificate unless it has a good one, and appends its settings. */
int public_tls_prepare(const member *gateway, pd_buffer *config, pd_error *err);

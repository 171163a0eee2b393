#pragma once

#include "services/host-worker/helper/settings.h"

/* Ends the host's helper, VMMs and pager, and removes its mounts and cgroups, whatever state they
 * are in. The snapshots stay. */
int teardown(const helper_settings *settings, pd_error *err);

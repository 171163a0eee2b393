/* The read-only root that every VMM of a host starts from. It is mounted in a namespace of its own,
 * and never in the host's. It keeps the files that it was made with, and so those that the
 * fingerprint covers, even if an upgrade replaces them. */
#pragma once

#include "common/confine/root.h"
#include "services/host-worker/helper/launcher.h"
#include "services/host-worker/launch/layout.h"

/* The root holds the guests' images, in VMM_ROOT_IMAGES, the `files` of one version of the VMM, and
 * what its launcher adds. See pd_root_make. */
int vmm_root_make(const launch_host *host, const launcher *how, const pd_root_files *files,
                  int *namespace_fd, pd_error *err);

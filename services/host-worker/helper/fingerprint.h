#pragma once

#include "services/host-worker/helper/launcher.h"
#include "services/host-worker/launch/protocol.h"

/* A hash of all that a snapshot depends on: the VMM, the virtual machine, the CPU, the images. */
int fingerprint_host(const launch_host *host, char out[FINGERPRINT_SIZE], pd_error *err);

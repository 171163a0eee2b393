/* The agent as a front for runc, which makes each container trust the interception CA. */
#pragma once

#include "common/base/buffer.h"
#include "services/guest-agent/boot/mounts.h"

#define RUNC_FRONT RUN_DIR "/runc"
/* A container's /dev is in memory, so nothing of this gets into an image that is built. */
#define CONTAINER_TRUST_DIR "/dev/paddock"

/* Appends `json` with the CA's files and variables added. It is a container's configuration, or
 * only that of a process to run in one. Variables that it sets stay as they are. */
int container_add_trust(const char *json, bool only_process, pd_buffer *out, pd_error *err);

/* The program RUNC_FRONT. It returns only if it fails, with its exit code. */
int runc_front_main(char **argv);

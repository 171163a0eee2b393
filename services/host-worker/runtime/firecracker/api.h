/* Firecracker's API: HTTP/1.1 with JSON bodies, on a Unix socket. */
#pragma once

#include <jansson.h>

#include "services/host-worker/runtime/link.h"

/* The most that one answer may take, headers included. Firecracker's take a few hundred bytes. */
#define FIRECRACKER_MAX_ANSWER (16 * PD_KIB)

typedef struct firecracker_api {
    const vmm_link *link;
    int fd;
} firecracker_api;

/* Waits for a Firecracker that is still starting. */
int firecracker_api_open(firecracker_api *api, const vmm_link *link, pd_error *err);
void firecracker_api_done(firecracker_api *api);

/* Sends a request and waits for its answer. It takes over the reference to `body`. A refusal is
 * PD_INTERNAL, with Firecracker's own words. */
int firecracker_api_call(const firecracker_api *api, const char *method, const char *path,
                         json_t *body, pd_error *err);

/* `*document` becomes a new reference to whatever JSON Firecracker answers with. */
int firecracker_api_get(const firecracker_api *api, const char *path, json_t **document,
                        pd_error *err);

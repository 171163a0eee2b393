/* What client.c and remote.c share. */
#pragma once

#include "services/host-worker/pager/client/protocol.h"

/* Sends the request until it is answered. `fd` goes with it unless it is -1. */
int pager_call(const pager_client *client, pager_request request, int fd, pager_reply *reply,
               pd_error *err);

int pager_put_id(char out[PAGER_ID_SIZE], const char *id, pd_error *err);

/* For a request on `id`, and on `source` unless that is NULL, whose reply only says how it went. */
int pager_call_on(const pager_client *client, pager_request request, const char *id,
                  const char *source, int fd, pd_error *err);

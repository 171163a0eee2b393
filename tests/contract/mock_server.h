/* An HTTPS server on a thread, which outside.h describes. */
#pragma once

#include "common/pki/pki.h"

typedef struct mock_server mock_server;

/* Listens on port 443 of every address of the caller's network namespace. */
mock_server *mock_server_start(const pd_credential *identity, const char *secret);
void mock_server_stop(mock_server *server);

unsigned mock_server_request_count(const mock_server *server);

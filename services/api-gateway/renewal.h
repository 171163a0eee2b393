/* Has the public port take up a renewed certificate without a restart. */
#pragma once

#include "common/http/server.h"

typedef struct renewal renewal;

/* Watches the server's two files, whose names must last. NULL if it has none. */
renewal *renewal_start(pd_loop *loop, pd_http_server *server, const char *cert_file,
                       const char *key_file);
void renewal_stop(renewal *watch);
PD_DEFINE_CLEANUP(renewal, renewal_stop)

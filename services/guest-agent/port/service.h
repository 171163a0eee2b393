/* PortService. GetPortUrl never gets here: the gateway answers it. */
#pragma once

#include "services/guest-agent/call/call.h"

/* Of the channel's 1,024 calls, the rest is left for commands and files. */
#define MAX_PORT_CONNECTIONS 768

void serve_connect_port(struct call *call);
void serve_get_ssh_server(struct call *call);

/* The converter's side of one job. */
#pragma once

#include "services/template-builder/disk/converter/protocol.h"

/* Answers requests until one fails or the socket closes. */
void job_serve(int socket);

/* Returns false if the builder has gone. */
bool job_reply(int socket, const converter_reply *reply);

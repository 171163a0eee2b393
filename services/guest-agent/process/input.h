/* A process's stdin or terminal, and the calls that write to it. One message's bytes are never
 * mixed with another's. */
#pragma once

#include "services/guest-agent/process/process.h"

/* Takes `fd`, which is -1 for a process without input. */
int input_open(struct process *process, int fd, pd_error *err);
/* Fails the calls that still have something to write. */
void input_close(struct process *process);

/* Takes a WriteInput or StreamInput call, whose first message holds `data` and `close`. */
void input_write(struct process *process, struct call *call, ProtobufCBinaryData data, bool close);

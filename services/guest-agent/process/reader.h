/* The calls that are attached to a process. Each goes through its output at its own pace. */
#pragma once

#include "services/guest-agent/process/process.h"

/* Takes the call, and sends `started`. Unless it is to `detach`, output from `offset` follows. */
void reader_attach(struct process *process, struct call *call, uint64_t offset, bool detach);

/* Sends each reader what it has room for, and ends those that have had all. Returns whether more
 * output is wanted, which it is unless there are readers and every one of them is behind. */
bool readers_feed(struct process *process);

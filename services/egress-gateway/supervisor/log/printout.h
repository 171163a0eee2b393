/* What a proxy prints, passed on to the service's log. A proxy gets no hold on the log's file, and
 * can neither forge a line nor fill the disk. */
#pragma once

#include "common/loop/loop.h"

typedef struct printout printout;

/* Takes `fd`, even if it fails. `tenant_id` must outlast it. */
printout *printout_new(pd_loop *loop, int fd, const char *tenant_id, pd_error *err);
/* Logs what is still waiting. Accepts NULL. */
void printout_free(printout *self);

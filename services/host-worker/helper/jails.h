/* All of a host's jails, and the answers to the worker's requests. */
#pragma once

#include "common/loop/loop.h"
#include "services/host-worker/helper/host.h"

typedef struct jails jails;

/* Takes up those that earlier helpers left. With `doomed`, their VMMs are killed. */
jails *jails_new(pd_loop *loop, const host *owner, bool doomed);
/* The VMMs run on. */
void jails_free(jails *all);
PD_DEFINE_CLEANUP(jails, jails_free)

/* `request` has been checked. `*fd` is set to a descriptor that goes with the reply, if there is
 * one; the caller closes it. Nothing here waits for a VMM or for the pager. */
int jails_answer(jails *all, const helper_request *request, helper_reply *reply, int *fd,
                 pd_error *err);

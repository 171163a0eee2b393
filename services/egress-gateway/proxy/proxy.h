/* One tenant's proxy, which does what the gateway says on their link: see proxy.proto. */
#pragma once

#include "common/loop/loop.h"

typedef struct proxy proxy;

/* Takes `link_fd`. It opens files, but reads nothing from the link before the loop runs. */
proxy *proxy_new(pd_loop *loop, int link_fd, pd_error *err);
void proxy_free(proxy *tenant);
PD_DEFINE_CLEANUP(proxy, proxy_free)

/* Runs the loop until the link closes. */
void proxy_run(proxy *tenant);

/* The control requests whose bulk travels in a memfd, as protocol.h lays it out. */
#pragma once

#include "services/host-worker/pager/client/protocol.h"
#include "services/host-worker/pager/store/store.h"

/* PAGER_SUPPLY and PAGER_WRITE. */
int transfer_in(store *files, const pager_request *request, int parcel, pd_error *err);
/* PAGER_CHANGES and PAGER_MISSING. */
int transfer_out(store *files, const pager_request *request, int parcel, pd_error *err);

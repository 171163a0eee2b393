/* The archives that a build's COPY steps read, at /templates/<name>/files/<hash>. Each is the
 * tenant's upload with that hash as its key. */
#pragma once

#include "services/api-gateway/e2b/call.h"

/* Says whether the archive is there, and gives a URL for it with an upload token in its query. */
int e2b_offer_upload(struct e2b_call *call, pd_error *err);

/* Streams the body of a PUT to that URL into the upload. The token is its only credential. */
int e2b_take_upload(struct e2b_call *call, pd_error *err);

/* Bringing the catalogue up to date with what a server lists. */
#pragma once

#include "services/tool-gateway/links/errand.h"

/* For a change: stores the listing, unless the server's settings are no longer the errand's. `held`
 * is as for tools_store. */
int refresh_store(const struct tables *tables, const struct server *server, struct listing *listing,
                  bool accept, const char **held, pd_error *err);

/* After that change: has the audit log say which tools it held, if any. */
void refresh_report(const struct errand *errand, const char *held);

/* For an errand that has begun: lists and stores if that is due. */
int refresh_if_due(struct errand *errand, pd_error *err);

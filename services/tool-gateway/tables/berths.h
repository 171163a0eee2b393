/* Which sandbox runs a stdio server for each of those who share one. */
#pragma once

#include "services/tool-gateway/tables/tables.h"

struct berth {
    const char *version; /* the server's */
    const char *sharer;
    const char *ticket;
    const char *sandbox_id; /* empty until one has been made and set up */
};

/* Fills the last two members, with a new ticket if there is none. */
int berths_claim(const struct tables *tables, struct berth *berth, pd_error *err);

/* These two change nothing if the berth has since got another ticket. The first also notes that it
 * is in use. */
int berths_save(const struct tables *tables, const struct berth *berth, pd_error *err);
int berths_vacate(const struct tables *tables, const struct berth *berth, pd_error *err);

/* Vacates all of a version's, and lists their sandboxes; NULL ends the list. */
int berths_vacate_all(const struct tables *tables, const char *version, char ***sandbox_ids,
                      pd_error *err);

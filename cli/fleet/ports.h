/* The local fleet's listeners. */
#pragma once

#include "cli/fleet/fleet.h"

/* Whether nothing listens there. Asking neither reaches a listener nor hinders one that starts. */
bool port_is_free(int port);
/* How many IPv4 sockets listen there. */
int port_listeners(int port);

/* Gives a free port to each listener that has none. With `may_move`, an internal listener whose
 * port has since been taken gets another. */
int pick_ports(fleet_settings *settings, bool may_move, pd_error *err);

/* Fails unless `text` is an IPv4 address of this machine. */
int check_own_address(const char *text, pd_error *err);

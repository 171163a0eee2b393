/* A server's settings, as an admin gives them. It is pure. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/tools.pb-c.h"

/* Checks them, and returns a copy in normal form, with the defaults filled in; or NULL. */
Paddock__V1__ToolServer *settings_normalize(const Paddock__V1__ToolServer *given, pd_arena *arena,
                                            pd_error *err);

/* The secrets that a server with normal settings acts with: those in a remote one's headers, or
 * those of a command's sandbox. NULL ends the list. */
const char **settings_secret_names(const Paddock__V1__ToolServer *server, pd_arena *arena);

/* What a machine that joins works out about itself. The text lives in the arena. */
#pragma once

#include "common/base/arena.h"

/* A host's id from the machine's name, with a random end, since no id can be used twice. */
char *newcomer_name(const char *machine_name, pd_arena *arena);

/* This machine's IPv4 address on the way to the first of `peers`, which are HOST:PORT with commas
 * between; or NULL. It sends them nothing. */
char *newcomer_address(const char *peers, pd_arena *arena, pd_error *err);

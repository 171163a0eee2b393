/* The work of `paddock up`, which `paddock host join` ends with too. */
#pragma once

#include "cli/fleet/options.h"

/* Whether it has not been stopped since `up`. Even with every member dead, VMs may be running. */
bool fleet_was_started(const fleet *f);

/* Whether this machine could start the fleet. It changes nothing. */
int check_requirements(const fleet *f, pd_error *err);

/* Starts what is not running. `planned` is then the fleet with the options laid over it. */
int fleet_up(fleet *remembered, const fleet_options *options, fleet *planned, pd_error *err);

/* Fails if a member has ended, or if the user has interrupted the command. */
int check_still_running(const fleet *f, pd_error *err);

/* One private NATS server for a test program. Its users are "service", who may do anything, and
 * "host", who may publish only on `own.>`. */
#pragma once

#include "common/bus/bus.h"
#include "tests/unit/daemon.h"

/* For cmocka_run_group_tests. */
int nats_setup(void **state);
int nats_teardown(void **state);

/* `name` is what its certificate says. */
void nats_start(const char *name);
void nats_stop(void);
int nats_count_logged(const char *text);

pd_bus *nats_client(const char *user);

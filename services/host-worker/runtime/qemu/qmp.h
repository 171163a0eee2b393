/* One connection to QEMU's monitor. */
#pragma once

#include "services/host-worker/runtime/link.h"

/* The longest message that is taken from QEMU. Real ones are under 1 KiB. */
#define QMP_MAX_MESSAGE (16 * PD_KIB)

typedef struct qmp qmp;

/* Takes the connected `fd`, and gets past the greeting. `link` must outlast the result. */
qmp *qmp_open(const vmm_link *link, int fd, pd_error *err);
void qmp_close(qmp *monitor);
PD_DEFINE_CLEANUP(qmp, qmp_close)

/* Runs a command and waits for its success. `arguments` is a JSON object or NULL, and `passed_fd`
 * goes with the command unless it is -1. */
int qmp_execute(qmp *monitor, const char *command, const char *arguments, int passed_fd,
                pd_error *err);

/* Waits until QEMU has said, on this connection, that its vCPUs have started. */
int qmp_await_resume(qmp *monitor, pd_error *err);

/* The same for the end of a migration, which needs the capability "events". */
int qmp_await_migration(qmp *monitor, pd_error *err);

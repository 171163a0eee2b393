/* What a fleet needs of its machine. `doctor` shows every finding; `up` stops at a failure. */
#pragma once

#include "cli/fleet/fleet.h"

typedef enum verdict {
    VERDICT_OK,
    VERDICT_WARNING, /* a fleet runs, but could run better */
    VERDICT_FAILED,
} verdict;

typedef struct finding {
    const char *check;
    verdict verdict;
    const char *detail;
    const char *remedy; /* empty if there is nothing to do, or if `detail` says it */
} finding;

enum { MAX_FINDINGS = 24 };

typedef struct findings {
    finding items[MAX_FINDINGS];
    size_t count;
} findings;

/* Changes nothing. The text lives in the fleet's arena. */
void check_machine(const fleet *f, findings *out);

/* Whether `path` can be written into the services' settings as it is. */
bool path_is_plain(const char *path);

/* What lies beyond a VM's tap: the real egress proxy, with the suite as its gateway, and one HTTPS
 * server, in a network namespace with no route out. These fail the test if they cannot work. */
#pragma once

#include "common/policy/secret_name.h"
#include "services/host-worker/trust/kit.h"
#include "tests/contract/guest.h"

/* The policy allows these two, and the secret is bound to the second. */
#define OPEN_HOST "open.test"
#define KEYED_HOST "keyed.test"
/* And this one without inspection. Its certificate is from the public root of `kit`. */
#define PINNED_HOST "pinned.test"
#define SECRET_NAME "TOKEN"
#define SECRET_PLACEHOLDER PD_PLACEHOLDER_PREFIX "token" PD_PLACEHOLDER_SUFFIX
#define SECRET_VALUE "made-up-3f9c1e77b2"

typedef struct outside outside;

/* Gives `one` its way out. There is one at a time. The server answers with a line that says whether
 * it got the secret, and then the Authorization header that it got. */
outside *outside_start(guest *one);
/* For after each test, whether or not it had one. It destroys the guests too. */
int outside_stop(void **state);

/* For its interception CA. */
const trust_kit *outside_kit(const outside *world);
/* How many requests have reached the server. */
unsigned outside_request_count(const outside *world);

/* Waits until the proxy has reported `line`, as in "VERDICT_ALLOWED keyed.test 200 TOKEN". */
void outside_await_log(outside *world, const char *line);

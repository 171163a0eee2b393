#include "cli/template/prefetch.h"

#include <unistd.h>

#include "cli/template/follow.h"
#include "common/base/clock.h"
#include "common/base/reason.h"

enum { QUIET_MS = 2000 };

static int64_t quiet_until_ms;

static void print_if_slow(const Paddock__V1__BuildLogEntry *entry)
{
    if (pd_monotonic_ms() >= quiet_until_ms)
        print_build_progress(entry);
}

int prefetch_image(client *api, Paddock__V1__ImageSource *image, pd_arena *arena, pd_error *err)
{
    if (!isatty(STDERR_FILENO))
        return 0;
    quiet_until_ms = pd_monotonic_ms() + QUIET_MS;
    Paddock__V1__PullImageRequest request = PADDOCK__V1__PULL_IMAGE_REQUEST__INIT;
    request.image = image;
    Paddock__V1__PullImageResponse *response = NULL;
    /* An agent's key may not pull, and the create then does so without showing progress. */
    if (client_call(api, &pd_method_pull_image, &request.base, arena, &response, err) < 0)
        return pd_error_is(err, PD_REASON_OUT_OF_SCOPE) ? 0 : -1;
    if (!response->build)
        return pd_fail(err, PD_INTERNAL, "the API's answer describes no build");
    const Paddock__V1__Build *build =
        follow_build(api, response->build->id, print_if_slow, arena, err);
    if (!build || check_build(build, err) < 0)
        return -1;
    image->pull_policy = PADDOCK__V1__PULL_POLICY__PULL_POLICY_IF_MISSING;
    return 0;
}

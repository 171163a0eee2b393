#include "services/guest-agent/guest/defaults.h"

#include <stdlib.h>

#include "common/message/message.h"

struct defaults *defaults_new(const ActivateRequest *request, bool trusting)
{
    struct defaults *defaults = pd_new(struct defaults);
    defaults->given = pd_message_copy(&defaults->arena, &request->base);
    defaults->trusting = trusting;
    return defaults_ref(defaults);
}

struct defaults *defaults_ref(struct defaults *defaults)
{
    defaults->references++;
    return defaults;
}

void defaults_unref(struct defaults *defaults)
{
    if (!defaults || --defaults->references > 0)
        return;
    pd_arena_done(&defaults->arena);
    free(defaults);
}

const char *defaults_user(const struct defaults *defaults, const char *requested)
{
    if (requested[0])
        return requested;
    return defaults->given->user[0] ? defaults->given->user : "root";
}

#include "services/egress-gateway/supervisor/attachment.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/message/message.h"
#include "services/egress-gateway/supervisor/refresh.h"
#include "services/egress-gateway/supervisor/tenant.h"

enum { ENTRY_BURST_SECONDS = 5 };

int64_t lease_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

attachment *attachment_new(supervisor *self, const char *id, uint32_t generation, pd_fds sockets)
{
    int64_t rate = (int64_t)self->settings->entries_per_second;
    attachment *sandbox = pd_new(attachment);
    *sandbox = (attachment){pd_strdup(id), generation, sockets,
                            .entries = {1000000 / rate, ENTRY_BURST_SECONDS * rate}};
    pd_list_init(&sandbox->queued);
    pd_list_init(&sandbox->asked);
    pd_list_init(&sandbox->pending);
    pd_assert(!pd_map_put(&self->attachments, id, sandbox));
    return sandbox;
}

void attachment_end(supervisor *self, attachment *ended)
{
    pd_map_remove(&self->attachments, ended->id);
    pd_fds_close(&ended->sockets);
    pd_list_remove(&ended->queued);
    pd_list_remove(&ended->asked);
    ended->policy = NULL;
    ended->digest = (ProtobufCBinaryData){0};
    pd_arena_done(&ended->arena);
    if (ended->owner)
        tenant_release(ended->owner, ended);
    else
        attachment_free(ended);
    refreshes_review(self->refreshes);
}

void attachment_free(attachment *ended)
{
    pd_list_remove(&ended->pending);
    free(ended->grant);
    free(ended->id);
    free(ended);
}

void attachment_learn(attachment *sandbox,
                      const Paddock__Internal__V1__SyncEgressResponse__Sandbox *answer,
                      int64_t lease_end_ms)
{
    sandbox->lease_end_ms = lease_end_ms;
    if (answer->policy) {
        pd_arena_done(&sandbox->arena);
        sandbox->policy = pd_message_copy(&sandbox->arena, &answer->policy->base);
        sandbox->digest.len = answer->digest.len;
        sandbox->digest.data =
            (uint8_t *)pd_arena_copy(&sandbox->arena, answer->digest.data, answer->digest.len);
        sandbox->proxy_has_policy = false;
    }
    if (answer->grant[0]) {
        free(sandbox->grant);
        sandbox->grant = pd_strdup(answer->grant);
        sandbox->safe_has_grant = false;
        sandbox->renew_grant_unix_ms = pd_wall_ms() / 2 + answer->grant_expire_unix_ms / 2;
    }
}

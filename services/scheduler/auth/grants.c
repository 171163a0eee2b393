#include "services/scheduler/auth/grants.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/text.h"
#include "common/loop/pool.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/token/grant.h"

#define EGRESS_LIFETIME_MS 300000
/* Gateways go on with a route for up to half of this while the scheduler is away. */
#define ROUTE_LIFETIME_MS 7200000
#define PREPARED_SHELF_LIFE_MS 150000
/* Long, so that guests go on reading, and uploads go on, through an outage of the scheduler. */
#define SNAPSHOT_LIFETIME_MS 3600000
/* Short, since it is how long a host that is cut off may still write for a sandbox that has moved.
 */
#define VOLUME_LIFETIME_MS 60000
#define MAX_PREPARED 256

struct prepared {
    struct grants *grants;
    pd_arena arena;
    pd_grant grant;
    char *text;
};

struct grants {
    pd_token_key *key;
    pd_pool *signer;
    pd_monitor monitor;
    struct prepared *ring[MAX_PREPARED]; /* the newest replaces the oldest */
    size_t next;
};

static void prepared_free(struct prepared *prepared)
{
    if (!prepared)
        return;
    pd_arena_done(&prepared->arena);
    free(prepared);
}

struct grants *grants_new(pd_loop *loop, const char *key_file, pd_error *err)
{
    pd_token_key *key = pd_token_key_load_private(key_file, err);
    if (!key)
        return NULL;
    struct grants *grants = pd_new(struct grants);
    grants->key = key;
    grants->signer = pd_pool_new(loop, 1);
    pd_monitor_init(&grants->monitor);
    return grants;
}

void grants_free(struct grants *grants)
{
    if (!grants)
        return;
    pd_pool_free(grants->signer);
    for (size_t i = 0; i < MAX_PREPARED; i++)
        prepared_free(grants->ring[i]);
    pd_monitor_done(&grants->monitor);
    pd_token_key_free(grants->key);
    free(grants);
}

static pd_grant grant_for(const struct sandbox *sandbox, pd_arena *arena)
{
    return (pd_grant){.tenant_id = pd_arena_strdup(arena, sandbox->tenant_id),
                      .sandbox_id = pd_arena_strdup(arena, sandbox->id),
                      .generation = sandbox->generation,
                      .host_id = pd_arena_strdup(arena, sandbox->host_id),
                      .expire_ms = pd_wall_ms() / 1000 * 1000 + ROUTE_LIFETIME_MS};
}

static char *sign(const struct grants *grants, const pd_grant *grant, pd_arena *arena,
                  pd_error *err)
{
    pd_autofree char *text = pd_grant_sign(grants->key, grant, pd_wall_ms(), err);
    return text ? pd_arena_strdup(arena, text) : NULL;
}

static void sign_prepared(void *user)
{
    struct prepared *prepared = user;
    struct grants *grants = prepared->grants;
    prepared->text = sign(grants, &prepared->grant, &prepared->arena, NULL);
    PD_LOCK(&grants->monitor);
    struct prepared **slot = &grants->ring[grants->next++ % MAX_PREPARED];
    prepared_free(*slot);
    *slot = prepared;
}

void grants_prepare(struct grants *grants, const struct sandbox *sandbox)
{
    if (pd_pool_backlog(grants->signer) >= MAX_PREPARED)
        return;
    struct prepared *prepared = pd_new(struct prepared);
    prepared->grants = grants;
    prepared->grant = grant_for(sandbox, &prepared->arena);
    pd_pool_submit(grants->signer, sign_prepared, NULL, prepared);
}

static bool serves_for(const struct prepared *prepared, const pd_grant *wanted)
{
    return prepared && prepared->text && prepared->grant.generation == wanted->generation &&
           pd_text_equal(prepared->grant.sandbox_id, wanted->sandbox_id) &&
           wanted->expire_ms - prepared->grant.expire_ms < PREPARED_SHELF_LIFE_MS;
}

/* If it finds one, it also gives `grant` that one's expiry. */
static char *find_prepared(struct grants *grants, pd_grant *grant, pd_arena *arena)
{
    PD_LOCK(&grants->monitor);
    for (size_t i = 0; i < MAX_PREPARED; i++) {
        if (serves_for(grants->ring[i], grant)) {
            grant->expire_ms = grants->ring[i]->grant.expire_ms;
            return pd_arena_strdup(arena, grants->ring[i]->text);
        }
    }
    return NULL;
}

/* A grant in `arena` for the sandbox's present activation, and how long it lasts from now. */
static char *grants_issue(struct grants *grants, const struct sandbox *sandbox,
                          int64_t *lifetime_ms, pd_arena *arena, pd_error *err)
{
    pd_grant grant = grant_for(sandbox, arena);
    char *text = find_prepared(grants, &grant, arena);
    *lifetime_ms = grant.expire_ms - pd_wall_ms();
    return text ? text : sign(grants, &grant, arena, err);
}

Paddock__Internal__V1__Route *grants_route(struct grants *grants, const struct sandbox *sandbox,
                                           pd_arena *arena, pd_error *err)
{
    Paddock__Internal__V1__Route *route =
        pd_message_new(arena, &paddock__internal__v1__route__descriptor);
    int64_t lifetime_ms;
    route->grant = grants_issue(grants, sandbox, &lifetime_ms, arena, err);
    route->lifetime = pd_duration_new(arena, lifetime_ms);
    route->generation = sandbox->generation;
    route->host_id = (char *)sandbox->host_id;
    route->host_address = (char *)sandbox->host_address;
    return route->grant ? route : NULL;
}

char *grants_issue_volume(struct grants *grants, const struct sandbox *sandbox,
                          const char *volume_id, bool write, int64_t *lifetime_ms, pd_arena *arena,
                          pd_error *err)
{
    int64_t now_ms = pd_wall_ms();
    pd_volume_grant grant = {grant_for(sandbox, arena), volume_id, write};
    grant.sandbox.expire_ms = now_ms / 1000 * 1000 + VOLUME_LIFETIME_MS;
    *lifetime_ms = grant.sandbox.expire_ms - now_ms;
    pd_autofree char *text = pd_volume_grant_sign(grants->key, &grant, now_ms, err);
    return text ? pd_arena_strdup(arena, text) : NULL;
}

char *grants_issue_snapshot(struct grants *grants, pd_snapshot_grant *grant, int64_t *lifetime_ms,
                            pd_arena *arena, pd_error *err)
{
    int64_t now_ms = pd_wall_ms();
    grant->expire_ms = now_ms / 1000 * 1000 + SNAPSHOT_LIFETIME_MS;
    *lifetime_ms = grant->expire_ms - now_ms;
    pd_autofree char *text = pd_snapshot_grant_sign(grants->key, grant, now_ms, err);
    return text ? pd_arena_strdup(arena, text) : NULL;
}

char *grants_issue_egress(struct grants *grants, pd_egress_grant *grant, pd_arena *arena,
                          pd_error *err)
{
    int64_t now_ms = pd_wall_ms();
    grant->sandbox.expire_ms = now_ms / 1000 * 1000 + EGRESS_LIFETIME_MS;
    pd_autofree char *text = pd_egress_grant_sign(grants->key, grant, now_ms, err);
    return text ? pd_arena_strdup(arena, text) : NULL;
}

/* Lets a few restores run at a time, tenants in turn and each tenant's in order. The first of a
 * burst are then ready long before the last, and all of them sooner than if they shared the cores.
 * Any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct turnstile turnstile;

/* A passage that has lasted `patience_ms` no longer counts, which bounds what a guest that is
 * silent, or that waits for the store, costs others. */
turnstile *turnstile_new(unsigned width, int64_t patience_ms);
/* Accepts NULL. */
void turnstile_free(turnstile *self);

typedef struct passage passage;

/* Waits for its turn. */
passage *turnstile_enter(turnstile *self, const char *tenant_id);
void passage_end(passage *own);

size_t turnstile_waiting(turnstile *self);

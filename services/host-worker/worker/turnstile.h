/* Lets a few restores run at a time, in the order in which they came. The first of a burst are then
 * ready long before the last, and all of them sooner than if they shared the cores. Any thread. */
#pragma once

#include <stdint.h>

typedef struct turnstile turnstile;

/* A passage that has lasted `patience_ms` holds up no other, so neither can a guest that is silent
 * or that waits for the store. */
turnstile *turnstile_new(unsigned width, int64_t patience_ms);
/* Accepts NULL. */
void turnstile_free(turnstile *self);

typedef struct passage passage;

/* Waits for its turn. */
passage *turnstile_enter(turnstile *self);
void passage_end(passage *own);

/* Keys that stand for contents. */
#pragma once

#include "common/message/message.h"

/* 64 hex digits of SHA-256 over the texts, which NULL ends. No two lists give the same bytes. */
char *digest_of_texts(const char *const *texts, pd_arena *arena);
#define DIGEST_OF(arena, ...) digest_of_texts((const char *const[]){__VA_ARGS__, NULL}, arena)

/* The same for equal messages, whatever the order of their maps. `message` may be NULL. */
char *digest_of_message(const void *message, pd_arena *arena);

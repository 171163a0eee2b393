/* What the first bytes of a guest's connection say: its protocol, and the name that it asks for. */
#pragma once

#include "common/policy/match.h"

/* A ClientHello or an HTTP head that is not complete by then is unreadable. */
#define OPENING_MAX_SIZE (48 * PD_KIB)

typedef enum opening_kind {
    OPENING_SILENT, /* no bytes */
    OPENING_TLS,
    OPENING_HTTP,
    OPENING_OTHER,
} opening_kind;

typedef struct opening {
    opening_kind kind;
    /* It began as TLS or HTTP, but there is no telling which name a server would find in it. */
    bool unreadable;
    bool foreign;            /* TLS whose ALPN offers only other protocols than HTTP */
    char name[PD_HOST_SIZE]; /* the server name or Host; empty if that is absent or an address */
} opening;

/* Returns false while more bytes could change the answer. With `last`, none will come. */
bool opening_read(const uint8_t *data, size_t length, bool last, opening *found);

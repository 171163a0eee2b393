/* Names, addresses and paths, as policies and secrets' bindings match them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/arena.h"

#define PD_HOST_SIZE 254

/* Copies a name from DNS, TLS or Host in lower case and without a final dot. False if it is empty,
 * too long, an address in any notation, or holds more than letters, digits, '-', '_' and dots. */
bool pd_host_from_wire(const void *text, size_t length, char host[PD_HOST_SIZE]);

/* Both are in normal form. */
bool pd_host_matches(const char *pattern, const char *host);

/* Headers' names are in lower case. Servers that turn them into variables, as for CGI, tell no two
 * marks apart: to them, x_team is x-team. */
bool pd_header_reads_as(const char *name, const char *other);

/* Whether some servers take a request's method from this header. */
bool pd_header_overrides_method(const char *name);

/* The same for its host or its path. */
bool pd_header_overrides_target(const char *name);

/* The address in 240.0.0.0/5 that guests are given for `host`. It is a hash, so it holds across
 * restarts and snapshots, and says nothing of the real address. */
uint32_t pd_stand_in_address(const char *host);
bool pd_is_stand_in(uint32_t address);

typedef struct pd_cidr {
    uint32_t address;
    uint32_t mask;
} pd_cidr;

/* "192.0.2.0/24", or a lone address. IPv4 only. */
int pd_cidr_parse(const char *text, pd_cidr *cidr, pd_error *err);

static inline bool pd_cidr_holds(pd_cidr cidr, uint32_t address)
{
    return (address & cidr.mask) == cidr.address;
}

/* "192.0.2.7" */
char *pd_address_text(uint32_t address, pd_arena *arena);

#define PD_MAX_PATH_PATTERN 256
/* A longer path is ambiguous. */
#define PD_MAX_MATCHED_PATH 4096

typedef enum pd_path_match {
    PD_PATH_DIFFERS,
    /* Servers could read it either way, as with "..", "%2F" or ";". What allows takes this for no
     * match, and what denies for a match. */
    PD_PATH_AMBIGUOUS,
    PD_PATH_MATCHES,
} pd_path_match;

/* `path` is as sent, without the query. */
pd_path_match pd_path_matches(const char *pattern, const char *path);

/* A pattern that matches just this path, and is safe unquoted in a shell's argument. NULL if no
 * pattern could: the path is too long, or ambiguous whatever the pattern. */
char *pd_path_pattern_for(const char *path, pd_arena *arena);

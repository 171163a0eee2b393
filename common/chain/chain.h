/* Chains: on whose behalf a key or a sandbox acts. A chain never changes, so longer ones share its
 * links. Everywhere here, NULL is the chain without links. */
#pragma once

#include <stdbool.h>

#include "common/base/arena.h"
#include "paddock/v1/chain.pb-c.h"

#define PD_LINK_KIND(name) PADDOCK__V1__LINK_KIND__LINK_KIND_##name

/* These keep a chain small enough for a header, a grant and a token. */
#define PD_MAX_CHAIN_AGENTS 4
#define PD_MAX_CHAIN_FORKS 4
#define PD_MAX_LINK_NAME 64
#define PD_MAX_LINK_ID 255

typedef Paddock__V1__Chain pd_chain;

/* Texts that are NULL are empty. */
typedef struct pd_chain_link {
    Paddock__V1__LinkKind kind;
    const char *id;
    const char *name;
    const char *provider;
} pd_chain_link;

/* These two borrow their texts, but for the name, which is cut to its limit. The second leaves out
 * the oldest fork if there would be too many. */
pd_chain *pd_chain_begin(const char *owner, pd_chain_link link, pd_arena *arena);
pd_chain *pd_chain_extend(const pd_chain *chain, pd_chain_link link, pd_arena *arena);

size_t pd_chain_count(const pd_chain *chain, Paddock__V1__LinkKind kind);

/* The id of its last agent's key, or NULL. */
const char *pd_chain_agent(const pd_chain *chain);
/* The id of the sandbox at the root of its tree of forks, or NULL. */
const char *pd_chain_root_sandbox(const pd_chain *chain);

/* Whether `chain` starts with all the links of `start`, which has at least one. */
bool pd_chain_descends(const pd_chain *chain, const pd_chain *start);

/* "fork"; "unknown" for a number that is no kind. */
const char *pd_chain_kind_name(Paddock__V1__LinkKind kind);

/* One line for people: "user ada@acme.example > agent reviewer > sandbox s1 > fork s2". */
char *pd_chain_text(const pd_chain *chain, pd_arena *arena);

/* "<tenant id>.paddock", and "spiffe://<that>/user/okta/00u1/agent/k1/sandbox/s1/fork/s2". In a
 * subject, '_' and a byte that a SPIFFE ID cannot hold become '_' and two hex digits. */
char *pd_trust_domain(const char *tenant_id, pd_arena *arena);
char *pd_chain_spiffe_id(const pd_chain *chain, const char *tenant_id, pd_arena *arena);
/* Whether `text` is in the trust domain of any tenant, of any installation. */
bool pd_is_own_spiffe_id(const char *text);

/* As ASCII, for a header or a claim. Unpacking NULL gives a chain without links. */
char *pd_chain_pack(const pd_chain *chain, pd_arena *arena);
pd_chain *pd_chain_unpack(const char *text, pd_arena *arena, pd_error *err);

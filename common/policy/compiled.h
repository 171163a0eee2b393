/* The inside of a pd_policy. Private to this library. */
#pragma once

#include "common/policy/forms.h"
#include "common/policy/policy.h"

typedef struct port_list {
    size_t count; /* never 0 */
    pd_port_range *ranges;
} port_list;

typedef struct compiled_rule {
    const Paddock__V1__NetworkRule *source;
    const char *name; /* as verdicts give it */
    bool allows;
    bool by_request; /* it has methods or paths */
    /* It decides nothing about a request, but has it wait this long for an approval. */
    uint32_t ask_seconds;
    bool tcp, udp;
    bool anywhere; /* it names no destination, or 0.0.0.0/0 */
    pd_cidr *cidrs;
    port_list ports;
} compiled_rule;

/* The sandbox's own policy, or a ceiling. */
typedef struct layer {
    Paddock__V1__CeilingKind kind; /* unspecified for the sandbox's own */
    const char *default_name;
    const char *prefix; /* of its rules' names */
    const Paddock__V1__NetworkPolicy *source;
    bool default_allows;
    size_t rule_count;
    compiled_rule *rules;
} layer;

typedef struct open_range {
    pd_cidr cidr;
    port_list ports;
} open_range;

struct pd_policy {
    pd_arena arena;
    Paddock__V1__EffectivePolicy *source;
    size_t layer_count;
    layer *layers; /* the ceilings, and last the sandbox's own */
    size_t closed_count;
    pd_cidr *closed;
    size_t open_count;
    open_range *open;
};

/* Why `where` refuses the traffic, by `rule` or else by default, and the remedy. `host_is_open`
 * says that it would allow other requests there. */
const char *pd_explain_refusal(const layer *where, const compiled_rule *rule,
                               const pd_traffic *traffic, bool host_is_open, pd_arena *arena);
const char *pd_explain_closed(const pd_traffic *traffic, pd_arena *arena);

/* The words of a refusal. A user may paste its remedy into a file or a shell, so nothing that a
 * guest chose goes into it unless it is harmless there. */
#include "common/policy/compiled.h"
#include "common/policy/ranges.h"

/* What was refused, in the words that a rule would use. */
typedef struct subject {
    const char *place;       /* "example.com:443" */
    const char *destination; /* as `allow` takes it */
    const char *method;      /* these two are NULL unless a narrow rule is the remedy */
    const char *path;
} subject;

static subject describe(const pd_traffic *traffic, pd_arena *arena)
{
    const char *address = traffic->address ? pd_address_text(traffic->address, arena) : "ADDRESS";
    if (traffic->udp) {
        const char *url = pd_arena_format(arena, "udp://%s:%u", address, traffic->port);
        return (subject){traffic->address ? url : "UDP, which goes by address", url};
    }
    const char *place =
        pd_arena_format(arena, "%s:%u", traffic->host ? traffic->host : address, traffic->port);
    bool usual_port = traffic->host && (traffic->port == 80 || traffic->port == 443);
    return (subject){place, usual_port ? traffic->host : place};
}

static void narrow_to_request(subject *what, const pd_traffic *traffic, pd_arena *arena)
{
    char *method = (char *)traffic->method;
    bool known = pd_form_method(&method, arena, NULL) == 0;
    what->path = pd_path_pattern_for(traffic->path ? traffic->path : "", arena);
    what->method = known ? method : NULL;
    const char *asked = known ? method : "this method";
    what->place = what->path ? pd_arena_format(arena, "%s %s on %s", asked, what->path, what->place)
                             : pd_arena_format(arena,
                                               "%s on %s with a path that is too long, or that "
                                               "servers could read in several ways",
                                               asked, what->place);
}

static const char *rule_for(const subject *what, pd_arena *arena)
{
    if (!what->path || !what->method)
        return pd_arena_format(arena, "- allow: %s", what->destination);
    return pd_arena_format(arena, "- {allow: \"%s\", methods: [%s], paths: [\"%s\"]}",
                           what->destination, what->method, what->path);
}

const char *pd_explain_refusal(const layer *where, const compiled_rule *rule,
                               const pd_traffic *traffic, bool host_is_open, pd_arena *arena)
{
    subject what = describe(traffic, arena);
    if (host_is_open && traffic->host)
        narrow_to_request(&what, traffic, arena);
    const char *cause = rule ? pd_arena_format(arena, "'%s' denies %s", rule->name, what.place)
                             : pd_arena_format(arena, "no rule%s allows %s",
                                               where->kind ? " of a ceiling" : "", what.place);
    const char *position = rule ? "before that rule" : where->kind ? "to it" : "to the policy";
    if (where->kind == PADDOCK__V1__CEILING_KIND__CEILING_KIND_CHAIN)
        return pd_arena_format(arena,
                               "%s. That ceiling came with the sandbox's key or its fork, and "
                               "nothing lifts it: it takes a new sandbox from a key that has `%s`",
                               cause, rule_for(&what, arena));
    if (where->kind)
        return pd_arena_format(
            arena, "%s. A sandbox's policy cannot lift a ceiling: ask %s to add `%s` %s", cause,
            where->kind == PADDOCK__V1__CEILING_KIND__CEILING_KIND_TENANT ? "your tenant's admin"
                                                                          : "the operator",
            rule_for(&what, arena), position);
    return pd_arena_format(arena, "%s. To allow it, add `%s` %s, or pass `--allow %s%s`", cause,
                           rule_for(&what, arena), position, what.destination,
                           what.path ? what.path : "");
}

/* What a name resolves to inside the company is not for the guest to know. */
const char *pd_explain_closed(const pd_traffic *traffic, pd_arena *arena)
{
    const pd_closed_range *range = pd_closed_range_of(traffic->address);
    const char *address = traffic->host ? "ADDRESS" : pd_address_text(traffic->address, arena);
    const char *cause = pd_arena_format(
        arena, "%s %s a closed range (%s)", traffic->host ? traffic->host : address,
        traffic->host ? "resolves into" : "is in", range ? range->kind : "the host or the fleet");
    if (range && range->for_good)
        return pd_arena_format(arena, "%s, which nothing can open", cause);
    return pd_arena_format(arena,
                           "%s. No rule lifts that, but the operator can open it to your tenant "
                           "with `paddock policy set-grant --tenant TENANT --add --open %s:%u`",
                           cause, address, traffic->port);
}

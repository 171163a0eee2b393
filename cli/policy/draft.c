#include "cli/policy/draft.h"

#include <stdlib.h>

#include "cli/policy/append.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/policy/forms.h"
#include "common/policy/policy.h"
#include "common/policy/secret_name.h"
#include "common/policy/tools.h"

enum {
    MAX_PLACES = 10000,
    MAX_PATHS = 8,  /* for each place; more are folded into their folders */
    CUT_PATH = 250, /* the log may have cut one of this length short */
    FIELD_OVERHEAD = 3,
    RULE_OVERHEAD = 32,
    /* The rest is for secrets and header rules. */
    MAX_RULES_SIZE = PD_MAX_POLICY_SIZE / 4 * 3,
};

/* A host or an address, and a port. The two maps are sets of text, and own their values. */
typedef struct place {
    char name[PD_HOST_SIZE];
    bool is_address;
    bool denied;
    bool asked;    /* its requests were held for an approval */
    uint32_t port; /* 0 if it was only looked up */
    Paddock__V1__Protocol protocol;
    bool any_method;
    pd_map methods;
    size_t depth; /* of the paths' patterns; at 0 all paths match */
    pd_map paths;
} place;

static void set_add(pd_map *set, const char *text)
{
    free(pd_map_put(set, text, pd_strdup(text)));
}

static void place_free(void *value)
{
    place *p = value;
    pd_map_done(&p->methods, free);
    pd_map_done(&p->paths, free);
    free(p);
}

/* Keeps the first `depth` segments of a pattern, and matches all below them. */
static void add_folded(place *p, const char *pattern)
{
    const char *end = pattern;
    for (size_t i = 0; end && i < p->depth; i++)
        end = strchr(end + 1, '/');
    pd_autofree char *folded =
        end ? pd_format("%.*s/**", (int)(end - pattern), pattern) : pd_strdup(pattern);
    set_add(&p->paths, folded);
}

static void fold_paths(place *p, size_t depth)
{
    pd_map deeper = p->paths;
    pd_autofree char **patterns = (char **)pd_map_values(&deeper);
    p->paths = (pd_map){0};
    p->depth = depth;
    for (size_t i = 0; patterns[i]; i++)
        add_folded(p, patterns[i]);
    pd_map_done(&deeper, free);
}

/* NULL if only "any path" would do. */
static char *pattern_for(const char *path, pd_arena *arena)
{
    size_t length = strlen(path);
    if (length < CUT_PATH)
        return pd_path_pattern_for(path, arena);
    const char *slash = memrchr(path, '/', CUT_PATH);
    char *folder =
        slash ? pd_path_pattern_for(pd_arena_copy(arena, path, (size_t)(slash - path)), arena)
              : NULL;
    return folder ? pd_arena_format(arena, "%s/**", folder) : NULL;
}

static void note_request(place *p, const Paddock__V1__EgressLogEntry *entry, pd_arena *arena)
{
    char *method = entry->method;
    if (pd_form_method(&method, arena, NULL) == 0 && pd_text_equal(method, entry->method))
        set_add(&p->methods, method);
    else
        p->any_method = true;

    char *pattern = pattern_for(entry->path, arena);
    /* Folding may make it longer by the stars. */
    if (pattern && strlen(pattern) <= PD_MAX_PATH_PATTERN - strlen("**"))
        add_folded(p, pattern);
    else
        fold_paths(p, 0);
    while (p->paths.count > MAX_PATHS)
        fold_paths(p, p->depth - 1);
}

/* False if the entry has no destination that a rule could name. */
static bool identify(const Paddock__V1__EgressLogEntry *entry, place *p)
{
    pd_cidr cidr;
    bool lookup = entry->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_DNS;
    p->port = lookup ? 0 : entry->port;
    p->denied = entry->verdict == PADDOCK__V1__VERDICT__VERDICT_DENIED;
    p->asked = *entry->approval_id;
    p->is_address = !pd_host_from_wire(entry->host, strlen(entry->host), p->name);
    if (p->port > UINT16_MAX || (p->port == 0 && !lookup) ||
        (unsigned)entry->protocol > PADDOCK__V1__PROTOCOL__PROTOCOL_DNS)
        return false;
    if (!p->is_address)
        return entry->protocol != PADDOCK__V1__PROTOCOL__PROTOCOL_UDP;
    return !lookup && !p->asked && !strchr(entry->host, '/') &&
           pd_cidr_parse(entry->host, &cidr, NULL) == 0 && !pd_is_stand_in(cidr.address) &&
           pd_text_copy(p->name, sizeof p->name, entry->host);
}

/* A connection that did not pass was never opened: if it looks like the web, it counts as HTTP. */
static Paddock__V1__Protocol protocol_needed(const Paddock__V1__EgressLogEntry *entry,
                                             const place *p)
{
    if (entry->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_UDP)
        return entry->protocol;
    if (p->is_address)
        return PADDOCK__V1__PROTOCOL__PROTOCOL_TCP;
    bool like_web = entry->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_TLS ||
                    (entry->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_TCP &&
                     (p->port == 80 || p->port == 443));
    if (!p->port || (like_web && entry->verdict != PADDOCK__V1__VERDICT__VERDICT_ALLOWED))
        return PADDOCK__V1__PROTOCOL__PROTOCOL_UNSPECIFIED;
    return entry->protocol;
}

static bool is_beyond_policy(const char *rule)
{
    return pd_text_equal(rule, "closed range") || pd_text_equal(rule, "name mismatch") ||
           pd_text_equal(rule, "inspection") || strstr(rule, " ceiling: ");
}

static void note_secrets(draft *d, const Paddock__V1__EgressLogEntry *entry)
{
    for (size_t i = 0; i < entry->n_secrets && d->secrets.count < PD_MAX_POLICY_SECRETS; i++)
        if (pd_secret_name_check(entry->secrets[i], NULL) == 0)
            set_add(&d->secrets, entry->secrets[i]);
}

void draft_add(draft *d, const Paddock__V1__EgressLogEntry *entry)
{
    pd_autoarena pd_arena arena = {0};
    place seen = {.depth = PD_MAX_PATH_PATTERN};
    bool usable = identify(entry, &seen);
    if ((seen.denied && d->allowed_only) || pd_text_equal(entry->host, PD_TOOLS_HOST))
        return;
    /* What an approver denied is asked about again, and never simply allowed. */
    seen.denied &= !seen.asked;
    /* In the order of the rules: what was asked about, what was allowed, and lookups last. */
    const char *key = pd_arena_format(&arena, "%d %d %d %s %05u %d", !seen.asked, seen.port == 0,
                                      seen.denied, seen.name, seen.port,
                                      entry->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_UDP);
    place *p = pd_map_get(&d->places, key);
    /* A flood of refusals must leave room for what was allowed. */
    size_t room = seen.denied ? MAX_PLACES / 2 : MAX_PLACES;
    if (!usable || (seen.denied && is_beyond_policy(entry->rule)) ||
        (!p && d->places.count >= room)) {
        d->left_out++;
        return;
    }
    if (!p) {
        p = pd_new(place);
        *p = seen;
        pd_map_put(&d->places, key, p);
    }
    /* The enum runs from the strictest to the loosest. */
    p->protocol = PD_MAX(p->protocol, protocol_needed(entry, p));
    if (entry->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP)
        note_request(p, entry, &arena);
    note_secrets(d, entry);
}

static void copy_set(const pd_map *set, char ***items, size_t *count, pd_arena *arena)
{
    pd_autofree char **texts = (char **)pd_map_values(set);
    for (size_t i = 0; texts[i]; i++)
        *items = appended(*items, count, pd_arena_strdup(arena, texts[i]), arena);
}

/* The place's rule, without its destination. */
static Paddock__V1__NetworkRule *conditions_of(const place *p, bool by_request, pd_arena *arena)
{
    Paddock__V1__NetworkRule *rule = pd_message_new(arena, &paddock__v1__network_rule__descriptor);
    rule->action = p->asked ? PADDOCK__V1__ACTION__ACTION_ASK : PADDOCK__V1__ACTION__ACTION_ALLOW;
    rule->name = p->denied ? DRAFT_REVIEW_NAME : "";
    if (p->port)
        APPEND(rule, ports, pd_arena_format(arena, "%u", p->port), arena);
    bool web = p->protocol == PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP;
    if (!web || pd_port_is_not_http((uint16_t)p->port))
        rule->protocol = p->protocol;
    if (web && by_request && !p->any_method)
        copy_set(&p->methods, &rule->methods, &rule->n_methods, arena);
    if (web && by_request && p->depth > 0 && !pd_map_get(&p->paths, "/**"))
        copy_set(&p->paths, &rule->paths, &rule->n_paths, arena);
    return rule;
}

typedef struct builder {
    Paddock__V1__NetworkPolicy *policy;
    pd_map rules; /* by their conditions */
    size_t entries, size;
} builder;

/* Places with the same conditions share a rule. False if a policy has no room for it. */
static bool add_place(builder *b, const place *p, bool by_request, pd_arena *arena)
{
    Paddock__V1__NetworkRule *fresh = conditions_of(p, by_request, arena);
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(&fresh->base, &bytes);
    pd_autofree char *key = pd_alloc(2 * bytes.length + 1);
    pd_hex_encode(key, bytes.data, bytes.length);

    Paddock__V1__NetworkRule *rule = pd_map_get(&b->rules, key);
    size_t entries = 1 + (rule ? 0 : fresh->n_ports + fresh->n_methods + fresh->n_paths);
    size_t size = strlen(p->name) + FIELD_OVERHEAD + (rule ? 0 : bytes.length + RULE_OVERHEAD);
    if (b->entries + entries > PD_MAX_POLICY_ENTRIES || b->size + size > MAX_RULES_SIZE ||
        (!rule && b->policy->n_rules == PD_MAX_POLICY_RULES))
        return false;
    b->entries += entries;
    b->size += size;
    if (!rule) {
        rule = fresh;
        pd_map_put(&b->rules, key, rule);
        APPEND(b->policy, rules, rule, arena);
    }
    if (p->is_address)
        APPEND(rule, cidrs, pd_arena_strdup(arena, p->name), arena);
    else
        APPEND(rule, hosts, pd_arena_strdup(arena, p->name), arena);
    return true;
}

static Paddock__V1__NetworkPolicy *build(const draft *d, bool by_request, size_t *without_room,
                                         pd_arena *arena)
{
    builder b = {pd_message_new(arena, &paddock__v1__network_policy__descriptor)};
    b.policy->default_action = PADDOCK__V1__ACTION__ACTION_DENY;
    pd_autofree place **places = (place **)pd_map_values(&d->places);
    pd_map reached = {0};
    *without_room = 0;
    for (size_t i = 0; places[i]; i++) {
        bool known = pd_map_put(&reached, places[i]->name, places[i]) != NULL;
        if (places[i]->port || !known)
            *without_room += !add_place(&b, places[i], by_request, arena);
    }
    pd_map_done(&reached, NULL);
    pd_map_done(&b.rules, NULL);
    return b.policy;
}

Paddock__V1__NetworkPolicy *draft_finish(draft *d, pd_arena *arena)
{
    size_t without_room;
    Paddock__V1__NetworkPolicy *policy = build(d, !d->hosts_only, &without_room, arena);
    if (without_room && !d->hosts_only)
        policy = build(d, false, &without_room, arena);
    d->left_out += without_room;
    copy_set(&d->secrets, &policy->secrets, &policy->n_secrets, arena);
    return policy;
}

void draft_done(draft *d)
{
    pd_map_done(&d->places, place_free);
    pd_map_done(&d->secrets, free);
}

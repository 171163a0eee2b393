#include "common/chain/chain.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>

#include "common/base/text.h"
#include "common/base64/base64.h"
#include "common/message/message.h"

#define SPIFFE_SCHEME "spiffe://"
#define DOMAIN_SUFFIX ".paddock"
#define BASE64 sodium_base64_VARIANT_URLSAFE_NO_PADDING

static size_t length_of(const pd_chain *chain)
{
    return chain ? chain->n_links : 0;
}

/* A name ends up in logs and on terminals, and is cut between characters. */
static char *shown_name(const char *name, pd_arena *arena)
{
    size_t length = strnlen(name, PD_MAX_LINK_NAME);
    while (length > 0 && ((uint8_t)name[length] & 0xc0) == 0x80)
        length--;
    char *shown = pd_arena_copy(arena, name, length);
    for (char *at = shown; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = ' ';
    return shown;
}

static Paddock__V1__Link *link_new(pd_chain_link spec, pd_arena *arena)
{
    Paddock__V1__Link *link = pd_message_new(arena, &paddock__v1__link__descriptor);
    link->kind = spec.kind;
    if (spec.id)
        link->id = (char *)spec.id;
    if (spec.name)
        link->name = shown_name(spec.name, arena);
    if (spec.provider)
        link->provider = (char *)spec.provider;
    return link;
}

pd_chain *pd_chain_begin(const char *owner, pd_chain_link link, pd_arena *arena)
{
    pd_chain *chain = pd_chain_extend(NULL, link, arena);
    if (owner)
        chain->owner = (char *)owner;
    return chain;
}

pd_chain *pd_chain_extend(const pd_chain *chain, pd_chain_link link, pd_arena *arena)
{
    pd_chain *longer = pd_message_new(arena, &paddock__v1__chain__descriptor);
    bool is_full = pd_chain_count(chain, PD_LINK_KIND(FORK)) >= PD_MAX_CHAIN_FORKS;
    if (chain) {
        longer->owner = chain->owner;
        longer->omitted_forks = chain->omitted_forks + is_full;
    }
    longer->links = pd_arena_array(arena, length_of(chain) + 1, sizeof *longer->links);
    for (size_t i = 0; i < length_of(chain); i++) {
        if (is_full && chain->links[i]->kind == PD_LINK_KIND(FORK))
            is_full = false;
        else
            longer->links[longer->n_links++] = chain->links[i];
    }
    longer->links[longer->n_links++] = link_new(link, arena);
    return longer;
}

size_t pd_chain_count(const pd_chain *chain, Paddock__V1__LinkKind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < length_of(chain); i++)
        count += chain->links[i]->kind == kind;
    return count;
}

static const char *last_id(const pd_chain *chain, Paddock__V1__LinkKind kind)
{
    for (size_t i = length_of(chain); i > 0; i--)
        if (chain->links[i - 1]->kind == kind)
            return chain->links[i - 1]->id;
    return NULL;
}

const char *pd_chain_agent(const pd_chain *chain)
{
    return last_id(chain, PD_LINK_KIND(AGENT));
}

const char *pd_chain_root_sandbox(const pd_chain *chain)
{
    return last_id(chain, PD_LINK_KIND(SANDBOX));
}

bool pd_chain_descends(const pd_chain *chain, const pd_chain *start)
{
    if (length_of(start) == 0 || length_of(start) > length_of(chain))
        return false;
    for (size_t i = 0; i < start->n_links; i++) {
        const Paddock__V1__Link *a = chain->links[i], *b = start->links[i];
        if (a->kind != b->kind || !pd_text_equal(a->id, b->id) ||
            !pd_text_equal(a->provider, b->provider))
            return false;
    }
    return true;
}

const char *pd_chain_kind_name(Paddock__V1__LinkKind kind)
{
    static const char *const names[] = {"unknown", "user", "key", "agent", "sandbox", "fork"};
    return names[(size_t)kind < PD_COUNT(names) ? kind : 0];
}

char *pd_chain_text(const pd_chain *chain, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < length_of(chain); i++) {
        const Paddock__V1__Link *link = chain->links[i];
        pd_buffer_printf(&text, "%s%s %s", i ? " > " : "", pd_chain_kind_name(link->kind),
                         *link->name ? link->name : link->id);
        if (i == 0 && *chain->owner && !pd_text_equal(chain->owner, link->name))
            pd_buffer_printf(&text, " (%s)", chain->owner);
        if (link->kind == PD_LINK_KIND(SANDBOX) && chain->omitted_forks)
            pd_buffer_printf(&text, " > %u more", chain->omitted_forks);
    }
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

char *pd_trust_domain(const char *tenant_id, pd_arena *arena)
{
    return pd_arena_format(arena, "%s" DOMAIN_SUFFIX, tenant_id);
}

/* No segment may be "." or "..". */
static void append_segment(pd_buffer *id, const char *text)
{
    pd_buffer_append_text(id, "/");
    for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
        if (isalnum(*at) || *at == '-' || (*at == '.' && (const char *)at > text))
            pd_buffer_append(id, at, 1);
        else
            pd_buffer_printf(id, "_%02x", *at);
    }
}

char *pd_chain_spiffe_id(const pd_chain *chain, const char *tenant_id, pd_arena *arena)
{
    pd_autobuffer pd_buffer id = {0};
    pd_buffer_printf(&id, SPIFFE_SCHEME "%s", pd_trust_domain(tenant_id, arena));
    for (size_t i = 0; i < length_of(chain); i++) {
        const Paddock__V1__Link *link = chain->links[i];
        append_segment(&id, pd_chain_kind_name(link->kind));
        if (*link->provider)
            append_segment(&id, link->provider);
        append_segment(&id, link->id);
    }
    return pd_arena_strdup(arena, pd_buffer_text(&id));
}

bool pd_is_own_spiffe_id(const char *text)
{
    const char *domain = pd_text_after(text, SPIFFE_SCHEME);
    return domain && pd_text_after(domain + strcspn(domain, "./"), DOMAIN_SUFFIX "/");
}

char *pd_chain_pack(const pd_chain *chain, pd_arena *arena)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_buffer_reserve(&bytes, 1);
    if (chain)
        pd_message_encode(&chain->base, &bytes);
    size_t size = sodium_base64_encoded_len(bytes.length, BASE64);
    return sodium_bin2base64(pd_arena_alloc(arena, size), size, bytes.data, bytes.length, BASE64);
}

pd_chain *pd_chain_unpack(const char *text, pd_arena *arena, pd_error *err)
{
    size_t room = text ? strlen(text) : 0;
    uint8_t *bytes = pd_arena_alloc(arena, room + 1);
    pd_chain *chain;
    ssize_t length = room ? pd_base64_read(bytes, room, text, room, NULL, BASE64) : 0;
    if (length < 0 || pd_message_decode(&paddock__v1__chain__descriptor, bytes, (size_t)length,
                                        arena, &chain, NULL) < 0) {
        pd_error_set(err, PD_UNAUTHENTICATED, "", "the chain is malformed");
        return NULL;
    }
    return chain;
}

#include "services/template-builder/oci/reference.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/url.h"
#include "common/policy/match.h"
#include "services/template-builder/disk/digest.h"

/* Docker's convention, which Dockerfiles rely on: how references name its Hub, where that is
 * served, and where its one-word names live. */
#define HUB_NAME "docker.io"
#define HUB_SERVER "registry-1." HUB_NAME
#define HUB_OFFICIAL "library/"

#define WORD PD_LETTERS_AND_DIGITS "_"
#define SPACE " \t\r\n"

enum { MAX_REFERENCE = 1024, MAX_REPOSITORY = 255, MAX_TAG = 128 };

static bool looks_like_registry(const char *text)
{
    return strpbrk(text, ".:") || strcasecmp(text, "localhost") == 0;
}

const char *registry_name_parse(const char *text, pd_arena *arena)
{
    if (strcasecmp(text, REGISTRY_HUB) == 0)
        return REGISTRY_HUB;
    char *written, host[PD_HOST_SIZE];
    int port;
    if (!looks_like_registry(text) ||
        pd_url_parse_authority(text, arena, &written, &port, NULL) < 0 || port == 0)
        return NULL;
    if (inet_pton(AF_INET, written, &(struct in_addr){0}) == 1)
        pd_text_copy(host, sizeof host, written);
    else if (!pd_host_from_wire(written, strlen(written), host))
        return NULL;
    if (port > 0)
        return pd_arena_format(arena, "%s:%d", host, port);
    if (pd_text_equal(host, HUB_NAME) || pd_text_equal(host, "index." HUB_NAME) ||
        pd_text_equal(host, HUB_SERVER))
        return REGISTRY_HUB;
    return looks_like_registry(host) ? pd_arena_strdup(arena, host) : NULL;
}

const char *registry_authority(const char *registry)
{
    return pd_text_equal(registry, REGISTRY_HUB) ? HUB_SERVER : registry;
}

bool repository_is_valid(const char *text)
{
    for (const char *at = text;;) {
        size_t word = strspn(at, PD_LOWER_CASE_AND_DIGITS);
        at += word;
        if (word == 0 || !*at)
            return word > 0 && at - text <= MAX_REPOSITORY;
        if (*at == '-')
            at += strspn(at, "-");
        else if (pd_text_after(at, "__"))
            at += 2;
        else if (strchr("._/", *at))
            at++;
    }
}

static bool is_tag(const char *text)
{
    return strspn(text, WORD) > 0 && pd_text_is_made_of(text, WORD ".-", MAX_TAG);
}

static char *trimmed(const char *text, pd_arena *arena)
{
    text += strspn(text, SPACE);
    size_t length = strlen(text);
    while (length && strchr(SPACE, text[length - 1]))
        length--;
    return pd_arena_copy(arena, text, length);
}

/* Returns what is wrong, or NULL. */
static const char *take_apart(char *rest, pd_arena *arena, reference *parsed)
{
    if (strstr(rest, "://"))
        return "it is no URL, so leave out the scheme";
    char *at = strchr(rest, '@');
    if (at) {
        *at = '\0';
        parsed->digest = at + 1;
        if (!digest_parse(parsed->digest, &(digest){0}))
            return "a digest is sha256: and 64 lower-case hex digits";
    }
    char *slash = strchr(rest, '/');
    if (slash && looks_like_registry(pd_arena_copy(arena, rest, (size_t)(slash - rest)))) {
        *slash = '\0';
        if (!(parsed->registry = registry_name_parse(rest, arena)))
            return "a registry is a host's name or IPv4 address, and perhaps a port";
        rest = slash + 1;
    }
    parsed->repository = strsep(&rest, ":");
    parsed->tag = rest || at ? rest : "latest";
    if (rest && !is_tag(rest))
        return "a tag is up to 128 letters, digits, '_', '.' and '-'";
    if (!repository_is_valid(parsed->repository))
        return "a repository is lower-case letters and digits, with '/', '.', '_' or '-' between";
    return NULL;
}

int reference_parse(const char *text, const char *default_registry, pd_arena *arena,
                    reference *parsed, pd_error *err)
{
    *parsed = (reference){registry_name_parse(default_registry, arena)};
    pd_assert(parsed->registry);
    const char *fault = strlen(text) > MAX_REFERENCE
                            ? "it is too long"
                            : take_apart(trimmed(text, arena), arena, parsed);
    /* The text is not repeated, since people put passwords into URLs. */
    if (fault)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "an image's name is [REGISTRY/]REPOSITORY[:TAG][@DIGEST], and %s", fault);
    if (pd_text_equal(parsed->registry, REGISTRY_HUB) && !strchr(parsed->repository, '/'))
        parsed->repository = pd_arena_format(arena, HUB_OFFICIAL "%s", parsed->repository);
    return 0;
}

char *reference_pin(const reference *name, const char *pinned_digest, pd_arena *arena)
{
    const char *registry = pd_text_equal(name->registry, REGISTRY_HUB) ? HUB_NAME : name->registry;
    return pd_arena_format(arena, "%s/%s@%s", registry, name->repository, pinned_digest);
}

#include "services/template-builder/oci/registry.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "services/template-builder/oci/login.h"
#include "services/template-builder/oci/report.h"
#include "services/template-builder/oci/scratch.h"

#define MANIFEST_TYPES                                                                             \
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "        \
    "application/vnd.docker.distribution.manifest.list.v2+json, "                                  \
    "application/vnd.docker.distribution.manifest.v2+json"

enum { REPORT_INTERVAL_MS = 2000 };

/* The registry, or a mirror. */
typedef struct server {
    pd_web_url url;
    bool is_open; /* the operator named it */
    login who;
    web *client;               /* from its first use */
    const char *authorization; /* once it has asked for one */
} server;

typedef struct registry {
    origin base;
    uplink *link;
    const image_request *request;
    server *servers; /* the registry is the last */
    size_t count, current;
    const char *mirror_failure; /* the last, or NULL */
    pd_arena arena;
} registry;

/* One thing to fetch, into either a buffer or a file. */
typedef struct item {
    const char *kind;         /* "manifests" or "blobs" */
    const char *name;         /* a tag or a digest */
    const descriptor *wanted; /* NULL for what a reference names */
    pd_buffer *buffer;
    int fd;
    uint64_t size;
    const image_request *request;
    int64_t report_ms;
} item;

static int write_layer(void *user, uint64_t offset, const void *data, size_t size, pd_error *err)
{
    item *layer = user;
    layer->size = offset + size;
    if (layer->size > layer->wanted->size)
        return image_invalid(err, "%s is longer than its manifest says", layer->name);
    if (lseek(layer->fd, (off_t)offset, SEEK_SET) < 0)
        return pd_fail_errno(err, errno, "cannot seek in a scratch file");
    if (pd_write_all(layer->fd, data, size, err) < 0)
        return pd_wrap(err, "the builder's images.scratch_dir");
    if (pd_monotonic_ms() >= layer->report_ms) {
        layer->report_ms = pd_monotonic_ms() + REPORT_INTERVAL_MS;
        image_report(layer->request, "downloaded %.1f of %.1f MiB", (double)layer->size / PD_MIB,
                     (double)layer->wanted->size / PD_MIB);
    }
    return 0;
}

static int verify(const item *got, pd_error *err)
{
    if (!got->buffer) {
        digest found;
        if (digest_of_file((file_span){got->fd, 0, got->size}, &found, err) < 0)
            return -1;
        return descriptor_check(got->wanted, found, got->size, err);
    }
    descriptor named = {.size = got->buffer->length};
    if (!got->wanted && !digest_parse(got->name, &named.digest))
        return 0;
    return descriptor_check(got->wanted ? got->wanted : &named,
                            digest_of(got->buffer->data, got->buffer->length), got->buffer->length,
                            err);
}

static const char *explanation_in(const char *fault, pd_arena *arena)
{
    pd_auto(json_t) json_t *json = NULL;
    if (pd_json_parse(fault, strlen(fault), &json, NULL) < 0)
        return "";
    const char *message = json_text(json_array_get(json_object_get(json, "errors"), 0), "message");
    return *message ? pd_arena_format(arena, " (%.200s)", message) : "";
}

static int explain(const server *from, const item *wanted, const web_reply *reply, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *said = explanation_in(reply->fault, &arena);
    bool denied = !reply->elsewhere && (reply->status == 401 || reply->status == 403);
    if (reply->status == 404 && wanted->wanted)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_IMAGE_NOT_FOUND,
                              "%s lacks its part %s%s", reply->host, wanted->name, said);
    if (reply->status == 404)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_IMAGE_NOT_FOUND,
                              "%s has no such image%s", reply->host, said);
    /* A public registry gives anyone a token, and then does not tell missing from private. */
    if (denied && !from->who.username && from->authorization)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_IMAGE_NOT_FOUND,
                              "%s has no such image, or wants a login for it%s", reply->host, said);
    if (denied)
        return login_refused(&from->who, reply->host, err);
    return pd_fail(err,
                   web_status_is_passing(reply->status) ? PD_UNAVAILABLE : PD_FAILED_PRECONDITION,
                   "%s answered %ld%s", reply->host, reply->status, said);
}

static int ask(server *from, item *wanted, pd_arena *arena, web_reply *reply, pd_error *err)
{
    web_request request = {
        .accept = pd_text_equal(wanted->kind, "manifests") ? MANIFEST_TYPES : NULL,
        .authorization = from->authorization,
        .sink = wanted->buffer ? web_collect : write_layer,
        .user = wanted->buffer ? (void *)wanted->buffer : wanted,
    };
    const char *path =
        pd_arena_format(arena, "/v2/%s/%s/%s", from->who.repository, wanted->kind, wanted->name);
    pd_assert(pd_web_url_parse(path, &from->url, arena, &request.url));
    wanted->size = 0;
    if (wanted->buffer)
        pd_buffer_truncate(wanted->buffer, 0);
    return web_get(from->client, &request, arena, reply, err);
}

static int fetch_from(registry *self, server *from, item *wanted, pd_error *err)
{
    const char *open_origin = from->is_open ? from->url.origin : NULL;
    if (!from->client && !(from->client = web_new(self->link, self->request, open_origin, err)))
        return -1;
    pd_autoarena pd_arena arena = {0};
    web_reply reply;
    if (ask(from, wanted, &arena, &reply, err) < 0)
        return -1;
    /* This renews a token that has run out, too. Another server's challenge gets no answer. */
    if (reply.status == 401 && !reply.elsewhere) {
        from->authorization = login_answer(&from->who, from->client, &reply, &self->arena, err);
        if (!from->authorization || ask(from, wanted, &arena, &reply, err) < 0)
            return -1;
    }
    return reply.status == 200 ? verify(wanted, err) : explain(from, wanted, &reply, err);
}

/* A mirror that fails once is not asked again for this image. */
static int fetch(registry *self, item *wanted, pd_error *err)
{
    for (;; self->current++) {
        pd_error cause;
        server *from = &self->servers[self->current];
        if (fetch_from(self, from, wanted, &cause) == 0)
            return 0;
        if (cause.code == PD_UNAVAILABLE)
            pd_text_copy(cause.reason, sizeof cause.reason, PD_REASON_REGISTRY_UNAVAILABLE);
        if (self->current + 1 == self->count || cause.code == PD_CANCELLED)
            return pd_fail_reason(err, cause.code, cause.reason, "%s%s", cause.message,
                                  self->mirror_failure ? self->mirror_failure : "");
        self->mirror_failure = pd_arena_format(&self->arena, "; at its mirror: %s", cause.message);
        image_report(self->request, "leaving the mirror %s: %s", from->url.host, cause.message);
    }
}

static int read_manifest(origin *base, const descriptor *wanted, pd_buffer *out, pd_error *err)
{
    return fetch((registry *)base, &(item){"manifests", wanted->digest.text, wanted, out}, err);
}

static int read_config(origin *base, const descriptor *wanted, pd_buffer *out, pd_error *err)
{
    return fetch((registry *)base, &(item){"blobs", wanted->digest.text, wanted, out}, err);
}

static int open_layer(origin *base, const descriptor *wanted, file_span *layer, pd_error *err)
{
    registry *self = (registry *)base;
    pd_autoclose int fd = scratch_file(self->link->settings, err);
    item download = {
        "blobs",  wanted->digest.text,      wanted,
        .fd = fd, .request = self->request, .report_ms = pd_monotonic_ms() + REPORT_INTERVAL_MS};
    if (fd < 0 || fetch(self, &download, err) < 0)
        return -1;
    *layer = (file_span){pd_take_fd(&fd), 0, wanted->size};
    return 0;
}

static void registry_free(origin *base)
{
    registry *self = (registry *)base;
    for (size_t i = 0; i < self->count; i++)
        web_free(self->servers[i].client);
    pd_arena_wipe(&self->arena);
    free(self);
}

static void list_servers(registry *self, const reference *name)
{
    const uplink *link = self->link;
    self->servers = pd_arena_array(&self->arena, link->mirror_count + 1, sizeof(server));
    for (const mirror *each = link->mirrors; each < link->mirrors + link->mirror_count; each++) {
        if (!pd_text_equal(each->registry, name->registry))
            continue;
        char *repository = pd_arena_format(&self->arena, "%s%s", each->prefix, name->repository);
        self->servers[self->count++] =
            (server){each->url, true, {each->url.username, each->url.password, repository}};
    }
    const char *username = pd_text_empty(self->request->username) ? NULL : self->request->username;
    self->servers[self->count++] = (server){
        .url = uplink_registry_url(link, name->registry, &self->arena),
        .is_open = pd_text_equal(name->registry, link->default_registry) &&
                   !pd_text_equal(name->registry, REGISTRY_HUB),
        .who = {username, self->request->password, name->repository},
    };
}

origin *registry_open(uplink *link, const image_request *request, const reference *name,
                      pd_arena *arena, image_contents *contents, pd_error *err)
{
    registry *self = pd_new(registry);
    *self = (registry){{read_manifest, read_config, open_layer, registry_free}, link, request};
    list_servers(self, name);
    pd_autobuffer pd_buffer top = {0};
    item first = {"manifests", name->digest ? name->digest : name->tag, .buffer = &top};
    if (fetch(self, &first, err) < 0 ||
        manifest_resolve(&self->base, &top, request->architecture, arena, contents, err) < 0) {
        registry_free(&self->base);
        return NULL;
    }
    contents->digest = digest_of(top.data, top.length);
    return &self->base;
}

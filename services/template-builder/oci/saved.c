#include "services/template-builder/oci/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "services/template-builder/disk/tar.h"
#include "services/template-builder/oci/reference.h"
#include "services/template-builder/oci/scratch.h"

#define DOCKER_LISTING "manifest.json"
#define OCI_LISTING "index.json"

enum { MAX_LINKS = 8 };

typedef struct saved {
    origin base;
    int spool;      /* the members' contents, one after the other */
    pd_map members; /* converter_members, by name */
} saved;

static int extract(saved *self, const image_settings *settings, const image_request *request,
                   pd_error *err)
{
    struct stat status;
    if (fstat(*request->archive_fd, &status) < 0)
        return pd_fail_errno(err, errno, "cannot measure it");
    if ((self->spool = scratch_file(settings, err)) < 0)
        return -1;
    pd_auto(converter_job) converter_job *job =
        converter_job_new(&settings->converter, request->still_wanted, request->user, err);
    const converter_request step = {
        CONVERTER_EXTRACT, {settings->max_size_mib * PD_MIB}, .length = (uint64_t)status.st_size};
    if (!job || converter_send(job, &step, (int[]){*request->archive_fd, self->spool}, 2, err) < 0)
        return -1;
    for (int count = 0; count <= CONVERTER_MAX_MEMBERS; count++) {
        pd_autofree converter_member *member = pd_new(converter_member);
        int more = converter_await(job, member, err);
        if (more <= 0)
            return more;
        converter_member *kept = pd_take(member);
        free(pd_map_put(&self->members, kept->name, kept));
    }
    return pd_fail(err, PD_INTERNAL, "the converter lists too many members");
}

static int find(const saved *self, const char *name, file_span *found, pd_error *err)
{
    char path[DISK_MAX_PATH + 1];
    if (tar_clean_path(name, path, err) < 0)
        return -1;
    const converter_member *member = pd_map_get(&self->members, path);
    for (int links = 0; member && *member->target && links < MAX_LINKS; links++)
        member = pd_map_get(&self->members, member->target);
    if (!member || *member->target)
        return image_invalid(err, "it lacks the file '%.200s'", name);
    *found = (file_span){self->spool, member->offset, member->length};
    return 0;
}

static int read_member(const saved *self, const char *name, pd_buffer *out, pd_error *err)
{
    file_span file;
    if (find(self, name, &file, err) < 0)
        return -1;
    if (file.length > IMAGE_MAX_DOCUMENT)
        return image_too_large(err, "%.200s has more than %zu MiB", name,
                               IMAGE_MAX_DOCUMENT / PD_MIB);
    while (file.length) {
        ssize_t count =
            file_span_read(&file, pd_buffer_reserve(out, file.length), file.length, err);
        if (count < 0)
            return -1;
        pd_buffer_commit(out, (size_t)count);
    }
    return 0;
}

static char *blob_name(const descriptor *blob)
{
    return pd_format("blobs/sha256/%s", blob->digest.text + strlen(DIGEST_PREFIX));
}

static int read_document(origin *base, const descriptor *wanted, pd_buffer *out, pd_error *err)
{
    pd_autofree char *name = blob_name(wanted);
    if (read_member((saved *)base, name, out, err) < 0)
        return -1;
    return descriptor_check(wanted, digest_of(out->data, out->length), out->length, err);
}

/* The converter checks a Docker archive's layers against the config. */
static int open_layer(origin *base, const descriptor *wanted, file_span *layer, pd_error *err)
{
    pd_autofree char *name = wanted->member ? pd_strdup(wanted->member) : blob_name(wanted);
    file_span file;
    digest found;
    if (find((saved *)base, name, &file, err) < 0)
        return -1;
    if (!wanted->member && (digest_of_file(file, &found, err) < 0 ||
                            descriptor_check(wanted, found, file.length, err) < 0))
        return -1;
    if ((file.fd = fcntl(file.fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return pd_fail_errno(err, errno, "cannot copy a descriptor");
    *layer = file;
    return 0;
}

static void saved_free(origin *base)
{
    saved *self = (saved *)base;
    pd_map_done(&self->members, free);
    pd_close(&self->spool);
    free(self);
}

/* Names in an archive were written by Docker's convention, whatever the default here is. */
static bool same_name(const char *wanted, const char *written)
{
    pd_autoarena pd_arena arena = {0};
    reference a, b;
    return written &&
           (pd_text_equal(wanted, written) ||
            (reference_parse(wanted, REGISTRY_HUB, &arena, &a, NULL) == 0 &&
             reference_parse(written, REGISTRY_HUB, &arena, &b, NULL) == 0 &&
             pd_text_equal(a.registry, b.registry) && pd_text_equal(a.repository, b.repository) &&
             pd_text_equal(a.tag, b.tag) && pd_text_equal(a.digest, b.digest)));
}

/* The names of an entry in either kind of listing, as a new array. */
static json_t *names_of(const json_t *entry)
{
    json_t *names = json_array();
    const json_t *annotations = json_object_get(entry, "annotations");
    json_array_extend(names, json_object_get(entry, "RepoTags"));
    json_array_append(names, json_object_get(annotations, "io.containerd.image.name"));
    json_array_append(names, json_object_get(annotations, "org.opencontainers.image.ref.name"));
    json_array_append(names, json_object_get(entry, "digest"));
    return names;
}

static const json_t *pick(const json_t *entries, const char *wanted, pd_error *err)
{
    enum { MAX_LISTED = 400 };
    if (pd_text_empty(wanted) && json_array_size(entries) == 1)
        return json_array_get(entries, 0);
    pd_autobuffer pd_buffer offered = {0};
    for (size_t i = 0; i < json_array_size(entries); i++) {
        pd_auto(json_t) json_t *names = names_of(json_array_get(entries, i));
        for (size_t j = 0; !pd_text_empty(wanted) && j < json_array_size(names); j++)
            if (same_name(wanted, json_string_value(json_array_get(names, j))))
                return json_array_get(entries, i);
        const char *first = json_string_value(json_array_get(names, 0));
        if (first && offered.length < MAX_LISTED)
            pd_buffer_printf(&offered, "%s%.100s", offered.length ? ", " : "", first);
    }
    pd_error_set(err, PD_NOT_FOUND, PD_REASON_IMAGE_NOT_FOUND,
                 "%s; it holds %zu images, with the names: %s",
                 pd_text_empty(wanted) ? "name the image to take" : "it has no image of that name",
                 json_array_size(entries), offered.length ? pd_buffer_text(&offered) : "none");
    return NULL;
}

static int read_docker(saved *self, const image_request *request, pd_arena *arena,
                       image_contents *contents, pd_error *err)
{
    pd_autobuffer pd_buffer text = {0}, config = {0};
    pd_auto(json_t) json_t *listing = NULL;
    const json_t *entry;
    if (read_member(self, DOCKER_LISTING, &text, err) < 0 ||
        json_read(&text, DOCKER_LISTING, &listing, err) < 0 ||
        !(entry = pick(listing, request->reference, err)) ||
        read_member(self, json_text(entry, "Config"), &config, err) < 0 ||
        config_read(&config, request->architecture, arena, &contents->config, err) < 0)
        return -1;
    const json_t *names = json_object_get(entry, "Layers");
    size_t count = contents->config.layer_count;
    if (json_array_size(names) != count)
        return image_invalid(err, DOCKER_LISTING " has %zu layers, and the config %zu",
                             json_array_size(names), count);
    contents->digest = contents->config.digest;
    contents->layers = pd_arena_array(arena, count, sizeof(descriptor));
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        file_span file;
        if (find(self, name, &file, err) < 0)
            return -1;
        contents->layers[i] =
            (descriptor){contents->config.diff_ids[i], file.length, pd_arena_strdup(arena, name)};
    }
    return 0;
}

/* Whether the entries are one image's platforms, and not several images. */
static bool lists_platforms(const json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *platform = json_object_get(json_array_get(entries, i), "platform");
        if (!platform ||
            (i && json_equal(platform, json_object_get(json_array_get(entries, 0), "platform"))))
            return false;
    }
    return json_array_size(entries) > 1;
}

static int read_oci(saved *self, const image_request *request, pd_arena *arena,
                    image_contents *contents, pd_error *err)
{
    pd_autobuffer pd_buffer top = {0};
    pd_auto(json_t) json_t *listing = NULL;
    if (read_member(self, OCI_LISTING, &top, err) < 0 ||
        json_read(&top, OCI_LISTING, &listing, err) < 0)
        return -1;
    const json_t *entries = json_object_get(listing, "manifests");
    if (!pd_text_empty(request->reference) || !lists_platforms(entries)) {
        const json_t *entry = pick(entries, request->reference, err);
        descriptor wanted;
        pd_buffer_truncate(&top, 0);
        if (!entry || descriptor_read(entry, &wanted, err) < 0 ||
            read_document(&self->base, &wanted, &top, err) < 0)
            return -1;
    }
    contents->digest = digest_of(top.data, top.length);
    return manifest_resolve(&self->base, &top, request->architecture, arena, contents, err);
}

/* Docker now writes both listings, and its index can name platforms that it has left out. */
static int read_listing(saved *self, const image_request *request, pd_arena *arena,
                        image_contents *contents, pd_error *err)
{
    if (pd_map_get(&self->members, DOCKER_LISTING))
        return read_docker(self, request, arena, contents, err);
    if (pd_map_get(&self->members, OCI_LISTING))
        return read_oci(self, request, arena, contents, err);
    return image_invalid(err, "it has neither " OCI_LISTING " nor " DOCKER_LISTING
                              "; make it with `docker save`, not `docker export`");
}

origin *saved_open(const image_settings *settings, const image_request *request, pd_arena *arena,
                   image_contents *contents, pd_error *err)
{
    saved *self = pd_new(saved);
    *self = (saved){{read_document, read_document, open_layer, saved_free}, -1};
    if (extract(self, settings, request, err) < 0 ||
        read_listing(self, request, arena, contents, err) < 0) {
        saved_free(&self->base);
        return NULL;
    }
    return &self->base;
}

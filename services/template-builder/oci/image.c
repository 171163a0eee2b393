#include "services/template-builder/oci/image.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "services/template-builder/oci/registry.h"
#include "services/template-builder/oci/report.h"
#include "services/template-builder/oci/saved.h"
#include "services/template-builder/oci/scratch.h"
#include "services/template-builder/oci/shelf.h"
#include "services/template-builder/oci/upload.h"

enum { SHELF_LIFETIME_MS = 10 * 60 * 1000 };

struct images {
    const image_settings *settings;
    shelf *recent;
    uplink *link;
    struct utsname system;
};

struct image {
    const image_settings *settings;
    shelf *recent;
    image_request request;
    const char *title; /* for errors */
    reference name;
    origin *from; /* NULL for the empty image */
    image_contents contents;
    image_info info;
    file_span disk;
    pd_arena arena;
};

int images_prepare(image_settings *settings, pd_error *err)
{
    pd_autofree char *program = pd_sibling_program(CONVERTER_PROGRAM);
    return converter_start(program, &settings->converter, err);
}

images *images_new(const image_settings *settings, pd_error *err)
{
    pd_auto(images) images *self = pd_new(images);
    self->settings = settings;
    self->recent = shelf_new(settings->cache_mib * PD_MIB, SHELF_LIFETIME_MS);
    uname(&self->system);
    pd_autoclose int trial = -1;
    if (converter_confine(&settings->converter, err) < 0 ||
        (trial = scratch_file(settings, err)) < 0 || !(self->link = uplink_new(settings, err)))
        return NULL;
    return pd_take(self);
}

void images_free(images *self)
{
    if (!self)
        return;
    converter_stop(&self->settings->converter);
    shelf_free(self->recent);
    if (self->link)
        uplink_free(self->link);
    free(self);
}

int images_scratch_file(const images *self, pd_error *err)
{
    return scratch_file(self->settings, err);
}

static int blame(const image *self, pd_error *err)
{
    pd_error_prefix(err, "%s", self->title);
    if (err)
        report_defuse(err->message);
    return -1;
}

static int open_empty(image *self, pd_error *err)
{
    pd_autobuffer pd_buffer config = {0};
    pd_buffer_append_text(&config, "{\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[]}}");
    int result =
        config_read(&config, self->request.architecture, &self->arena, &self->contents.config, err);
    self->contents.digest = self->contents.config.digest;
    self->info.pinned = IMAGE_EMPTY;
    return result;
}

static int open_archive(image *self, pd_error *err)
{
    self->title = "the image's archive";
    self->from = saved_open(self->settings, &self->request, &self->arena, &self->contents, err);
    self->info.pinned = self->contents.digest.text;
    return self->from ? 0 : blame(self, err);
}

static int open_remote(image *self, uplink *link, pd_error *err)
{
    const image_request *request = &self->request;
    if (reference_parse(request->reference, link->default_registry, &self->arena, &self->name,
                        err) < 0)
        return -1;
    if (pd_text_empty(request->username) && !pd_text_empty(request->password))
        return pd_fail(err, PD_INVALID_ARGUMENT, "a registry's password needs a username");
    self->from = registry_open(link, request, &self->name, &self->arena, &self->contents, err);
    self->info.pinned = reference_pin(&self->name, self->contents.digest.text, &self->arena);
    return self->from ? 0 : blame(self, err);
}

/* The config names each layer's contents, and all else that goes into a snapshot. */
static int summarize(image *self, pd_error *err)
{
    const image_config *config = &self->contents.config;
    const char *identity = pd_arena_format(&self->arena, "%d %s %s", DISK_FORMAT,
                                           self->request.architecture, config->digest.text);
    digest key = digest_of(identity, strlen(identity));
    self->info = (image_info){
        .pinned = self->info.pinned,
        .digest = self->contents.digest.text,
        .key = pd_arena_strdup(&self->arena, key.text + strlen(DIGEST_PREFIX)),
        .user = config->user,
        .workdir = config->workdir,
        .env = config->env,
        .entrypoint = config->entrypoint,
        .command = config->command,
    };
    uint64_t limit = self->settings->max_size_mib * PD_MIB;
    for (size_t i = 0; i < config->layer_count; i++)
        if ((self->info.download_bytes += self->contents.layers[i].size) > limit)
            return image_over_size(limit, err);
    return 0;
}

image *image_open(images *self, const image_request *request, pd_error *err)
{
    pd_assert(!pd_text_empty(request->tenant_id));
    pd_auto(image) image *opened = pd_new(image);
    *opened = (image){self->settings, self->recent, *request, .disk.fd = -1};
    if (pd_text_empty(request->architecture))
        opened->request.architecture = self->system.machine;
    if (!request->reference)
        opened->request.reference = "";
    opened->title = pd_arena_format(&opened->arena, "the image %.300s", opened->request.reference);

    int result = request->archive_fd ? open_archive(opened, err)
                 : pd_text_equal(request->reference, IMAGE_EMPTY)
                     ? open_empty(opened, err)
                     : open_remote(opened, self->link, err);
    if (result == 0 && summarize(opened, err) < 0)
        result = blame(opened, err);
    return result < 0 ? NULL : pd_take(opened);
}

void image_free(image *self)
{
    if (!self)
        return;
    if (self->from)
        self->from->free(self->from);
    pd_close(&self->disk.fd);
    pd_arena_done(&self->arena);
    free(self);
}

const image_info *image_describe(const image *self)
{
    return &self->info;
}

/* Knowing a layer's digest gets a tenant nothing that it has not had from that registry. */
static int open_layer(image *self, const descriptor *wanted, file_span *layer, pd_error *err)
{
    if (!self->name.registry)
        return self->from->open_layer(self->from, wanted, layer, err);
    pd_autofree char *key =
        pd_format("layer %s %s %s %ju", self->request.tenant_id, self->name.registry,
                  wanted->digest.text, (uintmax_t)wanted->size);
    *layer = (file_span){.length = wanted->size};
    int found = shelf_take(self->recent, key, &self->request, &layer->fd, err);
    if (found != 0)
        return found < 0 ? -1 : 0;
    if (self->from->open_layer(self->from, wanted, layer, err) < 0) {
        shelf_give_up(self->recent, key);
        return -1;
    }
    shelf_put(self->recent, key, layer->fd, layer->length);
    return 0;
}

/* Each layer is fetched while the one before is unpacked. The job has one request under way on
 * entry, and none after a success. */
static int apply_layers(image *self, converter_job *job, pd_error *err)
{
    size_t count = self->contents.config.layer_count;
    for (size_t i = 0;; i++) {
        file_span layer = {-1};
        if (i < count) {
            const descriptor *wanted = &self->contents.layers[i];
            image_report(&self->request, "layer %zu of %zu, %.1f MiB", i + 1, count,
                         (double)wanted->size / PD_MIB);
            if (open_layer(self, wanted, &layer, err) < 0)
                return pd_wrap(err, "layer %zu", i + 1);
        }
        pd_autoclose int fd = layer.fd;
        if (converter_await(job, NULL, err) < 0)
            return i ? pd_wrap(err, "layer %zu", i) : -1;
        if (i == count)
            return 0;
        const converter_request step = {CONVERTER_APPLY, .offset = layer.offset,
                                        .length = layer.length,
                                        .diff_id = self->contents.config.diff_ids[i]};
        if (converter_send(job, &step, &fd, 1, err) < 0)
            return -1;
    }
}

static int write_disk(image *self, int fd, pd_error *err)
{
    const image_settings *settings = self->settings;
    pd_auto(converter_job) converter_job *job = converter_job_new(
        &settings->converter, self->request.still_wanted, self->request.user, err);
    const converter_request first = {CONVERTER_BEGIN,
                                     {settings->max_size_mib * PD_MIB, settings->max_entries}};
    converter_request last = {CONVERTER_FINISH};
    pd_text_copy(last.workdir, sizeof last.workdir, self->info.workdir);
    if (!job || converter_send(job, &first, &fd, 1, err) < 0 || apply_layers(self, job, err) < 0 ||
        converter_send(job, &last, NULL, 0, err) < 0)
        return -1;
    return converter_await(job, NULL, err);
}

int image_convert(image *self, uint32_t *disk_mib, pd_error *err)
{
    pd_autoclose int fd = scratch_file(self->settings, err);
    if (fd < 0 || write_disk(self, fd, err) < 0)
        return blame(self, err);
    off_t size = lseek(fd, 0, SEEK_END);
    if (size <= 0 || (uint64_t)size % PD_MIB || (uint64_t)size / PD_MIB > 2 * DISK_MAX_SIZE_MIB) {
        pd_error_set(err, PD_INTERNAL, "", "the converter left a disk of %jd bytes",
                     (intmax_t)size);
        return blame(self, err);
    }
    pd_close(&self->disk.fd);
    self->disk = (file_span){pd_take_fd(&fd), 0, (uint64_t)size};
    *disk_mib = (uint32_t)(self->disk.length / PD_MIB);
    return 0;
}

int image_disk_fd(const image *self)
{
    return self->disk.fd;
}

/* The store keeps a page twice if two uploads bring it at once, so one that brings a layer for the
 * first time goes ahead of the others that have it. All claim in the same order. */
static int claim_layers(image *self, pd_map *claims, pd_error *err)
{
    pd_map keys = {0};
    for (size_t i = 0; i < self->contents.config.layer_count; i++) {
        char *key = pd_arena_format(&self->arena, "stored %s %s", self->request.tenant_id,
                                    self->contents.config.diff_ids[i].text);
        pd_map_put(&keys, key, key);
    }
    pd_autofree char **sorted = (char **)pd_map_values(&keys);
    pd_map_done(&keys, NULL);
    for (char **key = sorted; *key; key++) {
        int found = shelf_take(self->recent, *key, &self->request, &(int){0}, err);
        if (found < 0)
            return -1;
        if (!found)
            pd_map_put(claims, *key, *key);
    }
    return 0;
}

static void end_claims(image *self, pd_map *claims, bool stored)
{
    pd_autofree char **keys = (char **)pd_map_values(claims);
    for (char **key = keys; *key; key++) {
        if (stored)
            shelf_put(self->recent, *key, -1, 0);
        else
            shelf_give_up(self->recent, *key);
    }
    pd_map_done(claims, NULL);
}

int image_upload(image *self, const image_destination *to, uint64_t *stored_bytes, pd_error *err)
{
    pd_assert(self->disk.fd >= 0);
    image_report(&self->request, "storing the disk");
    pd_map claims = {0};
    bool stored = claim_layers(self, &claims, err) == 0 &&
                  upload_disk(self->disk, &self->info, &self->request, to, stored_bytes, err) == 0;
    end_claims(self, &claims, stored);
    if (stored)
        return 0;
    pd_error_prefix(err, "cannot store its disk");
    return blame(self, err);
}

#include "tests/unit/images/bench.h"

#include "common/message/message.h"

static void note(void *user, const char *line)
{
    pd_buffer_printf(&((bench *)user)->reports, "%s\n", line);
}

int bench_setup(void **state)
{
    bench *self = *state = pd_new(bench);
    self->home = mock_start("127.0.0.1", NULL);
    self->other = mock_start("127.0.0.2", NULL);
    self->third = mock_start("127.0.0.3", NULL);
    self->settings = (image_settings){
        .scratch_dir = "/var/tmp",
        .default_registry = mock_authority(self->home),
        .plain_http = TEXT(self, "%s, %s %s", mock_authority(self->home),
                           mock_authority(self->other), mock_authority(self->third)),
        .timeout_ms = 60000,
        .max_size_mib = 64,
        .max_entries = 1000,
    };
    self->grant = pd_message_new(&self->arena, &paddock__v1__network_grant__descriptor);
    self->grant->open_ranges = pd_arena_array(&self->arena, 8, sizeof(void *));
    self->request = (image_request){.tenant_id = "ann",
                                    .architecture = "x86_64",
                                    .grant = self->grant,
                                    .report = note,
                                    .user = self};
    return 0;
}

int bench_teardown(void **state)
{
    pd_autofree bench *self = *state;
    image_free(self->opened);
    images_free(self->library);
    mock_stop(self->home);
    mock_stop(self->other);
    mock_stop(self->third);
    pd_buffer_done(&self->reports);
    pd_arena_done(&self->arena);
    return 0;
}

void bench_grant(bench *self, mock *server)
{
    Paddock__V1__OpenRange *range =
        pd_message_new(&self->arena, &paddock__v1__open_range__descriptor);
    char *address = TEXT(self, "%s", mock_authority(server));
    range->cidr = strsep(&address, ":");
    range->ports = pd_arena_array(&self->arena, 1, sizeof(char *));
    range->ports[range->n_ports++] = address;
    self->grant->open_ranges[self->grant->n_open_ranges++] = range;
}

int bench_start(bench *self)
{
    assert_ok(converter_start(CONVERTER_PATH, &self->settings.converter, &self->err), &self->err);
    return (self->library = images_new(&self->settings, &self->err)) ? 0 : -1;
}

int bench_open(bench *self, const char *reference)
{
    if (!self->library)
        assert_ok(bench_start(self), &self->err);
    image_free(self->opened);
    self->request.reference = reference;
    return (self->opened = image_open(self->library, &self->request, &self->err)) ? 0 : -1;
}

int bench_pull(bench *self, const char *reference)
{
    if (bench_open(self, reference) < 0)
        return -1;
    return image_convert(self->opened, &(uint32_t){0}, &self->err);
}

void assert_pulls(bench *self, const char *reference, const char *listing)
{
    assert_ok(bench_pull(self, reference), &self->err);
    assert_string_equal(disk_listing(image_disk_fd(self->opened), &self->arena), listing);
}

void assert_fails(bench *self, const char *reference, const char *reason, const char *words)
{
    if (bench_pull(self, reference) == 0)
        fail_msg("it did not fail with '%s'", words);
    assert_contains(self->err.message, words);
    assert_string_equal(self->err.reason, reason);
}

const char *digest_text(bench *self, bytes blob)
{
    digest found = digest_of(blob.data, blob.length);
    return TEXT(self, "%s", found.text);
}

const char *describe(bench *self, bytes blob)
{
    return TEXT(self, "\"digest\":\"%s\",\"size\":%zu", digest_text(self, blob), blob.length);
}

sample sample_around(bench *self, bytes tar, const char *filter, const char *architecture,
                     const char *settings)
{
    sample made = {tar, compressed(tar, filter, &self->arena)};
    made.config = bytes_of(TEXT(self,
                                "{\"os\":\"linux\",\"architecture\":\"%s\",\"config\":%s,"
                                "\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[\"%s\"]}}",
                                architecture, settings, digest_text(self, tar)));
    made.manifest = bytes_of(
        TEXT(self,
             "{\"schemaVersion\":2,"
             "\"config\":{\"mediaType\":\"application/vnd.docker.container.image.v1+json\",%s},"
             "\"layers\":[{\"mediaType\":\"application/vnd.oci.made.layer.v1.tar+%s\",%s}]}",
             describe(self, made.config), filter, describe(self, made.layer)));
    return made;
}

sample sample_of(bench *self, const char *text, const char *architecture, const char *settings)
{
    return sample_around(self, TAR(&self->arena, {"f", text}), "gzip", architecture, settings);
}

void bench_publish(bench *self, mock *server, const char *repository, sample made,
                   const char *only_if)
{
    const route routes[] = {
        {"manifests/latest", made.manifest},
        {TEXT(self, "manifests/%s", digest_text(self, made.manifest)), made.manifest},
        {TEXT(self, "blobs/%s", digest_text(self, made.config)), made.config},
        {TEXT(self, "blobs/%s", digest_text(self, made.layer)), made.layer},
    };
    for (size_t i = 0; i < PD_COUNT(routes); i++)
        mock_add(server, (route){TEXT(self, "/v2/%s/%s", repository, routes[i].target),
                                 routes[i].body, .only_if = only_if});
}

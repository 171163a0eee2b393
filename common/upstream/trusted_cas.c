#include "common/upstream/trusted_cas.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/user_text.h"

/* For all of them together, which must fit in one message. */
#define MAX_SIZE (2 * PD_MIB)

PD_DEFINE_CLEANUP(BIO, BIO_free)

typedef struct source {
    const char *path;
    const char *key; /* of the setting that names it; NULL for a file in the folder */
    bool is_system;
} source;

static bool is_certificate(const unsigned char *der, long length)
{
    X509 *certificate = d2i_X509(NULL, &der, length);
    X509_free(certificate);
    return certificate != NULL;
}

/* Parsing the system's hundreds would hold up the loop, and they are well kept. */
static int copy_pem_blocks(const source *file, BIO *in, BIO *out, pd_error *err)
{
    char *label, *header;
    unsigned char *der;
    long length;
    bool good = true;
    while (good && PEM_read_bio(in, &label, &header, &der, &length) == 1) {
        if (strcmp(label, PEM_STRING_X509) == 0)
            good = (file->is_system || is_certificate(der, length)) &&
                   PEM_write_bio(out, PEM_STRING_X509, "", der, length) > 0;
        OPENSSL_free(label);
        OPENSSL_free(header);
        OPENSSL_clear_free(der, (size_t)length);
    }
    if (!good || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s holds a damaged certificate", file->path);
    return 0;
}

static int add_file(pd_trusted_cas *self, const source *file, pd_error *err)
{
    pd_autobuffer pd_buffer bytes = {0};
    if (pd_refuse_utf16(file->path, err) < 0 ||
        pd_file_read(AT_FDCWD, file->path, MAX_SIZE, &bytes, err) < 0)
        return -1;
    const char *text = pd_buffer_text(&bytes);
    pd_auto(BIO) BIO *in = BIO_new_mem_buf(text, (int)bytes.length);
    pd_auto(BIO) BIO *out = BIO_new(BIO_s_mem());
    pd_assert(in && out);
    int result = 0;
    if (is_certificate(bytes.data, (long)bytes.length))
        PEM_write_bio(out, PEM_STRING_X509, "", bytes.data, (long)bytes.length);
    else
        result = copy_pem_blocks(file, in, out, err);
    ERR_clear_error();
    if (result < 0)
        return -1;

    char *pem;
    size_t length = (size_t)BIO_get_mem_data(out, &pem);
    if (length == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s holds no certificate in PEM or DER form",
                       file->path);
    if (self->pem.length + length > MAX_SIZE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "with %s, the CAs come to more than %zu MiB",
                       file->path, MAX_SIZE / PD_MIB);
    pd_buffer_append(&self->pem, pem, length);
    return 0;
}

/* Ended by a NULL path. A folder that cannot be listed is given as a file, and fails as one. */
static source *list_sources(const pd_trusted_cas *self, pd_arena *arena)
{
    size_t count = 0;
    char **names = self->extra_path
                       ? pd_directory_list(AT_FDCWD, self->extra_path, arena, &count, NULL)
                       : NULL;
    source *sources = pd_arena_array(arena, count + 3, sizeof *sources);
    source *next = sources;
    if (self->system_file)
        *next++ = (source){self->system_file, "upstream.system_cas", true};
    if (self->extra_path && !names)
        *next++ = (source){self->extra_path, "upstream.extra_cas"};
    for (size_t i = 0; names && i < count; i++) {
        const char *path = pd_arena_format(arena, "%s/%s", self->extra_path, names[i]);
        struct stat status;
        if (names[i][0] != '.' && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            *next++ = (source){path};
    }
    return sources;
}

/* Returns whether it differs from the last. */
static bool renew_stamp(pd_trusted_cas *self, const source *sources)
{
    pd_autobuffer pd_buffer before = pd_buffer_take(&self->stamp);
    for (const source *file = sources; file->path; file++) {
        struct stat status = {0};
        stat(file->path, &status);
        pd_buffer_printf(&self->stamp, "%s %ju %jd %jd.%ld\n", file->path, (uintmax_t)status.st_ino,
                         (intmax_t)status.st_size, (intmax_t)status.st_ctim.tv_sec,
                         status.st_ctim.tv_nsec);
    }
    return !pd_text_equal(pd_buffer_text(&before), pd_buffer_text(&self->stamp));
}

/* With `err` NULL, every failure is a warning. */
static int add_all(pd_trusted_cas *self, const source *sources, pd_error *err)
{
    pd_buffer_done(&self->pem);
    for (const source *file = sources; file->path; file++) {
        pd_error cause;
        if (add_file(self, file, &cause) == 0)
            continue;
        if (err && file->key)
            return pd_fail(err, cause.code, "%s: %s", file->key, cause.message);
        pd_log_warn("a file of CAs is left out: %s", cause.message);
    }
    return 0;
}

int pd_trusted_cas_load(pd_trusted_cas *self, const char *system_file, const char *extra_path,
                        pd_error *err)
{
    *self = (pd_trusted_cas){system_file, extra_path};
    pd_autoarena pd_arena arena = {0};
    const source *sources = list_sources(self, &arena);
    renew_stamp(self, sources);
    return add_all(self, sources, err);
}

bool pd_trusted_cas_review(pd_trusted_cas *self)
{
    pd_autoarena pd_arena arena = {0};
    const source *sources = list_sources(self, &arena);
    if (!renew_stamp(self, sources))
        return false;
    add_all(self, sources, NULL);
    return true;
}

void pd_trusted_cas_done(pd_trusted_cas *self)
{
    pd_buffer_done(&self->stamp);
    pd_buffer_done(&self->pem);
}

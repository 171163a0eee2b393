#include "services/guest-agent/egress/trust.h"

#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "services/guest-agent/boot/image.h"
#include "services/guest-agent/egress/layout.h"
#include "services/guest-agent/egress/variables.h"

#define MAX_BUNDLE_SIZE (8 * PD_MIB)
#define HASHED_DIR "/etc/ssl/certs"
#define USUAL_BUNDLE "/etc/ssl/certs/ca-certificates.crt"
#define ANCHOR "/paddock-interception.crt"
#define USUAL_ANCHORS "/usr/local/share/ca-certificates"
#define SUDO_SETTINGS "/etc/sudoers.d/00-paddock"

/* The first that an image has is its main one. */
static const char *const system_bundles[] = {
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* RHEL and Fedora */
    USUAL_BUNDLE,                                        /* Debian, Alpine and Arch */
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem", /* SUSE */
    "/etc/ssl/cert.pem",
};

static const char *const other_bundles[] = {
    "/etc/pki/ca-trust/extracted/openssl/ca-bundle.trust.crt",
    "/{usr,usr/local,opt/*}/lib/python3*/{site,dist}-packages/certifi/cacert.pem",
    "/opt/*/ssl/cacert.pem", /* conda */
};

/* Beside USUAL_ANCHORS, which is made if need be, for a ca-certificates that is installed later. */
static const char *const other_anchors[] = {
    "/etc/pki/ca-trust/source/anchors",
    "/etc/pki/trust/anchors",
    "/etc/ca-certificates/trust-source/anchors",
};

typedef struct installation {
    const InstallTrustRequest *kit;
    pd_buffer previous; /* the last CA's certificate, if any */
    pd_error failure;   /* the first */
} installation;

/* Where a step reports. */
static pd_error *report(installation *job)
{
    return job->failure.code == PD_OK ? &job->failure : NULL;
}

/* A pipe or a device in a file's place would block. */
static bool has_contents(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_size > 0;
}

static int put(const char *path, const void *data, size_t length, mode_t mode, pd_error *err)
{
    pd_autofree char *copy = pd_strdup(path);
    if (image_make_directory(dirname(copy), err) < 0)
        return -1;
    return pd_file_replace(AT_FDCWD, path, data, length, mode, false, err);
}

static int put_text(const char *path, const char *text, pd_error *err)
{
    return put(path, text, strlen(text), 0644, err);
}

static bool holds(const pd_buffer *bundle, const char *certificate)
{
    return memmem(bundle->data, bundle->length, certificate, strlen(certificate)) != NULL;
}

/* Returns whether it found any. */
static bool take_out(pd_buffer *bundle, const pd_buffer *unwanted)
{
    size_t before = bundle->length;
    for (uint8_t *at;
         (at = memmem(bundle->data, bundle->length, unwanted->data, unwanted->length));) {
        size_t rest = bundle->length - (size_t)(at - bundle->data) - unwanted->length;
        memmove(at, at + unwanted->length, rest);
        pd_buffer_truncate(bundle, bundle->length - unwanted->length);
    }
    return bundle->length != before;
}

/* Bundles are often links to one another, so it changes only what is wrong, and keeps the links. */
static int amend_bundle(const installation *job, const char *path, pd_error *err)
{
    struct stat status;
    pd_autofree char *file = realpath(path, NULL);
    pd_autobuffer pd_buffer bundle = {0};
    if (!file || !has_contents(file, &status))
        return 0;
    if (pd_file_read(AT_FDCWD, file, MAX_BUNDLE_SIZE, &bundle, err) < 0)
        return -1;
    bool changed = job->previous.length && take_out(&bundle, &job->previous);
    if (!holds(&bundle, job->kit->certificate)) {
        bool ends_line = bundle.length == 0 || bundle.data[bundle.length - 1] == '\n';
        pd_buffer_printf(&bundle, "%s%s", ends_line ? "" : "\n", job->kit->certificate);
        changed = true;
    }
    return changed ? put(file, bundle.data, bundle.length, status.st_mode & 0777, err) : 0;
}

static void amend_bundles(installation *job)
{
    for (size_t i = 0; i < PD_COUNT(system_bundles); i++)
        amend_bundle(job, system_bundles[i], report(job));
    for (size_t i = 0; i < PD_COUNT(other_bundles); i++) {
        pd_cleanup(globfree) glob_t found = {0};
        glob(other_bundles[i], GLOB_BRACE, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++)
            amend_bundle(job, found.gl_pathv[j], report(job));
    }
}

static int make_link(const char *target, const char *path, pd_error *err)
{
    if ((unlink(path) < 0 && errno != ENOENT) || symlink(target, path) < 0)
        return pd_fail_errno(err, errno, "cannot make the link %s", path);
    return 0;
}

/* A link follows whatever a user adds to the image's bundle later. */
static int link_main_bundle(const InstallTrustRequest *kit, pd_error *err)
{
    struct stat status;
    for (size_t i = 0; i < PD_COUNT(system_bundles); i++)
        if (has_contents(system_bundles[i], &status))
            return make_link(system_bundles[i], OWN_BUNDLE, err);
    pd_autofree char *bundle = pd_format("%s%s", kit->public_roots, kit->certificate);
    return put_text(USUAL_BUNDLE, bundle, err) < 0 ? -1 : make_link(USUAL_BUNDLE, OWN_BUNDLE, err);
}

static void add_anchors(installation *job)
{
    const InstallTrustRequest *kit = job->kit;
    put_text(USUAL_ANCHORS ANCHOR, kit->certificate, report(job));
    for (size_t i = 0; i < PD_COUNT(other_anchors); i++) {
        pd_autofree char *path = pd_format("%s" ANCHOR, other_anchors[i]);
        if (access(other_anchors[i], F_OK) == 0)
            put_text(path, kit->certificate, report(job));
    }
    /* For an OpenSSL that reads only the folder. */
    pd_autofree char *hashed = pd_format(HASHED_DIR "/%s.0", kit->subject_hash);
    if (access(HASHED_DIR, F_OK) == 0 && access(hashed, F_OK) < 0)
        make_link(OWN_AUTHORITY, hashed, report(job));
}

/* Not env_keep, with which anybody whom sudo lets run one Java program could run any code. */
static int tell_sudo(pd_error *err)
{
    static const char settings[] = "Defaults env_file=" OWN_ENVIRONMENT "\n";
    pd_autobuffer pd_buffer lines = {0};
    for (const struct trust_variable *each = trust_variables; each->name; each++)
        pd_buffer_printf(&lines, "%s=%s\n", each->name, each->value);
    if (put_text(OWN_ENVIRONMENT, pd_buffer_text(&lines), err) < 0)
        return -1;
    return put(SUDO_SETTINGS, settings, strlen(settings), 0440, err);
}

/* Leaves it empty unless it is one whole certificate, and another than the new one. */
static void read_previous(installation *job)
{
    struct stat status;
    if (!has_contents(OWN_AUTHORITY, &status) ||
        pd_file_read(AT_FDCWD, OWN_AUTHORITY, 64 * PD_KIB, &job->previous, NULL) < 0 ||
        !holds(&job->previous, "-----BEGIN CERTIFICATE-----") ||
        holds(&job->previous, job->kit->certificate))
        pd_buffer_done(&job->previous);
}

int trust_install(const InstallTrustRequest *kit, pd_error *err)
{
    installation job = {kit};
    read_previous(&job);
    amend_bundles(&job);
    pd_buffer_done(&job.previous);
    put_text(OWN_AUTHORITY, kit->certificate, report(&job));
    put(OWN_TRUSTSTORE, kit->java_truststore.data, kit->java_truststore.len, 0644, report(&job));
    link_main_bundle(kit, report(&job));
    add_anchors(&job);
    if (trust_is_installed())
        tell_sudo(report(&job));
    return job.failure.code == PD_OK ? 0 : pd_fail_with(err, &job.failure);
}

bool trust_is_installed(void)
{
    struct stat status;
    return has_contents(OWN_AUTHORITY, &status) && has_contents(OWN_BUNDLE, &status) &&
           has_contents(OWN_TRUSTSTORE, &status);
}

#include "cli/fleet/checks.h"

#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cli/fleet/kernel_config.h"
#include "cli/fleet/nats.h"
#include "cli/fleet/postgres.h"
#include "cli/fleet/secrets.h"
#include "cli/fleet/services.h"
#include "common/base/text.h"
#include "common/vmm/vmm.h"

#define FORMAT(s, ...) pd_arena_format((s)->fleet->arena, __VA_ARGS__)

enum { LEAST_FREE_MIB = 1024, AMPLE_FREE_MIB = 10240 };

typedef struct survey {
    const fleet *fleet;
    findings *found;
} survey;

static void note(survey *s, const char *check, verdict result, const char *detail,
                 const char *remedy)
{
    pd_assert(s->found->count < MAX_FINDINGS);
    s->found->items[s->found->count++] =
        (finding){check, result, FORMAT(s, "%s", detail), result == VERDICT_OK ? "" : remedy};
}

/* For lookups whose error names the remedy. */
static void note_lookup(survey *s, const char *check, const char *found, const pd_error *err)
{
    note(s, check, found ? VERDICT_OK : VERDICT_FAILED, found ? found : err->message, "");
}

static void note_vmm(survey *s, const char *check, const pd_vmm_program *program,
                     const char *remedy)
{
    const pd_vmm_version *v = &program->version;
    if (*program->problem)
        note(s, check, VERDICT_WARNING, program->problem, remedy);
    else
        note(s, check, VERDICT_OK,
             FORMAT(s, "%u.%u.%u at %s", v->major, v->minor, v->patch, program->path), "");
}

static void check_runtime(survey *s)
{
    const fleet_settings *settings = &s->fleet->settings;
    pd_vmm_findings vmm;
    pd_vmm_probe(settings->firecracker, &vmm);
    note(s, "kvm", *vmm.kvm_problem ? VERDICT_WARNING : VERDICT_OK,
         *vmm.kvm_problem ? vmm.kvm_problem : "/dev/kvm works",
         "turn on virtualization in the firmware, or use a machine with nested virtualization");
    note_vmm(s, "qemu", &vmm.qemu, "install the package 'qemu-system-x86'");
    note_vmm(s, "firecracker", &vmm.firecracker,
             "for production, install its makers' release in PATH or set PADDOCK_FIRECRACKER");
    note_vmm(s, "jailer", &vmm.jailer, "put the jailer of the same release beside Firecracker");
    note(s, "snapshots", *vmm.tracking_problem ? VERDICT_WARNING : VERDICT_OK,
         *vmm.tracking_problem ? vmm.tracking_problem : "write-protection finds the changed memory",
         "use Linux 6.7 or later, with userfaultfd");

    pd_vmm_choice choice;
    pd_error err;
    if (pd_vmm_choose(&vmm, settings->runtime, settings->allow_emulation, &choice, &err) < 0)
        note(s, "runtime", VERDICT_FAILED, err.message, "");
    else
        note(s, "runtime", choice.kind == PD_VMM_QEMU_EMULATED ? VERDICT_WARNING : VERDICT_OK,
             FORMAT(s, "%s: %s", pd_vmm_kind_name(choice.kind), choice.reason),
             "emulation is slow and no security boundary: give untrusted code a machine with KVM");
}

static void check_device(survey *s, const char *module, const char *path)
{
    struct stat status;
    bool present = stat(path, &status) == 0 && S_ISCHR(status.st_mode);
    note(s, module, present ? VERDICT_OK : VERDICT_FAILED,
         FORMAT(s, "%s is %s", path, present ? "present" : "missing"),
         FORMAT(s, "run 'modprobe %s', or give the container that device", module));
}

/* Only root could try it, and that would load modules; so this goes by how the kernel was built. */
static void check_netfilter(survey *s)
{
    static const char *const needed[] = {"CONFIG_NF_TABLES", "CONFIG_NF_TABLES_IPV4",
                                         "CONFIG_NFT_TPROXY", "CONFIG_NFT_REJECT_IPV4", NULL};
    const char *missing = NULL;
    if (kernel_config_find_missing(kernel_config_path(s->fleet->arena), needed, &missing) < 0)
        note(s, "nftables", VERDICT_WARNING, "the kernel's configuration is nowhere to be read",
             "if 'paddock up' fails, run 'modprobe -a nf_tables nft_tproxy nft_reject_ipv4'");
    else
        note(s, "nftables", missing ? VERDICT_FAILED : VERDICT_OK,
             missing ? FORMAT(s, "the kernel was built without %s", missing)
                     : "the kernel has nftables with TPROXY",
             "sandboxes' traffic is captured with it: use a distribution's usual kernel");
}

static bool is_mounted(const char *path, long magic)
{
    struct statfs status;
    return statfs(path, &status) == 0 && status.f_type == magic;
}

static void check_cgroups(survey *s)
{
    const char *version = is_mounted("/sys/fs/cgroup", CGROUP2_SUPER_MAGIC)         ? "version 2"
                          : is_mounted("/sys/fs/cgroup/memory", CGROUP_SUPER_MAGIC) ? "version 1"
                                                                                    : NULL;
    note(s, "cgroups", version ? VERDICT_OK : VERDICT_FAILED,
         version ? version : "no cgroups are mounted at /sys/fs/cgroup",
         "run 'mount -t cgroup2 none /sys/fs/cgroup'");
}

static void check_programs(survey *s)
{
    enum { OF_A_HOST = 5 };
    static const char *const needed[] = {
        "host-helper",       "host-worker",     "pager",       "egress-gateway", "egress-proxy",
        "credential-broker", "snapshot-store",  "governor",    "scheduler",      "api-gateway",
        "template-builder",  "image-converter", "tool-gateway"};
    bool joined = s->fleet->settings.joined_as;
    pd_error err;
    if (!joined) {
        note_lookup(s, "postgres", postgres_programs(s->fleet, &err), &err);
        note_lookup(s, "nats", nats_program(s->fleet, &err), &err);
    }
    const char *found = "";
    for (size_t i = 0; found && i < (joined ? OF_A_HOST : PD_COUNT(needed)); i++)
        found = service_program(s->fleet, needed[i], &err);
    note_lookup(s, "services", found ? dirname(FORMAT(s, "%s", found)) : NULL, &err);
}

static bool any_file_matches(const survey *s, const char *dir, const char *pattern)
{
    pd_autobuffer pd_buffer literal = {0};
    for (; *dir; dir++)
        pd_buffer_printf(&literal, "%s%c", strchr("*?[", *dir) ? "\\" : "", *dir);
    glob_t found = {0};
    bool any = glob(FORMAT(s, "%s/%s", pd_buffer_text(&literal), pattern), 0, NULL, &found) == 0;
    globfree(&found);
    return any;
}

static void check_images(survey *s)
{
    static const char *const needed[] = {"vmlinux", "initramfs.cpio", "modules.erofs",
                                         "templates/*/disk.raw", "templates/*/template.json"};
    const char *dir = s->fleet->settings.images_dir;
    const char *missing = NULL;
    for (size_t i = 0; !missing && i < PD_COUNT(needed); i++)
        missing = any_file_matches(s, dir, needed[i]) ? NULL : needed[i];
    note(s, "images", missing ? VERDICT_FAILED : VERDICT_OK,
         missing ? FORMAT(s, "the guest images in %s lack %s", dir, missing) : dir,
         "build them with 'sudo deploy/quickstart.sh', or name their folder with --images-dir");
}

bool path_is_plain(const char *path)
{
    for (const char *c = path; *c; c++)
        if ((unsigned char)*c < ' ' || strchr("\"\\,\x7f", *c))
            return false;
    return pd_utf8_valid(path, strlen(path));
}

/* The nearest folder above `path` that other users cannot pass through, or NULL. */
static const char *closed_parent(const survey *s, const char *path)
{
    struct stat status;
    for (char *dir = FORMAT(s, "%s", path); strlen(dir = dirname(dir)) > 1;)
        if (stat(dir, &status) == 0 && !(status.st_mode & S_IXOTH))
            return dir;
    return NULL;
}

static const char *path_problem(const survey *s)
{
    const fleet *f = s->fleet;
    const char *paths[] = {f->dir, f->settings.images_dir,
                           f->settings.firecracker ? f->settings.firecracker : ""};
    for (size_t i = 0; i < PD_COUNT(paths); i++)
        if (!path_is_plain(paths[i]))
            return FORMAT(s,
                          "the path %s has a double quote, comma, backslash or control character, "
                          "or is not UTF-8",
                          paths[i]);
    if (strlen(f->dir) > FLEET_MAX_DIR_LENGTH)
        return FORMAT(s, "the path %s is too long for the sockets below it: the limit is %d bytes",
                      f->dir, FLEET_MAX_DIR_LENGTH);
    const char *closed = closed_parent(s, f->dir);
    if (!closed && !pd_text_equal(f->settings.images_dir, fleet_path(f, "images")))
        closed = closed_parent(s, fleet_templates_dir(f));
    return closed ? FORMAT(s, "the services' users cannot pass through %s", closed) : NULL;
}

static void check_paths(survey *s)
{
    const char *problem = path_problem(s);
    note(s, "paths", problem ? VERDICT_FAILED : VERDICT_OK, problem ? problem : s->fleet->dir,
         "choose another with --state-dir or --images-dir, such as one below /var/lib");
}

static void check_disk_space(survey *s)
{
    struct statfs status = {0};
    char *dir = FORMAT(s, "%s", s->fleet->dir);
    while (statfs(dir, &status) < 0 && strlen(dir) > 1)
        dir = dirname(dir);
    uint64_t free_mib = status.f_bavail * (uint64_t)status.f_bsize / PD_MIB;
    verdict result = free_mib < LEAST_FREE_MIB   ? VERDICT_FAILED
                     : free_mib < AMPLE_FREE_MIB ? VERDICT_WARNING
                                                 : VERDICT_OK;
    note(s, "disk", result, FORMAT(s, "%.1f GiB is free in %s", (double)free_mib / 1024, dir),
         "snapshots and all that sandboxes write go there: free some space, or use --state-dir");
}

static void check_certificates(survey *s)
{
    if (!s->fleet->exists || s->fleet->settings.joined_as || geteuid() != 0)
        return;
    member_list members = fleet_members(s->fleet);
    pd_error err;
    bool good = true;
    for (size_t i = 0; good && i < members.count; i++)
        good = secrets_check_certificate(&members.items[i], &err) == 0;
    note(s, "certificates", good ? VERDICT_OK : VERDICT_WARNING,
         good ? "none is near expiry" : err.message,
         "'paddock down' and then 'paddock up' renew them");
}

void check_machine(const fleet *f, findings *out)
{
    survey s = {f, out};
    out->count = 0;
    check_paths(&s);
    check_runtime(&s);
    check_device(&s, "fuse", "/dev/fuse");
    check_device(&s, "tun", "/dev/net/tun");
    check_netfilter(&s);
    check_cgroups(&s);
    check_programs(&s);
    check_images(&s);
    check_disk_space(&s);
    check_certificates(&s);
}

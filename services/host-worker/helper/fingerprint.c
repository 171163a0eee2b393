#include "services/host-worker/helper/fingerprint.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/text.h"

enum { CPUID_SIGNATURE = 1, READ_STEP = 1 << 20 };

static int hash_image(crypto_generichash_state *hash, const char *folder, const char *name,
                      pd_error *err)
{
    pd_autofree char *path = pd_format("%s/%s", folder, name);
    pd_autofree uint8_t *chunk = pd_alloc(READ_STEP);
    pd_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = -1;
    while (fd >= 0 && (count = read(fd, chunk, READ_STEP)) > 0)
        crypto_generichash_update(hash, chunk, (size_t)count);
    if (count < 0)
        return pd_fail_errno(err, errno, "cannot read %s, which deploy/images/build.sh makes",
                             path);
    return 0;
}

/* Family, model and stepping. A guest on KVM has seen the CPU's features. */
static unsigned cpu_signature(void)
{
    unsigned signature = 0, unused;
    __get_cpuid(CPUID_SIGNATURE, &signature, &unused, &unused, &unused);
    return signature;
}

int fingerprint_host(const launch_host *host, char out[FINGERPRINT_SIZE], pd_error *err)
{
    if (sodium_init() < 0)
        return pd_fail(err, PD_INTERNAL, "libsodium cannot start");
    pd_vmm_version version = host->vmm.program.version;
    pd_autofree char *facts =
        pd_format("%s %u.%u.%u machine %d cpu %x %s\n", pd_vmm_kind_name(host->vmm.kind),
                  version.major, version.minor, version.patch, MACHINE_REVISION, cpu_signature(),
                  cpu_baseline_names[host->cpu]);
    uint8_t digest[FINGERPRINT_SIZE / 2];
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof digest);
    crypto_generichash_update(&hash, (const uint8_t *)facts, strlen(facts));
    if (hash_image(&hash, host->images_dir, MACHINE_KERNEL, err) < 0 ||
        hash_image(&hash, host->images_dir, MACHINE_INITRAMFS, err) < 0 ||
        hash_image(&hash, host->images_dir, MACHINE_MODULES, err) < 0)
        return -1;
    crypto_generichash_final(&hash, digest, sizeof digest);
    pd_hex_encode(out, digest, sizeof digest);
    return 0;
}

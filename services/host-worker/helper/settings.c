#include "services/host-worker/helper/settings.h"

#include "common/vmm/vmm.h"

#define AT(member) offsetof(helper_settings, member)

const pd_option helper_options[] = {
    {"host_dir", PD_OPTION_TEXT, AT(host_dir), "The folder for this host's VMs and snapshots.",
     .required = true},
    {"images_dir", PD_OPTION_TEXT, AT(images_dir),
     "The folder with the guests' kernel, initramfs and modules.", .required = true},
    {"worker_user", PD_OPTION_TEXT, AT(worker_user), "The host-worker's account.",
     .required = true},
    {"pager_user", PD_OPTION_TEXT, AT(pager_user), "The account to run the pager as.",
     .required = true},
    {"runtime.kind", PD_OPTION_CHOICE, AT(wish), "Which VMM to use.", "auto",
     .choices = pd_vmm_wish_names},
    {"runtime.allow_emulation", PD_OPTION_BOOL, AT(allow_emulation),
     "Whether QEMU may emulate the CPU where KVM is unusable.", "true"},
    {"runtime.firecracker", PD_OPTION_TEXT, AT(firecracker),
     "Firecracker's path, if it is not in PADDOCK_FIRECRACKER or on PATH."},
    {"vm.first_uid", PD_OPTION_NUMBER, AT(first_uid),
     "The first of the uids and gids for VMMs. No account may have them; other hosts may.",
     "1900000000", .min = 1000, .max = 4000000000},
    {"vm.uid_count", PD_OPTION_NUMBER, AT(uid_count), "How many of them there are.", "16384",
     .min = 1, .max = 1 << 20},
    {"limits.vmm_cpu_percent", PD_OPTION_NUMBER, AT(limits.vmm_cpu_percent),
     "The share of a core that a VMM may use beyond its vCPUs.", "50", .max = 1600},
    {"limits.vmm_memory", PD_OPTION_MEBIBYTES, AT(limits.vmm_memory_mib),
     "The memory that a VMM may use beyond its guest's.", "256M", .min = 16, .max = 65536},
    {"limits.vmm_threads", PD_OPTION_NUMBER, AT(limits.vmm_threads),
     "The threads that a VMM may have beyond its vCPUs.", "96", .min = 80, .max = 4096},
    {"limits.disk_rate", PD_OPTION_MEBIBYTES, AT(limits.disk_mib_per_second),
     "What a VM may read and write each second; 0 for no limit.", "500M", .max = 1 << 20},
    {"limits.disk_operations", PD_OPTION_NUMBER, AT(limits.disk_operations_per_second),
     "A VM's disk operations each second; 0 for no limit.", "20000", .max = 1 << 30},
    {"limits.network_rate", PD_OPTION_MEBIBYTES, AT(limits.network_mib_per_second),
     "What a VM may send, and receive, each second; 0 for no limit.", "125M", .max = 4000},
    {"log.level", PD_OPTION_CHOICE, AT(log_level), "The least level that is logged.", "info",
     .choices = (const char *const[]){"debug", "info", "warn", "error", NULL}},
    {"log.format", PD_OPTION_CHOICE, AT(log_format), "The form of each line on stderr.", "text",
     .choices = (const char *const[]){"text", "json", NULL}},
    {0},
};

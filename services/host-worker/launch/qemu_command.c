#include "services/host-worker/launch/qemu_command.h"

#include <inttypes.h>
#include <time.h>
#include <x86intrin.h>

#include "common/base/clock.h"

enum { MAX_ARGUMENTS = 96, DISK_FD_SET = 1, MODULES_FD_SET, CONSOLE_FD_SET };

typedef struct command {
    pd_arena *arena;
    char **argv;
    size_t count;
} command;

static void add_word(command *line, const char *word)
{
    pd_assert(line->count + 1 < MAX_ARGUMENTS);
    line->argv[line->count++] = pd_arena_strdup(line->arena, word);
}

#define add(line, option, ...)                                                                     \
    (add_word(line, option), add_word(line, pd_arena_format((line)->arena, __VA_ARGS__)))

typedef struct tsc_reading {
    uint64_t ticks;
    int64_t microseconds;
} tsc_reading;

/* Keeps the least disturbed of a few tries, since being preempted would spoil the pair. */
static tsc_reading read_tsc(void)
{
    tsc_reading best = {0};
    uint64_t shortest = UINT64_MAX;
    for (int i = 0; i < 16; i++) {
        uint64_t before = __rdtsc();
        int64_t now = pd_monotonic_us();
        uint64_t took = __rdtsc() - before;
        if (took < shortest) {
            shortest = took;
            best = (tsc_reading){before + took / 2, now};
        }
    }
    return best;
}

/* An emulated guest reads the host's counter, and often hangs if left to calibrate it. */
static uint64_t measure_tsc_khz(void)
{
    tsc_reading first = read_tsc();
    pd_sleep_ms(100);
    tsc_reading last = read_tsc();
    return (last.ticks - first.ticks) * 1000 / (uint64_t)(last.microseconds - first.microseconds);
}

/* For an option that came with this revision of the virtual hardware. */
static const char *since(const qemu_setup *setup, uint32_t revision, const char *option)
{
    return setup->machine_revision >= revision ? option : "";
}

static void add_machine(command *line, const qemu_setup *setup)
{
    add_word(line, "-nodefaults");
    add_word(line, "-no-user-config");
    add_word(line, "-no-reboot");
    add(line, "-display", "none");
    add(line, "-sandbox",
        "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    /* A second I/O APIC would bring 16 more virtio transports, which slow every start. */
    add(line, "-machine",
        "microvm,rtc=on,pic=off,x-option-roms=off,suppress-vmdesc=on,memory-backend=ram%s",
        since(setup, 3, ",ioapic2=off"));
    add(line, "-bios", "%s", setup->firmware);
    add(line, "-accel", setup->kvm ? "kvm" : "tcg,tb-size=128");
    /* The emulated CPU is x86-64-v2, which many prebuilt programs assume. Without arat the kernel
     * distrusts the timer in sleep, and keeps ticking 250 times a second. */
    add(line, "-cpu", "%s%s",
        setup->kvm ? cpu_qemu_model(setup->cpu, line->arena)
                   : "qemu64,+rdrand,+ssse3,+sse4.1,+sse4.2,+popcnt",
        since(setup, 3, ",+arat"));
    add(line, "-smp", "%u", setup->shape.vcpus);
    add(line, "-m", "%uM", setup->shape.memory_mib);
    add(line, "-object", "memory-backend-file,id=ram,size=%uM,mem-path=%s,share=off",
        setup->shape.memory_mib, setup->memory);
    add(line, "-global", "virtio-mmio.force-legacy=false");
    /* A saved state of the devices alone has no such section. */
    add(line, "-global", "migration.send-configuration=off");
}

static void add_disks(command *line, const qemu_setup *setup)
{
    const char *common = "if=none,format=raw,file.locking=off,file.drop-cache=off";
    add(line, "-add-fd", "fd=%d,set=%d", setup->disk_fd, DISK_FD_SET);
    add(line, "-drive",
        "id=root,%s,file=/dev/fdset/%d,auto-read-only=off,discard=unmap,werror=report,"
        "throttling.bps-total=%" PRIu64 ",throttling.iops-total=%" PRIu64,
        common, DISK_FD_SET, setup->disk_rate.bytes, setup->disk_rate.operations);
    add(line, "-add-fd", "fd=%d,set=%d", setup->modules_fd, MODULES_FD_SET);
    add(line, "-drive", "id=modules,%s,readonly=on,file=/dev/fdset/%d", common, MODULES_FD_SET);
    add(line, "-device", "virtio-blk-device,drive=root");
    add(line, "-device", "virtio-blk-device,drive=modules");
}

static void add_devices(command *line, const qemu_setup *setup)
{
    add(line, "-add-fd", "fd=%d,set=%d", setup->console_fd, CONSOLE_FD_SET);
    add(line, "-chardev", "file,id=console,append=on,path=/dev/fdset/%d", CONSOLE_FD_SET);
    add(line, "-serial", "chardev:console");
    add(line, "-chardev", "socket,id=monitor,fd=%d,server=on,wait=off", setup->monitor_fd);
    add(line, "-mon", "chardev=monitor,mode=control");
    add(line, "-chardev", "socket,id=channel,fd=%d,server=on,wait=off", setup->channel_fd);
    add(line, "-device", "virtio-serial-device,max_ports=2");
    add(line, "-device", "virtserialport,chardev=channel,name=paddock");
    add(line, "-netdev", "tap,id=net,fd=%d", setup->tap_fd);
    add(line, "-device", "virtio-net-device,netdev=net,mac=" MACHINE_GUEST_MAC);
    add(line, "-device", "virtio-balloon-device%s", since(setup, 3, ",free-page-reporting=on"));
    /* With this, restoring does not announce the guest's address, which nobody needs. */
    add(line, "-global", "migration.announce-rounds=0");
}

static void add_kernel(command *line, const qemu_setup *setup)
{
    /* Emulation promises no security to the guest, and is much faster without these defences.
     * QEMU 7.2's cmpxchg16b can leave an operand's bits in the flags, and an interrupt then makes
     * them real. The kernel uses it for every allocation, so it is told to do without. */
    const char *emulation = setup->kvm
                                ? ""
                                : pd_arena_format(line->arena,
                                                  " tsc=reliable tsc_early_khz=%" PRIu64
                                                  " norandmaps mitigations=off clearcpuid=cx16",
                                                  measure_tsc_khz());
    add(line, "-kernel", "%s/" MACHINE_KERNEL, setup->images_dir);
    add(line, "-initrd", "%s/" MACHINE_INITRAMFS, setup->images_dir);
    add(line, "-append", MACHINE_KERNEL_ARGUMENTS " paddock.channel=serial no_timer_check%s",
        emulation);
}

char **qemu_command(const qemu_setup *setup, pd_arena *arena)
{
    command line = {arena, pd_arena_array(arena, MAX_ARGUMENTS, sizeof(char *))};
    add_word(&line, "qemu-system-x86_64");
    add_machine(&line, setup);
    add_disks(&line, setup);
    add_devices(&line, setup);
    if (setup->restoring)
        add(&line, "-incoming", "defer");
    else
        add_kernel(&line, setup);
    return line.argv;
}

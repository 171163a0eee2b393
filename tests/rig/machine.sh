# shellcheck shell=bash disable=SC2154 # run.sh sets the options, $here, $cache and $work
# The rig's emulated machine. QEMU emulates AMD's virtualization extensions, which is all that KVM needs.

# Programs prefer these two features, but they are slow to emulate. Without others, such as AVX,
# nested guests crash. QEMU 7.2 emulates cmpxchg16b wrongly, which crashes a busy kernel.
machine_cpu=${PADDOCK_RIG_CPU:-max,-erms,-avx2,-cx16}
machine_pid=''
machine_silence=60

# Runs the job in $work, and returns its exit code.
machine_run() {
    local qemu_status=0
    console=${console:-$work/console}
    machine_make_disk
    machine_start
    # Through files, so that a slow reader never makes QEMU drop the end of the output.
    tail --bytes=+1 --follow --sleep-interval=0.1 --pid="$machine_pid" "$work/stdout" &
    tail --bytes=+1 --follow --sleep-interval=0.1 --pid="$machine_pid" "$work/stderr" >&2 &
    machine_watch &
    wait "$machine_pid" || qemu_status=$?
    machine_pid=''
    wait

    [[ ! -s $work/status ]] || return "$(<"$work/status")"
    tail --quiet --lines=60 "$console" "$work/qemu.log" >&2 || true
    if ((qemu_status == 124)); then
        step "the rig gave up after $timeout seconds; --timeout allows more"
        return 124
    fi
    step "the rig's machine died before the command ended"
    return 125
}

# Under nested guests, QEMU now and then stops delivering interrupts, and the machine sleeps for ever.
machine_watch() {
    while sleep 1 && kill -0 "$machine_pid" 2>/dev/null; do
        if [[ -s $work/pulse ]] && ((EPOCHSECONDS - $(stat --format=%Y "$work/pulse") > machine_silence)); then
            step "the rig's machine has been frozen for $machine_silence seconds"
            kill "$machine_pid"
            return
        fi
    done
}

machine_stop() {
    [[ -z $machine_pid ]] || kill "$machine_pid" 2>/dev/null || true
    wait
}

machine_make_disk() {
    mkdir "$work/files"
    cp "$work/job" "$here/supervise.sh" "$work/files"
    truncate --size 64G "$work/disk"
    quietly mke2fs -t ext4 -O ^has_journal,^resize_inode,sparse_super2 -i 65536 -d "$work/files" "$work/disk"
}

# One CPU only: with more, QEMU now and then loses the state of those extensions, and the kernel crashes.
machine_start() {
    local name index=0 options=(
        -machine "q35,sata=off,smbus=off,i8042=off" -accel tcg -cpu "$machine_cpu" -smp 1 -m "$memory"
        -nodefaults -no-user-config -display none -no-reboot
        -kernel "$cache/vmlinux" -initrd "$cache/initramfs.cpio"
        -append "console=ttyS0 quiet panic=-1 reboot=t tsc=reliable no_timer_check cryptomgr.notests mitigations=off"
        -serial "file:$console"
        -drive "if=virtio,format=raw,cache=unsafe,file=${work//,/,,}/disk"
        -virtfs "local,mount_tag=host,security_model=none,multidevs=remap,readonly=on,path=/"
        -device virtio-serial-pci
    )
    for name in stdout stderr status pulse; do
        : >"$work/$name"
        options+=(-chardev "file,id=$name,path=${work//,/,,}/$name"
            -device "virtserialport,chardev=$name,nr=$((++index))")
    done
    for index in "${!shares[@]}"; do
        options+=(-virtfs "local,mount_tag=share$index,security_model=none,multidevs=remap,path=${shares[index]//,/,,}")
    done
    timeout --kill-after=5 "$timeout" qemu-system-x86_64 "${options[@]}" </dev/null &>"$work/qemu.log" &
    machine_pid=$!
}

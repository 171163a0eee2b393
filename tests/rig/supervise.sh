#!/bin/bash
# shellcheck disable=SC2154 # the job file sets command, environment, directory, shares and modules
# Process 1 inside the rig: finishes the machine, runs the job, reports its exit code and switches off.
set -euo pipefail
export PATH=/usr/sbin:/usr/bin

# shellcheck source=/dev/null
source /run/job

# The port numbers are those in machine.sh.
ports=(/dev/vport*p1)
port=${ports[0]%1}

mount_file_systems() {
    local index
    mount -t sysfs sys /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mount --mkdir -t devpts -o ptmxmode=666 devpts /dev/pts
    mount --mkdir -t tmpfs shm /dev/shm
    mount --mkdir --bind "$modules" "/lib/modules/$(</proc/sys/kernel/osrelease)"
    for index in "${!shares[@]}"; do
        mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=mmap "share$index" "${shares[index]}"
    done
}

# What udev and systemd would do.
prepare_system() {
    local controllers
    chmod 666 /dev/fuse /dev/net/tun
    ln -s /proc/self/fd /dev/fd
    ln -s fd/0 /dev/stdin
    ln -s fd/1 /dev/stdout
    ln -s fd/2 /dev/stderr
    controllers=$(</sys/fs/cgroup/cgroup.controllers)
    echo "+${controllers// / +}" >/sys/fs/cgroup/cgroup.subtree_control
    echo localhost >/proc/sys/kernel/hostname
    # IFF_UP and IFF_LOOPBACK
    echo 0x9 >/sys/class/net/lo/flags
}

# Tells machine.sh that the machine has not frozen.
beat() {
    while echo; do
        sleep 2 || true
    done >"${port}4"
}

# A port can be opened only once, so the job gets pipes, which it may reopen as /dev/stderr and the like.
run_job() {
    local status=0 stdout_copier stderr_copier beater
    beat &
    beater=$!
    mkfifo -m 666 /run/stdout /run/stderr
    cat /run/stdout >"${port}1" &
    stdout_copier=$!
    cat /run/stderr >"${port}2" &
    stderr_copier=$!
    env --ignore-environment --chdir="$directory" "${environment[@]}" setsid --wait "${command[@]}" \
        </dev/null >/run/stdout 2>/run/stderr || status=$?
    kill_all_but "$stdout_copier" "$stderr_copier" "$beater"
    wait "$stdout_copier" "$stderr_copier"
    ((${#shares[@]} == 0)) || sync --file-system "${shares[@]}"
    echo "$status" >"${port}3"
}

# Whatever the job left running would hold its pipes open.
kill_all_but() {
    local path
    for path in /proc/[0-9]*; do
        [[ " 1 $* " == *" ${path#/proc/} "* ]] || kill -KILL "${path#/proc/}" 2>/dev/null || true
    done
}

(($$ == 1)) || { echo "this runs only inside the rig; see run.sh" >&2 && exit 1; }
mount_file_systems
prepare_system
run_job
echo b >/proc/sysrq-trigger

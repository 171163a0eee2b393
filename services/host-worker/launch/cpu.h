/* The CPU that a guest on KVM is shown. Hosts that share a baseline can load each other's memory.
 *
 * Snapshots record a baseline by its name, so the features of one must never change. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/arena.h"
#include "common/base/error.h"

typedef enum cpu_baseline { CPU_HOST, CPU_V2, CPU_V3, CPU_V4, CPU_BASELINE_COUNT } cpu_baseline;
/* "host", "x86-64-v2" and so on, and NULL: the choices of a pd_option. */
extern const char *const cpu_baseline_names[];

/* An empty name stands for CPU_HOST. False if there is no such baseline. */
bool cpu_baseline_parse(const char *name, cpu_baseline *baseline);

/* Whether guests get the feature, named as in /proc/cpuinfo, on a host that has it. */
bool cpu_baseline_has(cpu_baseline baseline, const char *feature);

/* Fails, and names a feature, unless this machine's CPU has them all. */
int cpu_baseline_check(cpu_baseline baseline, pd_error *err);

/* The value of QEMU's -cpu on KVM. */
const char *cpu_qemu_model(cpu_baseline baseline, pd_arena *arena);

typedef enum cpuid_register { CPUID_EAX, CPUID_EBX, CPUID_ECX, CPUID_EDX } cpuid_register;

typedef struct cpuid_mask {
    uint32_t leaf, subleaf;
    cpuid_register in;
    uint32_t kept; /* the other bits are cleared */
} cpuid_mask;

enum { CPU_MAX_MASKS = 16 };

/* For a VMM that starts from the host's CPUID. Leaves that this CPU lacks are left out. Returns
 * how many there are, which is none for CPU_HOST. */
size_t cpu_masks(cpu_baseline baseline, cpuid_mask masks[CPU_MAX_MASKS]);

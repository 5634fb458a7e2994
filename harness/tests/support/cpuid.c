/* Preloaded, this makes an x86-64 CPU answer CPUID as another model, by trapping the instruction.
 *
 * CPUID_SIGNATURE is leaf 1's EAX in hexadecimal, CPUID_AMD sets the vendor, and CPUID_NO_AVX512
 * hides AVX-512. The kernel offers the trap where /proc/cpuinfo has the flag cpuid_fault. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef int Sigaction(int, const struct sigaction *, struct sigaction *);
static unsigned signature;
static int is_amd, hides_avx512;

static int real_sigaction(int number, const struct sigaction *new, struct sigaction *old)
{
    return ((Sigaction *)dlsym(RTLD_NEXT, "sigaction"))(number, new, old);
}

/* LLVM installs its own handler, which would take the trap for a crash. */
int sigaction(int number, const struct sigaction *new, struct sigaction *old)
{
    return real_sigaction(number, number == SIGSEGV ? NULL : new, old);
}

static void answer(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL || *(unsigned short *)registers[REG_RIP] != 0xA20F) {
        signal(number, SIG_DFL);
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
    if (leaf == 0 && is_amd)
        b = signature_AMD_ebx, c = signature_AMD_ecx, d = signature_AMD_edx;
    if (leaf == 1)
        a = signature;
    if (leaf == 7 && subleaf == 0 && hides_avx512)
        b &= ~0xDC230000u, c &= ~0x5842u, d &= ~0x80010Cu;
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void install(void)
{
    signature = strtoul(getenv("CPUID_SIGNATURE"), NULL, 16);
    is_amd = getenv("CPUID_AMD") != NULL;
    hides_avx512 = getenv("CPUID_NO_AVX512") != NULL;
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
    real_sigaction(SIGSEGV, &action, NULL);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
}

/* The ELF number of the CPU that this was built for. */
#pragma once

#include <elf.h>

#if defined(__x86_64__)
#define THIS_ELF_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define THIS_ELF_MACHINE EM_AARCH64
#elif defined(__powerpc64__)
#define THIS_ELF_MACHINE EM_PPC64
#else
#define THIS_ELF_MACHINE EM_NONE
#endif

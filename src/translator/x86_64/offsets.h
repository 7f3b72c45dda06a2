/* Offsets that translated code, switch.S and C agree on. */
#pragma once

/* In the thread's TLS, which GS points at. */
#define TLS_THREAD 0 /* its struct thread */
#define TLS_EXIT 8   /* the number of the exit by which it left the cache */
#define TLS_NEXT 16  /* where it is about to enter */
#define TLS_RSP 24
#define TLS_RAX 32
#define TLS_RCX 40
#define TLS_R11 48
#define TLS_BORROWED 56   /* any other register */
#define TLS_PROGRAM_GS 64 /* the base that the program believes GS to have */
#define TLS_PROGRAM_FS 72 /* while FS stands in for that GS */
#define TLS_IS_32_BIT_CALL 80
#define TLS_LOG_REGISTER 88 /* see emit_log.c */
#define TLS_ADDRESS_REGISTER 96
#define TLS_LOG_END 104 /* 0 if there is no log */
#define TLS_PROGRAM_R10 112
#define TLS_PROGRAM_R11 120
#define TLS_LANES_BASE 128
#define TLS_LANES_MASK 136
#define TLS_LANES 144    /* a word for each of 16 */
#define TLS_RESERVED 272 /* tls_allocate gives out the rest */

/* In struct thread, which begins with the registers in the order of a signal's context. */
#define THREAD_RSP 120
#define THREAD_FLAGS 136
#define THREAD_HAS_SIGNAL 144
#define THREAD_IS_FREE 145

/* The kernel never returns these. A signal came before the call began, or the call was
 * interrupted and is to be made again after the handler. */
#define CALL_NOT_BEGUN (-513)
#define CALL_TO_RESTART (-512)

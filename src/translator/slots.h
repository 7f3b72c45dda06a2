/* Offsets that translated code, switch.S and C agree on. */
#pragma once

/* From GS, which points at the thread's slab. */
#define SLOT_THREAD 0 /* its struct thread */
#define SLOT_EXIT 8   /* the number of the exit by which it left the cache */
#define SLOT_NEXT 16  /* where it is about to enter */
#define SLOT_RSP 24
#define SLOT_RAX 32
#define SLOT_RCX 40
#define SLOT_R11 48
#define SLOT_BORROWED 56     /* any other register */
#define SLOT_MINUS_FRAME 64  /* less the stack pointer that ends its --function; 0 outside one */
#define SLOT_UNTIL_SAMPLE 72 /* instructions, the sampled one included */
#define SLOT_UNTIL_SURVEY 80 /* see heat.h */

/* In struct thread, which begins with the registers in the order of a signal's context. */
#define THREAD_RSP 120
#define THREAD_FLAGS 136
#define THREAD_HAS_SIGNAL 144
#define THREAD_IS_FREE 145

/* The kernel never returns these. A signal came before the call began, or the call was
 * interrupted and is to be made again after the handler. */
#define CALL_NOT_BEGUN (-513)
#define CALL_TO_RESTART (-512)

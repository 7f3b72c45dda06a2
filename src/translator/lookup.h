/* How returns and other indirect branches find their target's block. Needs the lock. */
#pragma once

#include "translator/cache.h"

/* Comes after the program is loaded, since it takes an address that the program might need. */
void lookup_start(void);
/* Filling the table would be a tenth of a small program's run, so it starts with few slots. */
void lookup_widen(void);

/* Jumps to the address in RCX. The program's RCX and R11 are in their slots. */
void lookup_emit_jump(uint8_t **cursor);
/* Runs on at the cursor if such a jump would go to `address`, and else at the cold cursor. */
void lookup_emit_test(uint64_t address);
/* Makes the test that runs on to `end` fail from now on. */
void lookup_spoil_test(uint8_t *end);
/* Writes the code that takes such a jump for `address`, and runs on at the cursor. */
uint32_t lookup_emit_entry(uint64_t address);
/* Makes indirect branches find the block. */
void lookup_publish(struct block *block);
void lookup_withdraw(const struct block *block);

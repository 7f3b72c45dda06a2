/* A client request is four rotations of RDI that add up to none, and then xchg rbx, rbx. RAX points
 * to its words, and RDX takes its answer. */
#include "translator/core/arch.h"

enum {
    ROTATION_LENGTH = 4,
    ROTATIONS_LENGTH = 4 * ROTATION_LENGTH
};

#define ROTATE_RDI(bits) 0x48, 0xc1, 0xc7, bits

bool instruction_begins_client_request(const struct instruction *instruction)
{
    static const uint8_t request[] = {
        ROTATE_RDI(3), ROTATE_RDI(13), ROTATE_RDI(61), ROTATE_RDI(51), 0x48, 0x87, 0xdb};
    uint8_t bytes[sizeof request];
    return !memcmp(instruction->bytes, request, ROTATION_LENGTH) &&
           !copy_checked(bytes, (void *)instruction->address, sizeof bytes) &&
           !memcmp(bytes, request, sizeof request);
}

/* The xchg still runs, so that the request counts as one instruction, as it does in Valgrind. */
bool client_request_take(struct thread *thread, uint64_t words[2])
{
    thread->registers[REGISTER_PC] += ROTATIONS_LENGTH;
    return !copy_checked(words, (void *)thread->registers[REG_RAX], 2 * sizeof *words);
}

void client_request_answer(struct thread *thread, uint64_t answer)
{
    thread->registers[REG_RDX] = (greg_t)answer;
}

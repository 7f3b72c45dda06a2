#include "translator/marks.h"

#include "base/array.h"
#include "base/map.h"
#include "translator/accounts.h"
#include "translator/cache.h"
#include "translator/emit.h"
#include "translator/gate.h"
#include "translator/question.h"
#include "translator/variables.h"
#include "translator/window.h"

#include <sys/mman.h>

/* A mark's low half has its actions. The high half is for what an IFUNC at its address chooses. */
enum {
    CHOICE_SHIFT = 16,
    MARK_CHOICE_IS_MADE = 1 << 3 /* an IFUNC's resolver returns here */
};

static struct map marks;

static void copy_text(char *to, size_t capacity, const char *text)
{
    size_t length = MIN(strlen(text), capacity - 1);
    memcpy(to, text, length);
    to[length] = '\0';
}

void marks_begin_program(struct thread *thread, const char *first_argument)
{
    if (!arena->triggers.selects_programs)
        return;
    struct question *question = &thread->slab->question;
    copy_text(question->path, sizeof question->path, first_argument ?: "");
    copy_text(question->command, sizeof question->command, thread->account->command);
    question_ask(thread, QUESTION_PROGRAM);
    image_is_ignored = !question->is_selected;
}

static void add_mark(uint64_t address, uint64_t actions)
{
    uint64_t *mark = checked_memory(map_slot(&marks, address));
    if ((*mark | actions) == *mark)
        return;
    *mark |= actions;
    uint64_t page = round_down(address, PAGE_BYTES);
    cache_drop_range(page, page + PAGE_BYTES);
}

void marks_add_region(const struct region *region)
{
    static const char *program; /* it is mapped first */
    if (!arena->triggers.has_names || image_is_ignored || !region->path || *region->path != '/')
        return;
    program = program ?: region->path;
    if (!(region->protection & PROT_EXEC))
        return;
    const struct thread *thread = thread_current();
    struct question *question = &thread->slab->question;
    question->start = region->start;
    question->end = region->end;
    question->offset = region->offset;
    question->is_program = region->path == program;
    copy_text(question->path, sizeof question->path, region->path);
    question_ask(thread, QUESTION_MAPPING);
    if (question->is_loader)
        variables_ignore_code(region->start, region->end);
    for (uint32_t i = 0; i < question->mark_count; i++) {
        const struct mark *mark = &question->marks[i];
        if (mark->access)
            variables_add(mark, region->start);
        else
            add_mark(mark->address,
                     (uint64_t)mark->actions << (mark->is_resolver ? CHOICE_SHIFT : 0));
    }
}

void marks_forget(uint64_t start, uint64_t end)
{
    MAP_EACH (mark, &marks)
        if (mark->key >= start && mark->key < end)
            mark->value = 0;
    variables_forget(start, end);
}

static uint64_t mark_at(uint64_t address)
{
    const uint64_t *mark = map_find(&marks, address);
    return mark ? *mark : 0;
}

bool marks_hold(const struct instruction *instruction)
{
    return mark_at(instruction->address) || variables_need_check(instruction);
}

static void emit_count_call(int count)
{
    uint32_t offset = offsetof(struct thread_slab, calls) + count * sizeof(uint64_t);
    emit_save(&cache_cursor, R11, SLOT_R11);
    emit_restore(&cache_cursor, R11, offset);
    EMIT(&cache_cursor, 0x4d, 0x8d, 0x5b, 1); /* lea r11, [r11 + 1] */
    emit_save(&cache_cursor, R11, offset);
    emit_restore(&cache_cursor, R11, SLOT_R11);
}

void marks_emit(const struct draft *draft)
{
    uint64_t address = draft->address, mark = mark_at(address);
    if (mark & MARK_FUNCTION && cache_is_muted)
        gate_emit_entry(address);
    if (mark & MARK_CHOICE_IS_MADE || mark >> CHOICE_SHIFT) {
        EMIT(&cache_cursor, 0xe9);
        cache_emit_exit(&cache_cursor, EXIT_MARK, address);
    } else {
        window_emit_mark(mark, address);
    }
    variables_emit_check(draft->instructions);
    draft->block->marks_end = code_size(draft);
    for (int count = 0; count < MAX_CALL_COUNTS && !cache_is_muted; count++)
        if (mark & MARK_FIRST_CALLS << count)
            emit_count_call(count);
}

unsigned marks_arrive(struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    const greg_t *registers = thread->registers;
    uint64_t address = registers[REG_RIP], mark = mark_at(address);
    if (thread->choice.actions && address == thread->choice.return_address)
        add_mark(registers[REG_RAX], EXCHANGE(thread->choice.actions, 0));
    if (mark >> CHOICE_SHIFT &&
        !copy_checked(&thread->choice.return_address, (void *)registers[REG_RSP], sizeof address)) {
        thread->choice.actions = mark >> CHOICE_SHIFT;
        add_mark(thread->choice.return_address, MARK_CHOICE_IS_MADE);
    }
    return mark;
}

/* Leaves out whole programs that the triggers' patterns don't choose. */
#include "translator/instruments/triggers.h"

#include "translator/core/instrument.h"
#include "translator/core/request.h"
#include "translator/runtime/arena.h"

bool program_is_ignored;

static bool start(void)
{
    if (!arena->triggers.selects_programs)
        return false;
    const struct thread *thread = thread_current();
    struct request *request = &thread->slab->request;
    copy_text(request->path, sizeof request->path, instruments.first_argument ?: "");
    copy_text(request->command, sizeof request->command, thread->task->command);
    request_send(thread, REQUEST_PROGRAM);
    return program_is_ignored = !request->is_selected;
}

static enum version version(const struct thread *thread)
{
    (void)thread;
    return VERSION_UNCOUNTED;
}

const struct instrument program_filter = {start, .version = version};

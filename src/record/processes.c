#include "record/processes.h"

#include "base/scope.h"
#include "object/jit.h"
#include "os/clock.h"
#include "sample/dropped.h"

#include <sys/mman.h>

void processes_init(struct processes *processes, struct output *output)
{
    processes->output = processes->jits.output = processes->command_lines.output = output;
    processes->jits.roots = &processes->roots;
}

int processes_poll(struct processes *processes)
{
    TRY(command_lines_read(&processes->command_lines, 0));
    return jits_read(&processes->jits);
}

uint64_t processes_next_poll_ns(const struct processes *processes)
{
    return clock_sooner(command_lines_next_read_ns(&processes->command_lines),
                        processes->jits.next_read_ns);
}

static int write_mapping(struct output *output, const struct code_mapping *mapping,
                         struct build_id id)
{
    struct perfdata_mapping record = {
        .header = {PERF_RECORD_MMAP2, mapping->misc & ~PERF_RECORD_MISC_MMAP_BUILD_ID},
        .pid = mapping->origin.pid,
        .tid = mapping->origin.tid,
        .start = mapping->start,
        .size = mapping->size,
        .offset = mapping->offset,
        .protection = mapping->protection,
        .flags = mapping->flags,
    };
    /* perf would refuse a file that lacks the build ID in its record. */
    record.generation = build_id_fingerprint(&id);
    if (id.size && !record.generation) {
        record.header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
        record.build_id_size = id.size;
        memcpy(record.build_id, id.bytes, id.size);
    }
    output->size = 0;
    output_bytes(output, &record, sizeof record);
    output_string(output, mapping->path);
    return output_end_with_origin(output, output->tracking_event, &mapping->origin);
}

int processes_map_module(struct processes *processes, struct code_mapping mapping,
                         struct mapping code)
{
    if (!code.module || spaces_map(&processes->spaces, (int32_t)mapping.origin.pid, code) < 0)
        return FAIL_MEMORY(processes->output->error);
    mapping.start = code.start;
    mapping.size = code.end - code.start;
    mapping.offset = code.offset;
    mapping.path = code.module->path;
    return write_mapping(processes->output, &mapping, code.module->build_id);
}

/* The part of a file's mapping that `code` covers. Huge pages may reach past either end of it. */
static struct mapping covered_part(const struct space *space, struct mapping code)
{
    const uint64_t probes[] = {code.start, code.start + (code.end - code.start) / 2, code.end - 1};
    for (size_t i = 0; i < LENGTH_OF(probes); i++) {
        const struct mapping *covered = space_find(space, probes[i]);
        if (covered && covered->module->object) {
            uint64_t start = MAX(code.start, covered->start);
            return (struct mapping){start, MIN(code.end, covered->end),
                                    mapping_file_offset(covered, start), covered->module};
        }
    }
    return (struct mapping){0};
}

int processes_map(struct processes *processes, const struct code_mapping *mapping)
{
    pid_t pid = (pid_t)mapping->origin.pid;
    if (!(mapping->protection & PROT_EXEC) || pid == KERNEL_PID)
        return write_mapping(processes->output, mapping, mapping->build_id);
    struct mapping code = {mapping->start, mapping->start + mapping->size, mapping->offset,
                           mapped_module(&processes->spaces, &processes->roots, mapping)};
    struct mapping original = {0};
    if (code.module && !code.module->object && !mapping->build_id.size)
        original = covered_part(spaces_of(&processes->spaces, pid), code);
    TRY(processes_map_module(processes, *mapping, code));
    if (original.module && mapped_is_copy(pid, &original))
        return processes_map_module(processes, *mapping, original);
    bool may_be_generated = !code.module->object && !mapping->build_id.size &&
                            (jit_path_is_dump(mapping->path) || jit_may_fill(mapping->path));
    return may_be_generated ? jits_add(&processes->jits, pid, mapping->path, mapping->origin.time)
                            : 0;
}

/* Forgets a process with its last thread, so that only live processes take memory. */
static int remove_thread(struct processes *processes, uint32_t tid)
{
    const uint64_t *known = map_find(&processes->threads, tid);
    if (!known)
        return 0;
    uint64_t pid = *known;
    map_remove(&processes->threads, tid);
    if (--*map_find(&processes->thread_counts, pid))
        return 0;
    map_remove(&processes->thread_counts, pid);
    spaces_clear(&processes->spaces, (int32_t)pid);
    command_lines_forget(&processes->command_lines, (pid_t)pid);
    int result = jits_end(&processes->jits, (pid_t)pid);
    roots_forget(&processes->roots, (pid_t)pid);
    return result;
}

static int add_thread(struct processes *processes, uint32_t pid, uint32_t tid)
{
    const uint64_t *known = map_find(&processes->threads, tid);
    if (known && *known == pid)
        return 0;
    /* The number's last holder, if the record of its end was lost. */
    TRY(remove_thread(processes, tid));
    uint64_t *count = map_upsert(&processes->thread_counts, pid);
    if (!count || !map_put(&processes->threads, tid, pid))
        return FAIL_MEMORY(processes->output->error);
    ++*count;
    return 0;
}

/* A thread that calls exec takes its process's number, and no record ends its former one. */
static void remove_all_but_first(struct processes *processes, uint32_t pid)
{
    struct map_entry *entry = NULL;
    while (*map_find(&processes->thread_counts, pid) > 1) {
        entry = map_next(&processes->threads, entry);
        if (entry->value == pid && entry->key != pid)
            remove_thread(processes, TAKE(entry)->key);
    }
}

int processes_name_thread(struct processes *processes, const struct sample_id *origin,
                          const char *name, uint16_t misc)
{
    TRY(add_thread(processes, origin->pid, origin->tid));
    if (misc & PERF_RECORD_MISC_COMM_EXEC) {
        remove_all_but_first(processes, origin->pid);
        spaces_clear(&processes->spaces, (int32_t)origin->pid);
        TRY(jits_end(&processes->jits, (pid_t)origin->pid));
    }
    TRY(command_lines_name(&processes->command_lines, origin, name, misc));
    bool is_new =
        misc & PERF_RECORD_MISC_COMM_EXEC || (!origin->time && origin->tid == origin->pid);
    return !is_new || roots_look(&processes->roots, (pid_t)origin->pid)
               ? 0
               : FAIL_MEMORY(processes->output->error);
}

static int take_mapping(struct processes *processes, struct cursor body, struct sample_id origin,
                        uint16_t misc)
{
    const struct perfdata_mapping *record = (const void *)(body.at - sizeof record->header);
    cursor_bytes(&body, sizeof *record - sizeof record->header);
    const char *path = cursor_string(&body);
    if (body.overrun)
        return 0;
    struct code_mapping mapping = {origin,         record->start,      record->size,
                                   record->offset, record->protection, record->flags,
                                   path,           .misc = misc};
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        mapping.build_id = build_id_from(record->build_id, record->build_id_size);
    else
        mapping.inode = record->inode;
    mapping.mapped_ns =
        clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_MONOTONIC) + origin.time;
    return processes_map(processes, &mapping);
}

static int take_fork(struct processes *processes, pid_t parent, pid_t pid, pid_t tid)
{
    TRY(add_thread(processes, pid, tid));
    if (pid == parent)
        return 0;
    if (spaces_fork(&processes->spaces, parent, pid) < 0 ||
        !roots_fork(&processes->roots, parent, pid))
        return FAIL_MEMORY(processes->output->error);
    return jits_fork(&processes->jits, parent, pid);
}

int processes_take_record(struct processes *processes, size_t event,
                          const struct perf_event_attr *attr,
                          const struct perf_event_header *record)
{
    struct output *output = processes->output;
    struct cursor body = record_body(record);
    struct sample_id origin;
    if (!sample_id_decode(attr, &body, &origin))
        return 0;
    processes->command_lines.time = origin.time;
    if (record->type == PERF_RECORD_MMAP2) {
        /* First, since opening a large file may take longer than the process lives. */
        TRY(command_lines_read(&processes->command_lines, (pid_t)origin.pid));
        return take_mapping(processes, body, origin, record->misc);
    }
    if (record->type == PERF_RECORD_COMM) {
        const uint32_t *named = cursor_items(&body, 2, sizeof *named);
        if (!named)
            return 0;
        origin.pid = named[0];
        origin.tid = named[1];
        return processes_name_thread(processes, &origin, cursor_string(&body), record->misc);
    }
    struct task_step step = task_step_of(record);
    if (step.kind == STEP_EXIT)
        TRY(remove_thread(processes, step.tid));
    if (step.kind == STEP_FORK)
        TRY(take_fork(processes, step.parent, step.pid, step.tid));
    output_begin(output, record->type, record->misc);
    if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE) {
        output_u64(output, cursor_u64(&body));
        output_u64(output, event + 1);
        cursor_u64(&body);
    }
    output_bytes(output, body.at, cursor_left(&body));
    return output_end_with_origin(output, event, &origin);
}

struct object *processes_object(struct processes *processes, const char *path,
                                const struct build_id *id)
{
    struct object *generated = jits_lend(&processes->jits, path);
    if (generated)
        return generated;
    struct module *module = spaces_module(&processes->spaces, path, *id);
    return module ? module->object : NULL;
}

void processes_free(struct processes *processes)
{
    ARRAY_EACH (module, &processes->spaces.modules)
        object_close((*module)->object);
    spaces_free(&processes->spaces);
    jits_free(&processes->jits);
    roots_free(&processes->roots);
    array_free(&processes->command_lines.awaited);
    map_free(&processes->threads);
    map_free(&processes->thread_counts);
}

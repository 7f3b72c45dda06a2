/* Every instrument, in the order in which their hooks run. */
#include "translator/core/instrument.h"

extern const struct instrument checkpoints, pmu, pmu_overflows, pmu_totals, pmu_records,
    program_filter, stack_tracking, call_graph, benchmark_spans, benchmark_functions,
    benchmark_requests, benchmark_bindings, function_scope, start_stop, triggers, function_marks,
    client_requests, variables, sampling, simulation, work_counting, work_recording, counting,
    profiling, variation, preemption;

const struct instrument *const all_instruments[] = {
    &checkpoints,
    &pmu,
    &pmu_overflows,
    &pmu_totals,
    &pmu_records,
    &program_filter,
    &stack_tracking,
    &call_graph,
    &benchmark_spans,
    &benchmark_functions,
    &benchmark_requests,
    &benchmark_bindings,
    &function_scope,
    &start_stop,
    &triggers,
    &function_marks,
    &client_requests,
    &variables,
    &sampling,
    &simulation,
    &work_counting,
    &work_recording,
    &counting,
    &profiling,
    &variation,
    &preemption,
    NULL,
};

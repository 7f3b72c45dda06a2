/* The perf.data format, and Tallyho's extensions, which other readers skip.
 *
 * A file is a perfdata_header, the attributes with their IDs, and the records. Straight after the
 * records comes a perfdata_section for each feature bit that is set. A stream is the header's first
 * two fields and then records, among them the attributes and features. */
#pragma once

#include "os/perf/kernel.h"

#define PERFDATA_MAGIC 0x32454c4946524550ULL /* "PERFILE2" where the low byte comes first */

struct perfdata_section {
    uint64_t offset, size;
};

struct perfdata_header {
    uint64_t magic;
    uint64_t size;      /* of this header; PERFDATA_STREAM_HEADER_SIZE in a stream */
    uint64_t attr_size; /* of one attribute and the perfdata_section of its IDs, which follows it */
    struct perfdata_section attrs, data, event_types;
    uint64_t features[4];
};

enum {
    PERFDATA_STREAM_HEADER_SIZE = 16,
    PERFDATA_MISC_BUILD_ID_SIZE = 1 << 15, /* a perfdata_build_id has its `size` */
};

/* Records that a recorder adds to the kernel's. They have no sample_id. Those between
 * are skipped. */
enum perfdata_record_type {
    PERFDATA_RECORD_ATTR = 64,         /* an attribute, then its IDs */
    PERFDATA_RECORD_EVENT_TYPE = 65,   /* obsolete, so it carries our extensions */
    PERFDATA_RECORD_TRACING_DATA = 66, /* u32 size; that many bytes follow the record */
    PERFDATA_RECORD_BUILD_ID = 67,
    PERFDATA_RECORD_FINISHED_ROUND = 68, /* nothing after the next is older than all before this */
    PERFDATA_RECORD_AUXTRACE = 71,       /* u64 size first; that many bytes follow the record */
    PERFDATA_RECORD_EVENT_UPDATE = 78,
    PERFDATA_RECORD_FEATURE = 80,     /* u64 feature, then its contents */
    PERFDATA_RECORD_COMPRESSED = 81,  /* the next piece of one zstd stream of records */
    PERFDATA_RECORD_COMPRESSED2 = 83, /* the same after a u64 size, and padded */
};

/* A string in a feature is a u32 size and that many bytes, padded with NULs. */
enum perfdata_feature {
    PERFDATA_FEATURE_TRACING_DATA = 1,
    PERFDATA_FEATURE_BUILD_ID = 2, /* perfdata_build_id records */
    PERFDATA_FEATURE_HOSTNAME = 3,
    PERFDATA_FEATURE_OS_RELEASE = 4,
    PERFDATA_FEATURE_VERSION = 5,
    PERFDATA_FEATURE_ARCH = 6,
    PERFDATA_FEATURE_CPU_COUNT = 7,     /* u32 configured, u32 online */
    PERFDATA_FEATURE_COMMAND_LINE = 11, /* u32 count, strings */
    /* u32 count, u32 attribute size; for each an attribute, u32 ID count, its name and u64 IDs */
    PERFDATA_FEATURE_EVENT_DESCRIPTIONS = 12,
    PERFDATA_FEATURE_BRANCH_STACK = 15, /* empty */
    PERFDATA_FEATURE_COMPRESSED = 27,   /* perfdata_compression */
    PERFDATA_FEATURE_LIMIT = 32,        /* in a stream, this "feature" ends the features */
};

struct perfdata_build_id {
    struct perf_event_header header;
    int32_t pid; /* -1 for the host */
    uint8_t bytes[20], size, reserved[3];
    char path[];
};

struct perfdata_compression {
    uint32_t version, method /* 1 is zstd */, level, ratio;
    uint32_t largest_output; /* of one record */
};

/* A PERF_RECORD_MMAP2 in this machine's byte order. */
struct perfdata_mapping {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size, offset;
    union {
        struct { /* with PERF_RECORD_MISC_MMAP_BUILD_ID */
            uint8_t build_id_size, reserved[3], build_id[20];
        };
        struct { /* we write no inode, and the file's fingerprint as the generation */
            uint64_t device, inode, generation;
        };
    };
    uint32_t protection, flags;
    char path[];
};

/* An event to be written. The records of the Nth, counting from 0, have the ID N + 1. */
struct recorded_event {
    const char *name;
    struct perf_event_attr attr;
};

/* Our additions */

/* A call chain that ends with this marker, and no frame after it, was cut. */
#define PERFDATA_CUT_STACK ((uint64_t)PERF_CONTEXT_USER)

/* Under one of these names, the event that records context switches has samples too. Each gives
 * some of a thread's time, in ns, as its period. Off the CPU, they leave out the running time. */
#define OFF_CPU_EVENT "off-cpu"
#define WALL_EVENT "wall"

enum thread_state {
    THREAD_RUNNING,
    THREAD_RUNNABLE, /* it is waiting for a CPU */
    THREAD_BLOCKED,
    THREAD_STATES
};

/* The raw part of such a sample. What the thread waited for follows, as a string. */
struct perfdata_wait {
    /* The period is spread evenly from so many ns before the sample's time, until so many. */
    uint64_t since, until;
    uint32_t state;
    uint32_t is_estimated; /* the stack is that of another wait of about the same length */
};

/* A PERFDATA_RECORD_EVENT_TYPE that starts with this, "TALLYHO1", is an extension. In a
 * PERF_RECORD_COMM it may follow the padded name, and then the process's command line does. */
#define PERFDATA_EXTENSION_MAGIC 0x314f48594c4c4154ULL

/* `size` bytes follow, then padding. Longer contents come in consecutive extensions of one kind. */
struct perfdata_extension {
    struct perf_event_header header;
    uint64_t magic;
    uint16_t kind;
    uint16_t continues; /* the next extension holds more of the same contents */
    uint32_t size;
};

enum perfdata_extension_kind {
    /* A perfdata_stats, then a perfdata_event_stats for each attribute. The figures are running
     * totals, so readers use the last of these and ignore the PERF_RECORD_LOST records. */
    PERFDATA_EXTENSION_STATS = 1,
    /* What object_export gave. A later extension for the same object adds functions. Names come
     * after the samples that need them. */
    PERFDATA_EXTENSION_NAMES = 2,
    /* A sentence for the reader, such as that the clock was sampled for want of a PMU. */
    PERFDATA_EXTENSION_NOTE = 3,
    /* The simulated processor's label. It comes before all samples, and is for each event whose
     * attribute has the type PERF_TYPE_RAW and a `config` of at least PERFDATA_LEAST_SIMULATED. */
    PERFDATA_EXTENSION_MODEL = 4,
    /* These two hold at their place among the records. A perfdata_code gives the next number to a
     * mapping, and perfdata/costs.h describes the other. */
    PERFDATA_EXTENSION_CODE = 16,
    PERFDATA_EXTENSION_COSTS = 17,
};

#define PERFDATA_LEAST_SIMULATED (1ULL << 31)

struct perfdata_code {
    uint64_t pid, address; /* the mapping is the one that now holds it */
};

enum perfdata_stats_flag {
    PERFDATA_STATS_FINAL = 1 << 0,           /* the recorder finished in good order */
    PERFDATA_STATS_LOSS_IS_MINIMUM = 1 << 1, /* the kernel, before 6.0, may not tell all */
    PERFDATA_STATS_HAS_UNSEEN_TIME = 1 << 2, /* `cpu_ns` and `unseen_ns` were measured */
    PERFDATA_STATS_EXACT = 1 << 3,           /* not sampled: a "sample" is an address and a count */
    /* The samples only summarise the PERFDATA_EXTENSION_COSTS: exact ones are whole functions. */
    PERFDATA_STATS_HAS_COSTS = 1 << 8,
    PERFDATA_STATS_HAS_PATHS = 1 << 9, /* those extensions have call trees */
};

/* Every field is a u64. Later versions add fields at the end of either struct. */
struct perfdata_stats {
    uint64_t size, event_size, event_count;
    uint64_t flags;
    uint64_t wakeups;
    uint64_t stops;        /* of a thread, until its buffer was drained */
    uint64_t corruptions;  /* batches that were dropped as damaged */
    uint64_t lost_records; /* other than samples: mappings, names, switches */
    uint64_t whole_stacks, cut_stacks;
    uint64_t cpu_ns;    /* that the target used */
    uint64_t unseen_ns; /* the part of it in which no sample could be taken */
    uint64_t start_ns;  /* when the accounting of waits began, or 0 */
};

struct perfdata_event_stats {
    uint64_t kept, lost;
    uint64_t throttles; /* times that the kernel paused the event for firing too often */
};

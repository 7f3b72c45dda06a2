"""The fuzz targets' first inputs, and the machine that they run on."""

import json
import platform
import struct
import subprocess
from pathlib import Path

import recordings

SAVED = Path(__file__).resolve().parents[1] / "saved"
SEPARATOR = b"\n--\n"
DEVICES = "machine/sys/bus/event_source/devices/"
TRACEPOINT = """name: wake
ID: 7
format:
\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;
\tfield:char comm[8];\toffset:4;\tsize:8;\tsigned:0;
\tfield:__data_loc char[] path;\toffset:12;\tsize:4;\tsigned:0;
\tfield:__rel_loc u8[] bytes;\toffset:16;\tsize:4;\tsigned:0;
\tfield:long state;\toffset:20;\tsize:8;\tsigned:1;

print fmt: "comm=%.8s path=%s %s%c %#llx %5d %p", REC->comm, __get_str(path), (REC->state & \
(1 << 3)) ? __print_flags(REC->state, "|", { 1, "S" }, { 2, "D" }) : __print_symbolic(\
REC->state, { 0, "R" }), 'x', (unsigned long)REC->state / 2 % 5, -REC->common_pid >> 1, ~0
"""
LIBRARY = """extern "C" int outside(int);
namespace space {
static inline __attribute__((always_inline)) int twice(int n) { return 2 * outside(n); }
__attribute__((noinline)) int leaf(int n) { return twice(n) + 1; }
}
extern "C" int root(int n) { return space::leaf(n) + 1; }
"""
MAPFILE = ("Family-model,Version,Filename,EventType\n# comment\n"
           "GenuineIntel-6-(8F|CF),v1,model,core\n"
           '"AuthenticAMD-25-[[:xdigit:]]{1,2}",v1,model,core\n0x00000000410fd0c0,v1,model,core\n'
           "0x004e[0-9a-f]+,1,model,core\n")
MODEL = [
    {"EventName": "L2.MISS", "EventCode": "0x24", "UMask": "0x3f", "CounterMask": "1",
     "Invert": "1", "Unit": "cpu_core", "BriefDescription": 'A "miss" \\'},
    {"EventName": "OCR.ANY", "EventCode": "0xB7, 0xBB", "MSRIndex": "0x1a6", "MSRValue": "0x10001"},
    {"EventName": "UNC.CAS", "EventCode": 4, "ExtSel": "1", "Unit": "iMC", "ScaleUnit": "64Bytes",
     "Filter": "umask=1"},
    {"ArchStdEvent": "RETIRED", "PublicDescription": "Inherited"},
    {"ArchStdEvent": "share"},
    {"MetricName": "misses", "MetricExpr": "L2.MISS / RETIRED if #smt_on else share",
     "MetricGroup": "Cache;Memory", "ScaleUnit": "1e3per_1k"},
    {"MetricName": "rate", "MetricExpr": "d_ratio(cpu_atom@event\\=0x3c@, misses)",
     "Unit": "cpu_atom"},
]
STANDARD = [{"EventName": "RETIRED", "EventCode": "0xc0"},
            {"MetricName": "share", "MetricExpr": "cycles / duration_time", "ScaleUnit": "100%"}]


def machine_files():
    """A hybrid CPU with two boxes of an uncore PMU, a tracepoint and a catalog."""
    files = {
        "machine/proc/cpuinfo":
            "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 143\nstepping\t: 4\n",
        "machine/proc/kallsyms": "ffffffff81000000 T _text\nffffffff81000100 t schedule\n",
        "machine/proc/sys/kernel/random/boot_id": "boot\n",
        "machine/sys/devices/system/cpu/online": "0-3\n",
        "machine/sys/kernel/tracing/events/sched/wake/id": "7\n",
        "catalog/mapfile.csv": MAPFILE,
        "catalog/model/entries.json": json.dumps(MODEL),
        "catalog/standard.json": json.dumps(STANDARD),
    }
    pmus = [("cpu_core", "cpus"), ("cpu_atom", "cpus"), ("uncore_imc_0", "cpumask"),
            ("uncore_imc_1", "cpumask")]
    for number, (pmu, cpus) in enumerate(pmus):
        contents = {"type": 8 + number, cpus: number, "format/event": "config:0-7,32-35",
                    "format/umask": "config:8-15", "format/inv": "config:23",
                    "format/cmask": "config:24-31", "format/ldlat": "config1:0-15",
                    "events/reads": "event=0x4,umask=0x3", "events/reads.scale": "6.1e-5",
                    "events/reads.unit": "MiB", "events/slots": "event=0,umask=0x4",
                    "events/topdown-retiring": "event=0,umask=0x80", "events/asks": "event=?"}
        files.update({f"{DEVICES}{pmu}/{name}": f"{text}\n" for name, text in contents.items()})
    return files


def prepare(folder):
    for name, text in machine_files().items():
        (folder / name).parent.mkdir(0o700, parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for name in "", "model", "tmp", "tallyho", "tallyho/names":
        (folder / "scratch" / name).mkdir(0o700)
    subprocess.run(["g++", "-xc++", "-", "-O1", "-g", "-shared", "-fPIC", "-nostdlib",
                    f"-fdebug-prefix-map={folder}=.", "-o", "library",
                    "-Wl,--build-id=0x01020304,-z,noseparate-code,-z,norelro,-Ttext=0x400"],
                   input=LIBRARY, text=True, check=True, cwd=folder)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def events(folder):
    texts = ["cycles:u,instructions:ppP", "{task-clock,page-faults:k}:SD, cs", "r5100c0:uk",
             "cpu_core/event=0xc0,umask=1,inv,name='a b',period=1000/u", "imc/reads/", "reads",
             "cpu_atom/asks,event=3,config1=2,r1a/", "sched:wake", "s*:w?ke:u", "mem:0x4040/8:rw:u",
             "calls:space::f<int, 2>(a, b):u", "L1-dcache-load-misses", "PAPI_TOT_INS", "l2.miss:k",
             "nhm::INST_RETIRED:ANY_P:c=2:i", "PERF_COUNT_HW_CPU_CYCLES", "cpu-clock/freq=99/",
             "UNC.CAS,OCR.ANY/cmask=2/", "duration_time,max-rss,syscalls"]
    return [text.encode() + bytes([shown]) for text in texts for shown in (0, 1)]


def formulas(folder):
    texts = ["ipc", "topdown", "Cache,cpu_atom/rate/", "a=page-faults/task-clock*1e9, b=a-max-rss",
             "min(cycles, 2) + max(-cs, .5e-3) % 3", "1 if #num_cpus > 2 & cs < 1 else 2 | 3 ^ 4",
             'x="sched:wake" / cpu_core@event\\=0x3c,umask=1@', "d_ratio(misses, share)",
             "has_event(L2.MISS) * source_count(reads) + strcmp_cpuid_str(0x410fd0c0)",
             "#num_packages * #system_tsc_freq + #core_wide", "topdown\\-retiring / (slots)"]
    return [text.encode() for text in texts]


def models(folder):
    built_in = SAVED.parents[1] / "src/model/generic.model"
    return [built_in.read_bytes(), b"name mine\r\nl2-size=0.5 MiB # half\r\nalu = 1.5 .25\r\n",
            b"name " + b"n" * 64 + b"\nllc-size 1G\nllc-ways 32\nwidth 30\nfirst-touch 1e7"]


def catalogs(folder):
    models = [MODEL, *([entry] for entry in MODEL)]
    return [SEPARATOR.join(part.encode() for part in
                           (MAPFILE, json.dumps(model), json.dumps(STANDARD))) + bytes([number])
            for number, model in enumerate(models)]


def suite(events, count, own):
    """A baseline with every field. `own` names a benchmark that no other has, or is None for a
    suite whose work is the same in each, and whose whole count varies."""
    simulates = events[0] == "cycles"
    header = {"format": "tallyho-baseline", "version": 1, "command": "./old /a/input", "name": "n",
              "input": "in", "events": "", "benchmarks": ["a*"], "exact": True, "pin_random": True,
              "cpu_level": "x86-64-v3", "pin": "threads,clock,cpus=4,environment,date=9",
              "scheduler": 1, "date": 9, "build": {"program": "./old"},
              "machine": {"architecture": platform.machine(), "cpu": "any"},
              "surroundings": {"directory": "/a", "user": 0, "value_bytes": 9, "variables": ["Hx"]}}
    if simulates:
        header.update(profiled_event="cycles",
                      model={"name": "m", "version": "1", "digest": "0", "label": "m/1"})
    benchmarks = [{"benchmark": "a"}, {"benchmark": "<b>"}]
    if own:
        benchmarks += [{"benchmark": own}, {"benchmark": "a", "iterations": 10},
                       {"benchmark": "c", "calls": [1, 2]}]
    return [header,
            *({"event": event, "unit": "", "source": "simulated" if "cycles" in event else "exact",
               "values": [9000 * count, 9000 * count + (not own)], "in_benchmarks": [count] * 2}
              for event in events),
            *({"calls": [1, 1], "values": dict.fromkeys(events, [count] * 2), "costs": [1, count],
               **benchmark} for benchmark in benchmarks),
            *({"function": name, "count" if simulates else "instructions": count, "object": "old",
               "parameters": "(int)", "unit": "a.c"} for name in ("main", "a")),
            {"end": True, "paths": [0, 0, 5, 1, 1, count]}]


def counts(folder):
    def lines(*objects):
        return "\n".join(json.dumps(one) for one in objects).encode()

    def rank(number):
        row = {"event": "cycles", "value": 5, "status": "counted", "source": "hardware"}
        return lines({"format": "tallyho-counts", "version": 1, "rank": number, "ranks": 3},
                     {**row, "region": "solve", "n": 2}, {**row, "time": 0.1},
                     {**row, "status": "estimated", "low": 1, "high": 9, "raw": 2, "coverage": .5},
                     {**row, "metric": "ipc", "value": -1.5, "unit": "%"})

    saved = (SAVED / "counts-1.json").read_bytes()
    baseline = (SAVED / "baseline-1.json").read_bytes()
    noisy = baseline.replace(b"519360,", b"1,2,3.5,4,5,6,7e3,").replace(b':"exact"', b':"software"')
    simulated = ["cycles", "instructions", "retiring-cycles", "core-bound-cycles", "cycles:k",
                 "memory-bound-cycles", "frontend-bound-cycles", "bad-speculation-cycles",
                 "syscalls"]
    suites = [lines(*suite(events, 9, gone)) + SEPARATOR + lines(*suite(events, 20, new))
              for events in (simulated, ["instructions", "branches", "rep-bytes"])
              for gone, new in (("gone", "new"), (None, None))]
    return [*(pair + b"\1" for pair in suites),
            saved + b"\0", rank(0) + SEPARATOR + rank(2) + b"\0",
            baseline + SEPARATOR + baseline + b"\1", noisy + SEPARATOR + noisy + b"\1"]


def carried_names(path):
    return (words(1) + path + b"\0" + words(4) + b"\1\2\3\4" + words(1, 0, 0, 0x1000)
            + words(0x400, 0x40) + b"_Z4leafi\0leaf\0" + words(0x440, 0x40) + b"\0stripped\0")


def jitdump(padding, size=0x80):
    def record(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 1) + body

    return (struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, padding, 1, 0, 0)
            + record(2, words(0x400, 1, 0x440, 7) + b"main.js\0")
            + record(0, words(1, 0x400, 0x400, size, 1) + b"JS:*f main.js:1:2\0")
            + record(1, words(1, 0x500, 0x400, 0x500, 0x80, 1)))


def go_program(magic, name=b"main.f", site=1):
    """An ELF file with only Go's table, for a function at 0x400 that has an inlined call
    from 0x420 on. `site` is how far into the function the call is."""
    size = 0x5c0 + len(name) + 1
    is_old, is_new = magic == 0xfa, magic == 0xf1
    function = ((words(0x400) if is_old else bytes(4))
                + struct.pack("<8I", 0x480, 0, 0, 1, 1, 1, 3, 0)
                + bytes(7 if is_new else 3) + struct.pack("<B3I", 4, 0, 0, 5)
                + (words(0, 0, 0, 0x1c0) if is_old else bytes(16)))
    module = words(0x100, 0x140, 0, 0, 0x150, 0, 0, 0x160, 0, 0, 0x170, 0, 0, 0x200, 0, 0, 0x180,
                   *[0] * 5, 0x400, *[0] * 15, 0x1c0, 0, 0x1c0)
    parts = {
        0: b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHI3QI6H", 2, 62, 1, 0, 64, 0x500, 0,
                                                     64, 56, 1, 64, 3, 2),
        64: struct.pack("<II", 1, 5) + words(0, 0, 0, size, size, 1),
        0x100: bytes([magic, 255, 255, 255, 0, 0, 1, 8]) + words(1),
        0x140: b"main.g\0", 0x160: b"main.go\0", 0x170: b"\0\2\x7f\0\0\0\x20\2\x40\0",
        0x180: words(0x400, 0, 0x480) if is_old else struct.pack("<3I", 0, 0, 0x80),
        0x1c0: bytes(4 if is_new else 12) + struct.pack("<II", 0, site),
        0x200: function, 0x280: module, 0x4e0: b"\0.noptrdata\0",
        0x540: struct.pack("<II", 1, 1) + words(3, 0x280, 0x280, len(module), 0, 1, 0),
        0x580: struct.pack("<II", 0, 3) + words(0, 0, 0x4e0, 12, 0, 1, 0), 0x5c0: name}
    image = bytearray(size)
    for offset, part in parts.items():
        image[offset:offset + len(part)] = part
    return bytes(image)


def names(folder):
    cached = words(2, 0x400, 0x40, 56, 0x440, 0x80, 62) + b"_text\0_ZN5space4leafEi\0"
    return [(folder / "library").read_bytes() + b"\0",
            b"400 40 LazyCompile:*main a.js:1\r\n0x440 80 _ZN5space4leafEi\n400 10 newer\n\1",
            b"400 T _text\n400 t _stext\n440 W _RNvC4core3run\t[module]\n480 D data\n\2",
            cached + b"\3", carried_names(b"library") + b"\4",
            words(3) + b"map\0" + words(0, 0, 0, 0x400, 0x40, 1, 2, 1) + b"f\0" + words(1, 0, 7)
            + b"a.js\0\4",
            words(4) + b"library\0" + words(0, 1, 0, 0x400, 1, 7) + b"a.c\0f\0\0\0\0\0\4",
            jitdump(0) + b"\5", jitdump(0xdeadbeef) + b"\5", jitdump(0, 1 << 32) + b"\5",
            go_program(0xf1, site=0x30) + b"\0",
            *(go_program(magic) + b"\0" for magic in (0xfa, 0xf0, 0xf1))]


def eh_frame(augmentation, data, return_column, *programs):
    """A CIE, and an FDE for each program, with 0x100 bytes of code each from 0x400."""
    def entry(body):
        body += bytes(-len(body) % 4)
        return struct.pack("<I", len(body)) + body

    table = entry(b"\0\0\0\0\1" + augmentation + bytes([0, 1, 0x78, return_column, len(data)])
                  + data)
    for number, program in enumerate(programs):
        start = 0x400 + 0x100 * number - (len(table) + 8)
        table += entry(struct.pack("<IiIB", len(table) + 4, start, 0x100, 0) + program)
    return table + bytes(4)


def unwinding(folder):
    seeds = []
    for machine, (stack, frame, link, sampled) in enumerate([(7, 6, 16, 17), (31, 29, 30, 33)]):
        plain = bytes([0x0c, stack, 16, 0x80 | link, 1, 0x80 | frame, 2, 0x44, 0x0a, 0x0b])
        computed = bytes([0x0f, 9, 0x70 + stack, 8, 0x38, 0x12, 0x13, 0x3f, 0x1a, 0x22, 0x12,
                          0x10, link, 2, 0x38, 0x1c, 0x16, frame, 2, 0x23, 8, 0x09, 3, 1])
        outermost = bytes([0x0c, frame, 16, 0x07, link])
        registers = [0x7010] * sampled
        registers[7 if sampled == 17 else 31], registers[8 if sampled == 17 else 32] = 0x7000, 0x410
        records = words(0x7010, 0x510, 0x7020, 0x1010, 0x7030, 0x610, 0, 0x810)
        for augmentation, data in (b"zR", b"\x1b"), (b"zPLRS", b"\x03\0\0\0\0\x1b\x1b"):
            table = eh_frame(augmentation, data, link, plain, computed, outermost)
            seeds.append(table + SEPARATOR + words(*registers) + records + bytes([machine]))
            seeds.append(table + SEPARATOR + words(0x7000, 0x610) + records + bytes([machine | 2]))
    return seeds


def add_threads_and_code(recording):
    recording.name("program")
    recording.map("library", build_id=b"\1\2\3\4")
    recording.map("//anon", start=1 << 30)
    recording.side_band(1, recording.pack("iIQQQ", -1, 0, 0xffffffff81000000, 1 << 20,
                                          0xffffffff81000000)
                        + recordings.padded("[kernel.kallsyms]_text"), misc=1)
    recording.side_band(17, recording.pack("QIHH", 0xffffffffc0000000, 64, 1, 0) + b"bpf_one\0")
    recording.fork(11, 10)


def with_stacks(order):
    recording = recordings.Recording(recordings.CPU_CLOCK, recordings.SWITCHES, order=order)
    add_threads_and_code(recording)
    recording.sample(0x404, 0x420, 1 << 30, period=5)
    recording.sample(0x404, 2**64 - 128, 0xffffffff81000110, pid=11, event=2)
    recording.side_band(14, b"", misc=1 << 13, pid=11)
    recording.end_round()
    recording.side_band(14, b"", pid=11)
    recording.side_band(2, recording.pack("QQ", 1, 3))
    recording.side_band(4, recording.pack("IIIIQ", 11, 10, 11, 10, 0))
    text = recording.pack("I", 8) + b"x86_64\0\0"
    recording.features = {
        2: recording.pack("IHHi24s", 0, 2, 44, -1, b"\1\2\3\4") + b"library\0", 6: text,
        11: recording.pack("I", 2) + text * 2,
        12: recording.pack("III", 1, 0, 1) + text + recording.pack("Q", 1)}
    return recording


def with_notes():
    recording = with_stacks("<")
    notes = [(1, words(96, 24, 2, 5, *[7] * 8, 1, 2, 3, 1, 0, 0)), (3, b"A remark."),
             (2, carried_names(b"[kernel.kallsyms]")), (2, carried_names(b"/tmp/perf-10.map"))]
    for kind, contents in notes:
        recording.add(65, b"TALLYHO1" + recording.pack("HHI", kind, 0, len(contents)) + contents)
    return recording


def with_costs(is_exact):
    """A call tree with each kind of node, and two instructions; see src/perfdata/costs.h."""
    recording = with_stacks("<")
    first, same, next_to_it = [0xc1, 0x40, 1], [0], [8]  # places: 0x408 in mapping 1, and steps
    nodes = [[0, 0, *same, *same, 0, 0], [1, 1, *first, *first, 2, 1, 9],
             *([kind, kind - 1, *next_to_it, *next_to_it, 1, 1, 1] for kind in range(2, 7))]
    costs = bytes([10, 10, 1, len(nodes), *sum(nodes, []), 0xc3, 0x40, 1, 1, 5, *next_to_it])
    stats = words(96, 24, 2, 0x301 | is_exact << 3, *[0] * 14)
    for kind, contents in (1, stats), (16, words(10, 0x408)), (17, costs):
        recording.add(65, b"TALLYHO1" + recording.pack("HHI", kind, 0, len(contents)) + contents)
    return recording


def with_all_fields():
    counters, raw, registers, stack, weight, source = (1 << bit for bit in (4, 10, 12, 13, 14, 15))
    fields = (recordings.USUAL & ~recordings.CALLCHAIN | counters | raw | recordings.BRANCHES
              | registers | stack | weight | source)
    recording = recordings.Recording((4, 0x1cd), (2, 7), fields=fields, read_format=12)
    recording.registers = 0x1c0
    add_threads_and_code(recording)
    trace = struct.pack("<Ii8sIIq8s", 36, 10, b"program", 4 << 16 | 28, 2 << 16 | 12, 11,
                        b"/a\0\0bc")
    recording.sample(0x404, more=words(2, 9, 1, 4, 2) + trace + words(1, 0x404, 0x420, 1)
                     + words(2, 0x7010, 0x7000, 0x404, 24, 0, 0x420, 0, 24, 80, 0x142))
    formats = (b"\x17\x08\x44tracing0.6\0\0\x08\0\x10\0\0" + (b"header\0" + words(0)) * 2
               + struct.pack("<II6sIQ", 0, 1, b"sched", 1, len(TRACEPOINT)) + TRACEPOINT.encode())
    recording.features = {1: formats}
    return recording


def compressed(recording):
    """zstd's blocks may be stored as they are, and then changes to them still mean something."""
    data = b"".join(recording.records)
    frame = b"\x28\xb5\x2f\xfd\0\x38" + struct.pack("<I", len(data) << 3)[:3] + data
    recording.records = []
    recording.add(81, frame[:100])
    recording.add(83, words(len(frame) - 100) + frame[100:])
    return recording


def perf_data(folder):
    forms, from_pipe, other_options = 16, 16, 0xe0
    usual = [with_stacks("<").file(), with_stacks(">").stream(), with_notes().file(),
             with_all_fields().file(), compressed(with_notes()).stream(),
             with_costs(True).file(), with_costs(False).stream()]
    return [data + bytes([form | (from_pipe | other_options) * ((form + number) % 2)])
            for number, data in enumerate(usual) for form in range(forms)]


def python(folder):
    """A thread of Python 3.13 in one function, which an entry frame has called."""
    start, memory = 0x10000000, bytearray(1280)
    interpreter, thread, frame, entry, code, text, table, kind = (
        64, 160, 384, 480, 576, 832, 896, 960)
    pointers = {40: interpreter, interpreter + 72: thread, thread + 72: frame, frame: code,
                frame + 8: entry, frame + 56: code + 202, code + 8: kind, code + 112: text,
                code + 128: text, code + 136: table, kind + 24: text + 40}
    numbers = {thread + 160: 0x7e57ab1e, entry + 70: 3, code + 16: 8, text + 16: 4,
               text + 32: 0x64, text + 40: int.from_bytes(b"code", "little"), table + 16: 4,
               table + 32: 0x04ef02e8}
    for at, value in (*numbers.items(), *((at, start + to) for at, to in pointers.items())):
        memory[at:at + 8] = words(value)

    def changed(at, value):
        return bytes(memory[:at]) + words(value) + bytes(memory[at + 8:]) + b"\x0c"

    return [*(bytes(memory) + choice for choice in (b"\x0c", b"\xff", b"\0")),
            # Each of these passes a limit: frames, threads, a name, and a table of lines.
            changed(entry + 8, start + frame), changed(thread + 8, start + thread),
            changed(text + 16, 1025), changed(table + 16, (1 << 20) + 1)]


def attributes(folder):
    def attribute(kind, config, size=128, period=0, fields=0, flags=0x60, masks=(0, 0)):
        whole = (struct.pack("<II", kind, size) + words(config, period, fields, 0, flags, 0, *masks)
                 + words(0, 0xff, 8192, 0xff))
        return whole.ljust(size, b"\0")

    own_code = 0x7a11 << 48 | 33 << 8 | 56  # ENGINE_RAW_CODE
    seeds = [attribute(0, 1, size=0), attribute(0, 0, flags=0x10), attribute(3, 0x10000, size=4096),
             attribute(4, 0x5100c0, period=1000, fields=0x43127), attribute(4, 0xe724),
             attribute(0, 4 << 32, period=99, flags=0x400),
             attribute(4, own_code, masks=(0x21, 1 << 51))]
    return [seed + choice for seed in seeds for choice in (b"\0", b"\1")]


OF_TARGET = {"events": events, "formulas": formulas, "catalogs": catalogs, "counts": counts,
             "recordings": perf_data, "unwinding": unwinding, "names": names, "python": python,
             "models": models}
if platform.machine() == "x86_64":
    OF_TARGET["attributes"] = attributes

"""Writing perf.data by hand, so that a test knows every sample in it."""

import struct

IP, TID, TIME, CALLCHAIN, PERIOD, BRANCHES, IDENTIFIER = 1, 2, 4, 32, 256, 1 << 11, 1 << 16
USUAL = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN
USER, USER_FRAMES = 2, 2**64 - 512
CYCLES, CPU_CLOCK, PAGE_FAULTS, SWITCHES = (0, 0), (1, 0), (1, 2), (1, 3)  # type and config
FORMAT_LOST, CALL_STACK = 16, 1 << 11


def padded(text):
    data = text.encode() if isinstance(text, str) else text
    return data + bytes(8 - len(data) % 8)


class Recording:
    """Events have the IDs 1, 2 and so on. `order` is "<" or ">", for the byte order."""

    def __init__(self, *events, order="<", fields=USUAL, read_format=0):
        self.events, self.order, self.fields = events or [PAGE_FAULTS], order, fields
        self.read_format, self.branch_kinds, self.registers = read_format, 0, 0
        self.records, self.features, self.time = [], {}, 1000

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)

    def tick(self, time):
        self.time = self.time + 1 if time is None else time
        return self.time

    def side_band(self, kind, body, misc=0, pid=10, time=None, event=1):
        self.add(kind, body + self.pack("IIQQ", pid, pid, self.tick(time), event), misc)

    def name(self, name, pid=10, tid=None):
        self.side_band(3, self.pack("II", pid, tid or pid) + padded(name))

    def fork(self, pid, parent):
        self.side_band(7, self.pack("IIIIQ", pid, parent, pid, parent, 0))

    def map(self, path, start=0, size=1 << 24, pid=10, time=None, build_id=b"", inode=0):
        identity = (self.pack("B3x20s", len(build_id), build_id) if build_id
                    else self.pack("QQQ", 0, inode, 0))
        body = self.pack("IIQQQ", pid, pid, start, size, 0) + identity + self.pack("II", 5, 2)
        self.side_band(10, body + padded(str(path)), USER | bool(build_id) << 14, pid, time)

    def sample(self, *stack, period=1, pid=10, tid=None, time=None, event=1, more=b""):
        """The stack is addresses, from the leaf."""
        body = self.pack("QQIIQQ", event, stack[0], pid, tid or pid, self.tick(time), period)
        if self.fields & CALLCHAIN:
            body += self.pack(f"{len(stack) + 2}Q", len(stack) + 1, USER_FRAMES, *stack)
        self.add(9, body + more, USER)

    def end_round(self):
        self.add(68)

    def attribute(self, event):
        bits = [18, 20]  # sample_id_all and exclude_guest
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in bits)
        head = self.pack("II5Q24xQQ", event[0], 128, event[1], 1, self.fields, self.read_format,
                         flags, self.branch_kinds, self.registers)
        return head.ljust(128, b"\0")

    def stream(self):
        header = Recording(order=self.order)
        for number, event in enumerate(self.events, 1):
            header.add(64, self.attribute(event) + self.pack("Q", number))
        return self.pack("QQ", 0x32454C4946524550, 16) + b"".join(header.records + self.records)

    def file(self):
        count, data = len(self.events), b"".join(self.records)
        attributes_at = 104 + 8 * count
        data_at = attributes_at + 144 * count
        bits = sum(1 << feature for feature in self.features)
        parts = [self.pack("13Q", 0x32454C4946524550, 104, 144, attributes_at, 144 * count,
                           data_at, len(data), 0, 0, bits, 0, 0, 0)]
        parts += [self.pack("Q", number + 1) for number in range(count)]
        parts += [self.attribute(event) + self.pack("QQ", 104 + 8 * number, 8)
                  for number, event in enumerate(self.events)]
        parts.append(data)
        place = data_at + len(data) + 16 * len(self.features)
        contents = [self.features[feature] for feature in sorted(self.features)]
        for content in contents:
            parts.append(self.pack("QQ", place, len(content)))
            place += len(content)
        return b"".join(parts + contents)

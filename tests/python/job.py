"""Work with known shares and stacks: job.py SCENARIO [SECONDS]."""

import asyncio
import multiprocessing
import sys
import threading
import time
import zlib

DATA = bytes(range(256)) * 64
SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 0.4
clock = time.thread_time


def spin(seconds):
    end = clock() + seconds
    while clock() < end:
        for _ in range(2000): pass  # noqa: E701


def heavy():
    spin(0.0061)


def medium():
    spin(0.0029)


def light():
    spin(0.0011)


def shares():
    """Prints the CPU time that each function really had."""
    used = dict.fromkeys((heavy, medium, light), 0.0)
    while sum(used.values()) < SECONDS:
        for function in used:
            start = clock()
            function()
            used[function] += clock() - start
    for function, seconds in used.items():
        print(function.__name__, 100 * seconds / sum(used.values()))


def checksum():
    zlib.adler32(DATA)


def power():
    pow(12345678901234567891, 65537 << 40, 98765432109876543211)


def alternate(rounds=None):
    """Each call takes microseconds, and its native frames tell which function made it."""
    end = clock() + SECONDS
    while clock() < end if rounds is None else (rounds := rounds - 1):
        for _ in range(100):
            checksum()
            power()


def fixed():
    alternate(int(SECONDS * 700))


def key(item):
    spin(SECONDS / 2)
    return item


def callback():
    sorted([1, 2], key=key)


def produce():
    yield spin(SECONDS / 2)


async def serve():
    await asyncio.sleep(0)
    spin(SECONDS / 2)


def suspended():
    list(produce())
    asyncio.run(serve())


def größe():
    spin(SECONDS / 2)


def 計算():
    spin(SECONDS / 2)


def in_parallel(kind):
    workers = [kind(target=target) for target in (größe, 計算)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def threads():
    in_parallel(threading.Thread)


def fork():
    in_parallel(multiprocessing.get_context("fork").Process)


def spawn():
    in_parallel(multiprocessing.get_context("spawn").Process)


def descend(depth):
    return descend(depth - 1) if depth else spin(SECONDS)


def deep():
    sys.setrecursionlimit(10000)
    descend(700)


def reuse():
    """Each function is freed before the next, whose name is as long, is made."""
    for number in range(10, 30):
        names = {"spin": spin}
        exec(f"def made{number}(): spin({SECONDS / 20})\nmade{number}()", names)
        names.clear()


def nap():
    time.sleep(SECONDS)


def stuck():
    threading.Thread(target=nap, daemon=True).start()
    print("ready", flush=True)
    spin(SECONDS)


if __name__ == "__main__":
    globals()[sys.argv[1]]()

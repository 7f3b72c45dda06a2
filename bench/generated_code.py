"""The translator on code that a JIT generates. V8 and HotSpot keep it in writable memory, PHP in
shared memory, and LuaJIT changes its protection for each addition."""

from collections.abc import Iterator
from pathlib import Path

from exact import cachegrind_slowdown, slowdown
from harness import Command, Figure, has, need_translator

NUMERIC_LOOP = """
const size = 200, a = new Float64Array(size * size).map((_, i) => i % 17 / 3);
const b = a.map(x => x + 1), c = new Float64Array(size * size);
function multiply() {
    for (let i = 0; i < size; i++)
        for (let j = 0; j < size; j++) {
            let sum = 0;
            for (let k = 0; k < size; k++) sum += a[i * size + k] * b[k * size + j];
            c[i * size + j] = sum;
        }
}
for (let round = 0; round < 40; round++) multiply();
console.log(c[777]);
"""
WEBASSEMBLY = """
const sized = bytes => [bytes.length, ...bytes], section = (id, ...rest) => [id, ...sized(rest)];
const i32 = 0x7f, get = 0x20, set = 0x21, tee = 0x22, constant = 0x41, end = 0x0b;
const load = [0x28, 2, 0], store = [0x36, 2, 0], add = 0x6a, subtract = 0x6b, and = 0x71;
// do { place = n & 252; memory[place] += n; sum ^= memory[n & 60] } while (--n); return sum
const body = [1, 2, i32, 0x03, 0x40,
    get, 0, constant, 0xfc, 1, and, tee, 1, get, 1, ...load, get, 0, add, ...store,
    get, 2, get, 0, constant, 60, and, ...load, 0x73, set, 2,
    get, 0, constant, 1, subtract, tee, 0, 0x0d, 0, end, get, 2, end];
const bytes = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, ...section(1, 1, 0x60, 1, i32, 1, i32),
    ...section(3, 1, 0), ...section(5, 1, 0, 1), ...section(7, 1, 1, 0x66, 0, 0),
    ...section(10, 1, ...sized(body))];
const {f} = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(bytes))).exports;
let sum = 0;
for (let round = 0; round < 600; round++) sum ^= f(1000000);
console.log(sum);
"""
PHP = """<?php
function escape_time(float $x, float $y): int {
    for ($a = $b = 0.0, $n = 0; $n < 200 && $a * $a + $b * $b < 4; $n++)
        [$a, $b] = [$a * $a - $b * $b + $x, 2 * $a * $b + $y];
    return $n;
}
function primes(int $limit): int {
    $is_prime = array_fill(0, $limit, true);
    for ($count = 0, $i = 2; $i < $limit; $i++)
        if ($is_prime[$i])
            for ($count++, $j = 2 * $i; $j < $limit; $j += $i) $is_prime[$j] = false;
    return $count;
}
function fib(int $n): int { return $n < 2 ? $n : fib($n - 1) + fib($n - 2); }
for ($sum = $i = 0; $i < 90000; $i++) $sum += escape_time($i % 300 / 100 - 2, $i / 45000 - 1);
for ($i = 0; $i < 100; $i++) $sum += primes(100000);
echo $sum + fib(34);
"""
GROWING_LUA = """
jit.opt.start('maxtrace=8000', 'maxmcode=16384')
local sum = 0
for i = 1, 3000 do
    sum = sum + load(([[
        local x = 0
        for j = 1, 30000 do if j %% %d == 0 then x = x + %d else x = x + j end end
        return x]]):format(i % 13 + 2, i))()
end
print(sum)
"""
JAVA_CLASS = """
class Shelf{0}<T extends Comparable<T>> {{
    private final java.util.Map<String, java.util.List<T>> items = new java.util.TreeMap<>();
    void add(String key, T item) {{
        items.computeIfAbsent(key + {0}, k -> new java.util.ArrayList<>()).add(item);
    }}
    long above(T least) {{
        return items.values().stream().flatMap(l -> l.stream())
            .filter(item -> item.compareTo(least) > 0).count();
    }}
}}
"""
PHP_JIT = ["-dopcache.enable_cli=1", "-dopcache.jit=tracing", "-dopcache.jit_buffer_size=16M",
           "-dopcache.file_update_protection=0"]


def run(folder: Path) -> Iterator[Figure]:
    need_translator()
    (folder / "loops.php").write_text(PHP)
    (folder / "Shelves.java").write_text("".join(JAVA_CLASS.format(i) for i in range(100)))
    cases: list[tuple[str, Command, float]] = [
        ("a numeric loop in node", ["node", "-e", NUMERIC_LOOP], 2),
        ("WebAssembly in node", ["node", "-e", WEBASSEMBLY], 2.5),
        ("javac", ["javac", folder / "Shelves.java"], 2.5),
        ("PHP's JIT", ["php", *PHP_JIT, folder / "loops.php"], 2.5),
        ("a growing LuaJIT program", ["luajit", "-e", GROWING_LUA], 2.5),
    ]
    for name, command, target in cases:
        if has(str(command[0])):
            ratio, native = slowdown(command)
            yield Figure(f"{name}, CPU time over native", ratio, "x", "Cachegrind",
                         cachegrind_slowdown(command, native), target)

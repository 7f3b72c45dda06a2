"""The simulator with the highest costs that a model may have, and the memory that it takes."""

import re
import subprocess

import pytest
from harness import run
from test_exact import BARE, pytestmark  # noqa: F401
from test_exact_calls import report

ROUNDS = 20000


@pytest.fixture
def compiled(folder):
    def compile_program(source, name="program", *options):
        (folder / "source.c").write_text(source)
        run("gcc", "-O1", folder / "source.c", *options, "-o", folder / name)
        return folder / name

    return compile_program


def test_a_block_of_the_slowest_instructions_is_charged_in_full(tallyho, folder, compiled):
    program = compiled("""int main(void) {
        for (int i = 0; i < %d; i++)
            __asm__ volatile(".rept 60; imul %%%%r8, %%%%r8; .endr" : : : "r8", "cc");
    }""" % ROUNDS)
    (folder / "model").write_text("multiply = 500 1\n")
    [row] = tallyho.stat("--simulate=./model", "-e", "cycles:u", "--", program, env=BARE)
    assert row["value"] == pytest.approx(ROUNDS * 60 * 500, rel=0.03)


def test_the_dearest_system_call_is_charged_in_full(tallyho, folder):
    (folder / "model").write_text("system-call = 10000000\n")
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=5000", "status=none"]
    [row] = tallyho.stat("--simulate=./model", "-e", "cycles:k", "--", *command, env=BARE)
    assert row["value"] == pytest.approx(2 * 5000 * 12500000, rel=0.03)


def test_the_sparse_tables_get_no_huge_pages(tallyho):
    command = tallyho.argv("stat", "--simulate", "--", "sh", "-c", "echo $$; read line; exit 0")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        with open(f"/proc/{int(process.stdout.readline())}/smaps") as file:
            mappings = re.findall(r"^Size: +(\d+) kB.*?^VmFlags:(.*?)$", file.read(), re.M | re.S)
    assert any(int(size) > 900 << 10 and " nh" in flags for size, flags in mappings)


def test_libraries_that_take_turns_at_one_address_keep_their_own_cycles(tallyho, compiled):
    library = "void %s(int n) { for (volatile int i = 0; i < n; i++); }"
    for name in "ab":
        compiled(library % name, f"{name}.so", "-shared", "-fPIC")
    program = compiled("""#include <dlfcn.h>
        void use(const char *path, const char *name, int turns) {
            void *library = dlopen(path, RTLD_NOW);
            ((void (*)(int))dlsym(library, name))(turns);
            dlclose(library);
        }
        int main(void) {
            for (int i = 0; i < 20; i++)
                use("./a.so", "a", 30000), use("./b.so", "b", 10000);
        }""", "program", "-ldl")
    tallyho("record", "--simulate", "--call-graph", "none", "-e", "cycles:u", "--", program)
    cycles = {row["name"]: row["self"] for row in report(tallyho)["events"][0]["functions"]}
    assert cycles["a"] == pytest.approx(3 * cycles["b"], rel=0.05)

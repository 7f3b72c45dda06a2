"""The tour that `make demo` gives."""

import re

from harness import BUILD, SOURCE, need, need_translator, run


def test_the_demo_shows_what_it_says(tmp_path):
    need_translator()
    need("python3")
    for name in "tallyho", "tallyho-translator", "examples":
        (tmp_path / name).symlink_to(BUILD / name)
    shown = run(SOURCE / "scripts/demo", BUILD=tmp_path)
    assert re.search(r"Function\n +8\d\.\d+% .* matrix.c:\d+ +bench_scale", shown)
    assert re.findall(r"^(passed|failed)$", shown, re.M) == ["passed", "failed"]
    assert re.findall(r"(bench_\w+) .*past the limit", shown) == ["bench_scale"]
    assert "more cache misses" in shown
    assert re.search(r"\d +instructions +exact", shown.split("$ tallyho run")[1])
    assert re.search(r"archive.py:\d+ +compress", shown)
    assert (tmp_path / "flame-graph.html").stat().st_size

"""Builds the Python package. Its extension contains libtallyho, so nothing else is installed."""

import re
from glob import glob
from pathlib import Path

from setuptools import Extension, setup  # type: ignore[import]

FOLDERS = re.findall(r"sources_in\(core_sources (.*)\)", Path("cmake/library.cmake").read_text())[0]
VERSION = re.findall(r'TLY_VERSION "(.*)"', Path("include/tallyho/types.h").read_text())[0]
EXPORTS = "bindings/python/exports.map"


def library_files(suffix: str) -> list[str]:
    return sorted(path for folder in FOLDERS.split()
                  for path in glob(f"src/{folder}/**/*{suffix}", recursive=True))


NATIVE = Extension(
    "tallyho._native",
    sources=[*library_files(".c"), "bindings/python/native.c"],
    depends=[*library_files(".h"), *glob("include/**/*.h", recursive=True), EXPORTS],
    include_dirs=["include", "src"],
    define_macros=[("_GNU_SOURCE", "1")],
    extra_compile_args=["-std=gnu17", "-O2", "-g0", "-fvisibility=hidden", "-fno-math-errno"],
    # Thread destructors point into the extension, so it is never unloaded.
    extra_link_args=[f"-Wl,--version-script={EXPORTS},-z,nodelete,-z,now", "-pthread"],
    libraries=["dl"],
    py_limited_api=True,
)

setup(version=VERSION, ext_modules=[NATIVE], options={"bdist_wheel": {"py_limited_api": "cp310"}})

"""Builds the Python package for pip, as PEP 517 says. Its extension contains libtallyho.

It needs only the standard library, so pip installs on a machine that has no network.
"""

import base64
import hashlib
import os
import re
import shlex
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

BINDING = Path("bindings/python")
FOLDERS = re.findall(r"sources_in\(core_sources (.*)\)", Path("cmake/library.cmake").read_text())[0]
VERSION = re.findall(r'TLY_VERSION "(.*)"', Path("include/tallyho/types.h").read_text())[0]
NAME = f"tallyho-{VERSION}"
METADATA = f"""\
Metadata-Version: 2.1
Name: tallyho
Version: {VERSION}
Summary: Linux performance counters whose numbers can be trusted
License: MIT
Requires-Python: >=3.10
"""
ENTRY_POINTS = "[pytest11]\ntallyho = tallyho.pytest_plugin\n"


def compile_extension() -> bytes:
    sources = sorted(path for name in FOLDERS.split() for path in Path("src", name).rglob("*.c"))
    compiler, flags, linker_flags = (shlex.split(os.environ.get(name, default)) for name, default
                                     in [("CC", "cc"), ("CFLAGS", ""), ("LDFLAGS", "")])
    with tempfile.TemporaryDirectory() as folder:
        extension = Path(folder, "extension")
        subprocess.run([
            *compiler, "-std=gnu17", "-O2", "-D_GNU_SOURCE", "-DNDEBUG", "-fPIC", "-shared",
            "-fvisibility=hidden", "-fno-math-errno", "-pthread", "-Iinclude", "-Isrc",
            f"-I{sysconfig.get_path('include')}", *flags, *sources, BINDING / "native.c",
            # Thread destructors point into the extension, so it is never unloaded.
            f"-Wl,--version-script={BINDING}/exports.map,-z,nodelete,-z,now", *linker_flags, "-ldl",
            "-o", extension], check=True)
        return extension.read_bytes()


def record_line(name: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(contents)}\n"


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    tag = "cp310-abi3-" + re.sub(r"\W", "_", sysconfig.get_platform())
    about = f"{NAME}.dist-info"
    files = {
        **{f"tallyho/{path.name}": path.read_bytes()
           for path in sorted(BINDING.glob("tallyho/*")) if path.is_file()},
        "tallyho/_native.abi3.so": compile_extension(),
        f"{about}/LICENSE": Path("LICENSE").read_bytes(),
        f"{about}/METADATA": METADATA.encode(),
        f"{about}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
        f"{about}/entry_points.txt": ENTRY_POINTS.encode(),
    }
    record = "".join(record_line(*file) for file in files.items()) + f"{about}/RECORD,,\n"
    path = Path(wheel_directory, f"{NAME}-{tag}.whl")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, contents in {**files, f"{about}/RECORD": record.encode()}.items():
            wheel.writestr(name, contents)
    return path.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    path = Path(sdist_directory, f"{NAME}.tar.gz")
    with tarfile.open(path, "w:gz") as archive, tempfile.NamedTemporaryFile() as metadata:
        Path(metadata.name).write_text(METADATA)
        archive.add(metadata.name, f"{NAME}/PKG-INFO")
        for part in (str(BINDING), "LICENSE", "cmake/library.cmake", "include", "pyproject.toml",
                     *(f"src/{folder}" for folder in FOLDERS.split())):
            archive.add(part, f"{NAME}/{part}")
    return path.name

"""The build backend for pip (PEP 517).

The command goes into the environment's bin folder, and the rest beside it, as `make install` lays it out. The Python
package goes into site-packages as well. Run as a program, this builds the wheel for release, for an old glibc.
"""

from __future__ import annotations

import base64
import hashlib
import importlib.util
import os
import platform
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from project import (
    DESCRIPTION,
    NAME,
    ROOT,
    SUMMARY,
    VERSION,
    files_under,
    is_binary,
    needed_glibc,
    needed_libraries,
    run,
)

# The oldest that pip accepts for every processor, and the oldest that CUDA 11 ran on.
OLDEST_GLIBC = (2, 17)
PARTS_OF_GLIBC = ("libc.so.", "libm.so.", "libdl.so.", "libpthread.so.", "librt.so.", "ld-linux")
LINKED_PACKAGES = {"isa-l": "libisal-dev", "zstd": "libzstd-dev", "ncurses": "libncurses-dev"}
STEM = f"{NAME}-{VERSION}"
METADATA = f"""\
Metadata-Version: 2.1
Name: {NAME}
Version: {VERSION}
Summary: {SUMMARY}
License: Apache-2.0
Classifier: Operating System :: POSIX :: Linux
Classifier: Programming Language :: C
Classifier: Programming Language :: Python :: 3

{DESCRIPTION}
"""


def stage(build: Path, options: list[str]) -> Path:
    """Builds and installs into a fresh prefix."""
    prefix = build / "stage"
    shutil.rmtree(prefix, ignore_errors=True)
    generator = ["-G", "Ninja"] if shutil.which("ninja") else []
    # With clang CMake would choose LLVM's strip, which removes the notes that describe the USDT probes.
    fixed = ["-DRS_SELF_CONTAINED=ON", "-DRS_LTTNG=OFF", f"-DCMAKE_STRIP={shutil.which('strip')}"]
    run("cmake", "-S", ROOT, "-B", build, *generator, *fixed, *options)
    run("cmake", "--build", build, "-j", str(len(os.sched_getaffinity(0))))
    run("cmake", "--install", build, "--prefix", prefix, "--strip")
    return prefix


def platform_tag(prefix: Path) -> str:
    """manylinux only if nothing but glibc is needed, and then for the version that the symbols ask for."""
    binaries = list(filter(is_binary, files_under(prefix)))
    bundled = {binary.name for binary in binaries}
    outside = set().union(*map(needed_libraries, binaries)) - bundled
    glibc = max(map(needed_glibc, binaries))
    if not glibc or not all(library.startswith(PARTS_OF_GLIBC) for library in outside):
        return f"linux_{platform.machine()}"
    major, minor = max(glibc, OLDEST_GLIBC)
    tag = f"manylinux_{major}_{minor}_{platform.machine()}"
    # pip before 20.3, as in old images, knows glibc 2.17 only by this name.
    return f"manylinux2014_{platform.machine()}.{tag}" if (major, minor) == OLDEST_GLIBC else tag


def licences() -> dict[str, Path]:
    found = {name: Path("/usr/share/doc", package, "copyright") for name, package in LINKED_PACKAGES.items()}
    return {NAME: ROOT / "LICENSE"} | {name: path for name, path in found.items() if path.exists()}


def contents(prefix: Path, tag: str) -> dict[str, bytes]:
    files = {}
    for path in files_under(prefix):
        place = f"scripts/{path.name}" if path.parent == prefix / "bin" else f"data/{path.relative_to(prefix)}"
        files[f"{STEM}.data/{place}"] = path.read_bytes()
    python = prefix / "lib" / NAME / "python"
    for path in files_under(python / NAME):
        files[str(path.relative_to(python))] = path.read_bytes()
    files[f"{NAME}.pth"] = (ROOT / "src" / "python" / f"{NAME}.pth").read_bytes()
    for name, path in licences().items():
        files[f"{STEM}.dist-info/licenses/{name}"] = path.read_bytes()
    tags = "".join(f"Tag: py3-none-{one}\n" for one in tag.split("."))
    files[f"{STEM}.dist-info/METADATA"] = METADATA.encode()
    files[f"{STEM}.dist-info/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: {NAME}\nRoot-Is-Purelib: false\n{tags}".encode()
    return files


def record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def write_wheel(prefix: Path, folder: Path) -> Path:
    tag = platform_tag(prefix)
    files = contents(prefix, tag)
    record = f"{STEM}.dist-info/RECORD"
    files[record] = ("".join(record_line(*file) for file in files.items()) + f"{record},,\n").encode()
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{STEM}-py3-none-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith((b"\x7fELF", b"#!")) else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    missing = [] if shutil.which("cmake") else ["cmake>=3.18"]
    return missing + ([] if shutil.which("ninja") or shutil.which("make") else ["ninja"])


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    with tempfile.TemporaryDirectory() as build:
        return write_wheel(stage(Path(build), []), Path(wheel_directory)).name


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: object = None) -> str:
    folder = Path(metadata_directory, f"{STEM}.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_text(METADATA)
    return folder.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(f"{sdist_directory}/{STEM}.tar.gz", "w:gz") as archive:
        Path(scratch, "PKG-INFO").write_text(METADATA)
        archive.add(Path(scratch, "PKG-INFO"), f"{STEM}/PKG-INFO")
        for name in run("git", "ls-files", folder=ROOT).splitlines():
            archive.add(ROOT / name, f"{STEM}/{name}")
    return f"{STEM}.tar.gz"


def old_glibc_compiler(build: Path) -> Path:
    """Zig's clang, which links against any version of glibc. The system's headers fill in for the other libraries."""
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise SystemExit("the wheel for release needs the Python package ziglang; 'make wheel' installs it")
    system = f"{platform.machine()}-linux-gnu"
    # Zig forbids what it is not told of, even in a function that is called only after checking the processor.
    cpu = "baseline+crc32" if platform.machine() == "x86_64" else "baseline"
    build.mkdir(parents=True, exist_ok=True)
    compiler = build / "cc"
    compiler.write_text(
        f'#!/bin/sh\nexec "{Path(package.origin).with_name("zig")}" cc -mcpu={cpu} -fno-sanitize=undefined '
        f"-target {system}.{OLDEST_GLIBC[0]}.{OLDEST_GLIBC[1]} "
        f'-idirafter /usr/include -idirafter /usr/include/{system} "$@"\n'
    )
    compiler.chmod(0o755)
    return compiler


def build_for_release(build: Path, folder: Path) -> Path:
    compiler = old_glibc_compiler(build)
    options = [f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_LIBRARY_ARCHITECTURE={platform.machine()}-linux-gnu"]
    # For __builtin_cpu_supports, which Zig's own runtime lacks.
    options.append(f"-DCMAKE_C_STANDARD_LIBRARIES={run('gcc', '-print-libgcc-file-name').strip()}")
    prefix = stage(build, options)
    if not platform_tag(prefix).startswith("manylinux2014"):
        raise SystemExit(f"{prefix} needs a newer glibc, or another library: its tag would be {platform_tag(prefix)}")
    return write_wheel(prefix, folder)


if __name__ == "__main__":
    print(build_for_release(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))

"""Packs a finished build as a Debian package. usage: deb.py BUILD_FOLDER OUTPUT_FOLDER"""

from __future__ import annotations

import gzip
import hashlib
import os
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

from project import DESCRIPTION, NAME, SUMMARY, VERSION, files_under, run

COPYRIGHT = f"{NAME} is under the Apache License 2.0: see /usr/share/common-licenses/Apache-2.0.\n"


def follow_policy(usr: Path) -> None:
    page = usr / "share/man/man1" / f"{NAME}.1"
    page.with_suffix(".1.gz").write_bytes(gzip.compress(page.read_bytes(), mtime=0))
    page.unlink()
    shutil.move(usr / "share/zsh/site-functions", usr / "share/zsh/vendor-completions")
    (usr / "share/doc" / NAME / "copyright").write_text(COPYRIGHT)


def dependencies(scratch: Path, *binaries: Path) -> str:
    # dpkg-shlibdeps insists on a source package around it.
    (scratch / "debian").mkdir()
    (scratch / "debian/control").write_text(f"Source: {NAME}\n")
    return run("dpkg-shlibdeps", "-O", *binaries, folder=scratch).strip().removeprefix("shlibs:Depends=")


def describe(tree: Path, architecture: str) -> None:
    files = files_under(tree)
    fields = {
        "Package": NAME,
        "Version": VERSION,
        "Architecture": architecture,
        "Maintainer": os.environ.get("DEB_MAINTAINER", f"The {NAME} project"),
        "Section": "devel",
        "Priority": "optional",
        "Installed-Size": str(sum(file.stat().st_size for file in files) // 1024),
        "Depends": dependencies(tree.parent, tree / "usr/bin" / NAME, tree / f"usr/lib/libnccl-profiler-{NAME}.so"),
        # These are loaded only by what uses them.
        "Recommends": "libarchive13, libsqlite3-0, libcurl4, libmicrohttpd12",
        "Suggests": "bpftrace, liblttng-ust1",
        "Description": f"{SUMMARY}\n{textwrap.indent(DESCRIPTION, ' ')}",
    }
    sums = (f"{hashlib.md5(file.read_bytes()).hexdigest()}  {file.relative_to(tree)}\n" for file in files)
    (tree / "DEBIAN").mkdir()
    (tree / "DEBIAN/md5sums").write_text("".join(sums))
    (tree / "DEBIAN/control").write_text("".join(f"{name}: {value}\n" for name, value in fields.items()))


def build_package(build: Path, folder: Path) -> Path:
    architecture = run("dpkg", "--print-architecture").strip()
    package = folder / f"{NAME}_{VERSION}_{architecture}.deb"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        run("cmake", "--install", build, "--prefix", tree / "usr", "--strip")
        follow_policy(tree / "usr")
        describe(tree, architecture)
        run("dpkg-deb", "--root-owner-group", "--build", tree, package)
    return package


if __name__ == "__main__":
    os.umask(0o022)
    print(build_package(Path(sys.argv[1]), Path(sys.argv[2])))

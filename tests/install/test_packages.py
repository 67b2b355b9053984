"""Each way of installing, outside the checkout and with a bare environment."""

import os
import platform
import re
import sys

import pytest
from support.builds import RELEASE, ROOT
from support.installing import LOAD_RECORDER, PLUGIN, check_installation, run

builds_everything_again = pytest.mark.skipif("TEST_RELEASE" not in os.environ, reason="`make test-release` runs it")
GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"}


def pip(prefix, *arguments, **options):
    return run(sys.executable, "-m", "pip", "--python", prefix / "bin/python", *arguments, **options)


@pytest.fixture
def venv(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    return tmp_path / "venv"


def test_make_install(installed):
    check_installation(installed)
    assert os.readlink(installed / "lib" / PLUGIN) == f"rankscope/{PLUGIN}"
    assert (installed / "share/zsh/site-functions/_rankscope").is_file()
    for shipped in (ROOT / "deploy").rglob("*"):
        assert (installed / "share/rankscope" / shipped.relative_to(ROOT / "deploy")).exists()


def test_the_debian_package(tmp_path):
    package = run(sys.executable, ROOT / "packaging/deb.py", RELEASE.folder, tmp_path).stdout.strip()
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert {"libc6", "libisal2", "libzstd1"} <= set(re.findall(r"lib[\w.-]+", depends))
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/log", "--force-depends,not-root,bad-path"]
    run(*dpkg, "--install", package)
    check_installation(root / "usr")
    assert (root / "usr/share/zsh/vendor-completions/_rankscope").is_file()
    run(*dpkg, "--purge", "rankscope")
    assert not (root / "usr").exists()


@builds_everything_again
def test_the_wheel(venv, tmp_path):
    wheel = run(sys.executable, ROOT / "packaging/wheel_backend.py", ROOT / "build/wheel", tmp_path).stdout.strip()
    assert wheel.endswith(f"manylinux_2_17_{platform.machine()}.whl")
    pip(venv, "install", "--no-index", wheel)
    check_installation(venv)

    is_attached = "import sys; print('rankscope._startup' in sys.modules); " + LOAD_RECORDER
    for setting, expected in ("on", "True\n"), ("off", "False\n"):
        assert (
            run(venv / "bin/python", "-BI", "-c", is_attached, inherits=False, RANKSCOPE_TORCH=setting).stdout
            == expected
        )

    bundled = list(venv.glob("lib/rankscope/bundled/*"))
    for binary in [venv / "bin/rankscope", *venv.glob("lib/rankscope/*.so"), *bundled]:
        facts = run("readelf", "--dynamic", "--version-info", binary).stdout
        needed = {name for name in re.findall(r"Shared library: \[(.*)]", facts) if not name.startswith("ld-linux")}
        assert needed <= GLIBC | {library.name for library in bundled}, binary
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", facts))) <= 17, binary

    loaded = run("ldd", venv / "bin/rankscope", inherits=False).stdout
    assert all(f"{library.name} => {venv}/" in loaded for library in bundled)

    pip(venv, "uninstall", "--yes", "rankscope")
    assert not [path for path in venv.rglob("*rankscope*") if path.is_file()]


@pytest.fixture
def git_url():
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+file://{ROOT}"


@builds_everything_again
def test_a_git_url(venv, git_url):
    # Without optimisation it builds in a third of the time.
    pip(venv, "install", "--no-index", "--no-cache-dir", git_url, CMAKE_BUILD_TYPE="None")
    check_installation(venv)


def test_a_git_url_says_which_headers_are_missing(venv, git_url, tmp_path):
    toolchain = tmp_path / "no-headers.cmake"
    toolchain.write_text(f"set(CMAKE_FIND_ROOT_PATH {tmp_path})\nset(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)\n")
    result = pip(venv, "install", "--no-index", "--no-cache-dir", git_url, status=1, CMAKE_TOOLCHAIN_FILE=toolchain)
    assert "needs ISA-L" in result.stderr and "apt-get install libisal-dev" in result.stderr
    assert "Traceback" not in result.stderr

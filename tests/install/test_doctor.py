"""`doctor`, with small libraries that carry the same strings as the real ones and the real dynamic loader."""

import ctypes
import json
import random
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.builds import RELEASE, ROOT
from support.installing import PLUGIN, run

ABI_BY_MINOR = {21: 0, 22: 0, 23: 1, 25: 2, 26: 3, 27: 4, 28: 5, 29: 6, 30: 6, 32: 7, 40: 8}
# Loading one of these libraries ends the process, so every test also shows that none was loaded.
CONSTRUCTOR = "void abort(void); __attribute__((constructor)) static void loaded(void) { abort(); }"


def make_library(path, *strings, link=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    source = path.with_name("source.c")
    source.write_text(f"const char *texts[] = {{0, {', '.join(map(json.dumps, strings))}}};\n{CONSTRUCTOR}")
    run("gcc", "-shared", "-fPIC", source, "-o", path, f"-Wl,-soname,{path.name},--no-as-needed", *link)
    return path


def make_nccl(folder, version, name="libnccl.so.2", banner="NCCL version {}+cuda12.9"):
    symbols = [f"ncclProfiler_v{abi + 1}" for abi in range(ABI_BY_MINOR[int(version.split(".")[1])])]
    return make_library(folder / name, "NCCL version mismatch", banner.format(version), *symbols)


class Checkup:
    def __init__(self, result):
        self.checks = json.loads(result.stdout)["checks"]
        assert result.returncode == any(check["status"] == "problem" for check in self.checks)
        assert all(check["fix"] for check in self.checks if check["status"] in ("warning", "problem"))

    def said(self, topic, *statuses):
        chosen = [check for check in self.checks if check["topic"] == topic and check["status"] in statuses]
        return "\n".join(f"{check['text']} -> {check['fix']}" for check in chosen)

    def faults(self, topic):
        return self.said(topic, "warning", "problem")


@pytest.fixture
def doctor(rankscope, tmp_path, tmp_path_factory):
    """Its Python has no packages but those that a test puts in site/."""
    python = tmp_path_factory.mktemp("bin") / "python3"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    python.chmod(0o755)

    def examine(*arguments, **env):
        env = {"PATH": python.parent, "PYTHONPATH": tmp_path / "site", "LD_LIBRARY_PATH": ""} | env
        return Checkup(rankscope("doctor", "--json", *arguments, status=None, env=env, cwd=tmp_path))

    return examine


def test_a_sound_set_up_passes_and_nothing_is_left_behind(rankscope, doctor, tmp_path):
    nccl = make_nccl(tmp_path / "lib", "2.28.9")
    (tmp_path / "tmp").mkdir()
    variables = json.loads(rankscope("env", "--format", "json", env={"LD_LIBRARY_PATH": nccl.parent}).stdout)
    checkup = doctor(**variables, TMPDIR=tmp_path / "tmp", RANKSCOPE_NDJSON_FILE=tmp_path / "live")
    assert f"NCCL 2.28.9 for programs that use the library path: {nccl}" in checkup.said("library", "ok")
    assert f"switched on: {rankscope.plugin}" in checkup.said("plugin", "ok")
    assert "traced 8 simulated operations" in checkup.said("trial", "ok")
    assert not any(map(checkup.faults, ["library", "settings", "plugin", "trial"]))
    assert {path.name for path in tmp_path.iterdir()} == {"lib", "tmp"} and not list((tmp_path / "tmp").iterdir())


def test_a_real_nccl_is_what_it_says_it_is(doctor):
    try:
        nccl = ctypes.CDLL("libnccl.so.2")
    except OSError:
        pytest.skip("needs an installed NCCL")
    version = ctypes.c_int()
    nccl.ncclGetVersion(ctypes.byref(version))
    name = f"NCCL {version.value // 10000}.{version.value // 100 % 100}.{version.value % 100} "
    assert name in Checkup(run(RELEASE.command, "doctor", "--json", status=None)).said("library", "ok", "note")


@pytest.mark.parametrize(
    ("version", "status", "words"),
    [
        ("2.21.5", "problem", "cannot load a profiler plugin"),
        ("2.23.4", "warning", "no kernel events"),
        ("2.25.1", "warning", "no kernel events"),
        ("2.26.2", "ok", "ABI v3"),
        ("2.30.7", "note", "symmetric-memory"),
        ("2.32.3", "ok", "ABI v7"),
        ("2.40.1", "note", "ABI v8, which is newer"),
    ],
)
def test_each_release_is_told_apart(doctor, tmp_path, version, status, words):
    checkup = doctor("--library", make_nccl(tmp_path, version).name)
    assert f"NCCL {version} " in checkup.said("library", "ok") and words in checkup.said("library", status)
    assert bool(checkup.faults("library")) == (status in ("warning", "problem"))


@pytest.mark.parametrize(
    ("banner", "version", "words"),
    [("RCCL version : {}", "2.27.7", "DDA"), ("RCCL version {}+hip6.4", "2.22.3", "ROCm 7.0 or later")],
)
def test_rccl(doctor, tmp_path, banner, version, words):
    checkup = doctor("--library", make_nccl(tmp_path, version, "librccl.so.1", banner))
    assert f"RCCL {version} " in checkup.said("library", "ok") and words in checkup.said("library", "note", "problem")


@pytest.mark.parametrize(("value", "warns"), [("", False), ("0", False), ("1", True)])
def test_the_broadcast_trap_is_named_only_if_the_job_would_meet_it(rankscope, doctor, tmp_path, value, warns):
    variables = {"NCCL_PROFILER_PLUGIN": rankscope.plugin, "NCCL_ALLGATHERV_ENABLE": value}
    checkup = doctor("--library", make_nccl(tmp_path, "2.29.7"), **variables)
    assert ("NCCL_ALLGATHERV_ENABLE=0" in checkup.faults("library")) == warns


@pytest.mark.parametrize(
    ("version", "setting", "jobs"),
    [
        ("2.30.7", "", ["inference"]),
        ("2.30.7", "off", ["experts", "inference"]),
        ("2.30.7", "graphs", []),
        ("2.32.3", "off", []),
    ],
)
def test_jobs_that_would_be_unseen_are_named_beforehand(doctor, tmp_path, version, setting, jobs):
    said = doctor("--library", make_nccl(tmp_path, version), RANKSCOPE_CUDA_EVENTS=setting).said(
        "library", "note", "warning"
    )
    assert [job for job in ("experts", "inference") if f"{job} job can be inconclusive" in said] == jobs


def test_it_says_whether_there_is_a_gpu(doctor):
    has_gpu = any(any(Path("/dev").glob(name)) for name in ("nvidia[0-9]*", "kfd", "dxg"))
    assert ("there is no GPU" in doctor().faults("gpu")) != has_gpu


@pytest.mark.parametrize("version", ["2.32.3", "2.32.7"])
def test_a_list_of_plugins_needs_2_32_7(rankscope, doctor, tmp_path, version):
    rival = make_library(tmp_path / "libnccl-profiler-rival.so")
    library = make_nccl(tmp_path, version)
    checkup = doctor("--library", library, NCCL_PROFILER_PLUGIN=f"{rankscope.plugin},{rival}")
    if version == "2.32.7":
        assert not checkup.faults("plugin") and f"also load {rival}" in checkup.said("plugin", "ok")
    else:
        assert "does not take a list" in checkup.said("plugin", "problem")


def test_a_library_that_does_not_say_what_it_is_gets_no_confident_answer(doctor, tmp_path):
    checkup = doctor("--library", make_library(tmp_path / "librccl.so.1"))
    assert "RCCL of an unknown release" in checkup.said("library", "ok")
    assert "does not show" in checkup.said("library", "warning") and not checkup.said("library", "problem")


@pytest.fixture
def torch(tmp_path):
    folder = tmp_path / "site/torch"
    folder.mkdir(parents=True)
    (folder / "__init__.py").write_text("raise SystemExit('imported')")
    return folder


@pytest.mark.parametrize(("tags", "winner"), [("--disable-new-dtags", "2.26.2"), ("--enable-new-dtags", "2.28.9")])
def test_pytorchs_own_nccl_wins_only_where_the_loader_says_so(doctor, torch, tmp_path, tags, winner):
    bundled = make_nccl(torch.parent / "nvidia/nccl/lib", "2.26.2")
    make_library(torch / "lib/libtorch_cuda.so", link=[bundled, f"-Wl,{tags},-rpath,$ORIGIN/../../nvidia/nccl/lib"])
    checkup = doctor(LD_LIBRARY_PATH=make_nccl(tmp_path / "lib", "2.28.9").parent)
    assert f"NCCL {winner} for PyTorch:" in checkup.said("library", "ok")
    assert ("also NCCL 2.28.9" in checkup.said("library", "note")) == (winner != "2.28.9")


def test_pytorch_with_nccl_linked_in_or_rccl_beside_it(doctor, torch):
    backend = make_nccl(torch / "lib", "2.21.5", "libtorch_cuda.so")
    assert "NCCL 2.21.5 cannot load" in doctor().faults("library")
    backend.unlink()
    rccl = make_nccl(torch / "lib", "2.27.7", "librccl.so", "RCCL version : {}")
    make_library(torch / "lib/libtorch_hip.so", link=[rccl, "-Wl,-rpath,$ORIGIN"])
    assert f"RCCL 2.27.7 for PyTorch: {rccl}" in doctor().said("library", "ok")


def test_pytorch_for_cpus_and_a_python_that_is_not_there(doctor, torch):
    assert "no NCCL or RCCL for the PyTorch" in doctor().faults("library")
    assert "No such file" in doctor("--python", "/no/python").said("python", "problem")
    assert not doctor(PATH="/nowhere").faults("python")


def test_it_says_whether_the_recorder_would_run(doctor, torch, tmp_path):
    assert "can run the recorder" in doctor().said("python", "ok")
    assert "gloo's operations are not recorded" in doctor(RANKSCOPE_TORCH="off").said("python", "note")
    assert "has no PyTorch" in doctor(PYTHONPATH="").said("python", "note")
    old = tmp_path / "old-python"
    old.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S -c "import sys; sys.version_info = (3, 8); $2"\n')
    old.chmod(0o755)
    assert "use Python 3.9 or later" in doctor("--python", old).faults("python")


def test_an_installation_without_its_recorder(torch, tmp_path):
    for file in RELEASE.command, RELEASE.plugin:
        shutil.copy(file, tmp_path)
    command = [tmp_path / "rankscope", "doctor", "--json", "--python", sys.executable]
    checkup = Checkup(run(*command, cwd=tmp_path, status=1, PYTHONPATH=torch.parent))
    assert "the PyTorch recorder is not in" in checkup.said("python", "problem")


def test_a_file_that_is_no_nccl_is_named(doctor, tmp_path):
    (tmp_path / "text").write_text("NCCL version 2.28.9\n" * 9)
    for file, words in [("none", "cannot open"), ("text", "not a library"), (".", "not a"), ("/bin/sh", "no NCCL")]:
        said = doctor("--library", file).said("library", "problem")
        assert file in said and words in said


def test_a_damaged_library_is_survived(doctor, tmp_path):
    whole = make_nccl(tmp_path, "2.28.9").read_bytes()
    chance = random.Random(1)
    for _ in range(12):
        damaged = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        for place in [*chance.choices(range(32, 64), k=3), *chance.choices(range(-min(1500, len(damaged)), 0), k=40)]:
            damaged[place % len(damaged)] = chance.choice([0, 255])
        (tmp_path / "damaged").write_bytes(damaged)
        assert doctor("--library", "damaged").said("library", "ok", "problem")


@pytest.mark.parametrize(
    ("version", "form", "refused"),
    [("2.27.3", "path", True), ("2.27.5", "path", False), ("2.25.1", "short", True), ("2.26.2", "short", False)],
)
def test_forms_of_the_plugins_name_that_a_release_refuses(rankscope, doctor, tmp_path, version, form, refused):
    name = rankscope.plugin if form == "path" else "rankscope"
    library = make_nccl(tmp_path, version)
    checkup = doctor("--library", library, NCCL_PROFILER_PLUGIN=name, LD_LIBRARY_PATH=rankscope.plugin.parent)
    assert ("does not take" in checkup.faults("plugin")) == refused != ("switched on" in checkup.said("plugin", "ok"))


def test_a_plugin_that_is_absent_or_broken(doctor, tmp_path):
    broken = tmp_path / PLUGIN
    assert "is not found" in doctor(NCCL_PROFILER_PLUGIN=broken).said("plugin", "problem")
    broken.write_text("cut short")
    checkup = doctor(NCCL_PROFILER_PLUGIN=broken)
    assert "another installation" in checkup.faults("plugin") and "cannot load" in checkup.said("trial", "problem")
    make_library(broken)
    assert "killed" in doctor(NCCL_PROFILER_PLUGIN=broken).said("trial", "problem")


def test_a_command_without_its_plugin(tmp_path):
    alone = shutil.copy(RELEASE.command, tmp_path)
    checkup = Checkup(run(alone, "doctor", "--json", cwd=tmp_path, inherits=False, status=1))
    assert PLUGIN in checkup.said("plugin", "problem")


def test_rival_plugins(doctor, tmp_path):
    assert "another plugin, inspector" in doctor(NCCL_PROFILER_PLUGIN="inspector").faults("plugin")
    rival = make_library(tmp_path / "libnccl-profiler.so")
    assert f"RANKSCOPE_CHAIN={rival}" in doctor(LD_LIBRARY_PATH=tmp_path).faults("plugin")
    chained = doctor(LD_LIBRARY_PATH=tmp_path, RANKSCOPE_CHAIN=rival)
    assert not chained.faults("plugin") and not chained.faults("trial")
    assert "not found" in doctor(RANKSCOPE_CHAIN="libc").faults("plugin")


def test_misspelt_and_bad_settings(doctor):
    variables = {"RANKSCOPE_LEVL": "net", "RANKSCOPE_MAX_BYTES": "lots", "RANK_SCOPE_DIR": "x", "rankscope_job": "1"}
    said = doctor(**variables, NCCL_PROFILE_PLUGIN="x", NCCL_NET_PLUGIN="x", RANK="0").said("settings", "problem")
    meant = ["mean RANKSCOPE_LEVEL", "'lots'", "it RANKSCOPE_DIR", "it RANKSCOPE_JOB", "it NCCL_PROFILER_PLUGIN"]
    assert all(words in said for words in meant) and len(said.splitlines()) == len(meant)
    said = doctor(RANKSCOPE_LEVEL="off", RANKSCOPE_SOCKET="absent").said("settings", "warning")
    assert "records no operations" in said and "not a socket" in said


def test_the_folder(doctor, tmp_path):
    (tmp_path / "file").touch()
    assert "Not a directory" in doctor("-o", "file/traces").said("folder", "problem")
    assert "could fill the disk" in doctor(RANKSCOPE_MAX_BYTES="500T").faults("folder")
    assert "new/er can be written" in doctor(RANKSCOPE_DIR="new/er").said("folder", "ok")


def test_a_containers_small_shared_memory_and_a_full_disk(tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mounts = 'mount -t tmpfs -o size=64m tmpfs /dev/shm && mount -t tmpfs -o size=1m tmpfs "$0"'
    if run(*unshare, mounts, tmp_path, status=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    script = f'{mounts} && "$1" doctor --json -o "$0"'
    checkup = Checkup(run(*unshare, script, tmp_path, RELEASE.command, status=1, inherits=False))
    assert "only 64 MiB" in checkup.faults("shm") and "--shm-size" in checkup.faults("shm")
    assert "nearly full" in checkup.faults("folder") and "job's memory" in checkup.faults("folder")


def test_the_text_has_the_fix_and_no_escape_sequence(rankscope, tmp_path):
    text = rankscope("doctor", status=1, env={"RANKSCOPE_LEVEL": "\033[2J"}, cwd=tmp_path).stdout
    assert re.match(r"UNFIT +1 problem", text) and re.search(r"PROBLEM: RANKSCOPE_LEVEL.*\n +fix: ", text)
    assert "\033" not in text


def test_the_manual_has_the_same_releases(rankscope):
    for table in rankscope("doctor", "--releases").stdout.split("\n\n"):
        assert table in (ROOT / "docs/reference/releases.md").read_text()

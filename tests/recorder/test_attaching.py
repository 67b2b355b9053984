"""Python starts as it would without the recorder, and a PyTorch that it cannot use costs one warning."""

import sys

import pytest
from support.builds import RELEASE

STATE = "import sys; print(sys.path, getattr(sys.modules.get('sitecustomize'), '__file__', None))"
RECORDER = RELEASE.plugin.parent / "python"


@pytest.mark.parametrize("own", ["print('own sitecustomize')", "1 / 0", None])
def test_the_path_and_sitecustomize_are_as_without_it(python_job, tmp_path, own):
    if own is not None:
        (tmp_path / "sitecustomize.py").write_text(own)
    plain = python_job(sys.executable, "-c", STATE, traced=False, PYTHONPATH=tmp_path)
    traced = python_job(sys.executable, "-c", STATE, PYTHONPATH=f"{RECORDER}:{tmp_path}")
    assert (traced.returncode, traced.stdout, traced.stderr) == (0, plain.stdout, plain.stderr)


@pytest.mark.parametrize(
    ("settings", "attaches"), [({}, True), ({"RANKSCOPE_TORCH": "off"}, False), ({"RANKSCOPE_LEVEL": "off"}, False)]
)
def test_it_attaches_only_when_it_is_on(python_job, settings, attaches):
    program = "import sys, rankscope\nwith rankscope.phase('a'): print('rankscope' in str(sys.meta_path))"
    assert python_job(sys.executable, "-c", program, **settings).stdout == f"{attaches}\n"


def test_run_leaves_python_alone_when_told_to(python_job, tmp_path):
    command = [RELEASE.command, "run", "-o", tmp_path, "--", "sh", "-c", "echo $RANKSCOPE_TORCH ${PYTHONPATH:-none}"]
    assert python_job(*command, traced=False, RANKSCOPE_TORCH="off", PYTHONPATH="").stdout == "off none\n"


def fake_torch(folder, c10d):
    for name in "distributed/distributed_c10d", "optim/optimizer", "utils/data/dataloader":
        module = folder / "torch" / f"{name}.py"
        module.parent.mkdir(parents=True)
        module.write_text(c10d if "c10d" in name else "")
    (folder / "torch" / "__init__.py").write_text("")
    return {"PYTHONPATH": f"{RECORDER}:{folder}", "RANKSCOPE_DIR": folder / "trace"}


def test_an_unknown_pytorch_costs_one_warning(python_job, tmp_path):
    variables = fake_torch(tmp_path, "def init_process_group(): return 'joined'")
    program = "import torch.optim.optimizer, torch.utils.data.dataloader, torch.distributed.distributed_c10d as c\n"
    result = python_job(sys.executable, "-c", program + "print(c.init_process_group())", **variables)
    assert (result.returncode, result.stdout) == (0, "joined\n")
    assert result.stderr.startswith("rankscope: warning: the PyTorch recorder") and result.stderr.count("\n") == 1


# As the import hooks of monitoring libraries do.
ASKING_AGAIN = """
import importlib.util, sys
class Finder:
    is_asking = False
    def find_spec(self, name, *_):
        if not self.is_asking:
            self.is_asking = True
            spec = importlib.util.find_spec(name)
            self.is_asking = False
            return spec
sys.meta_path.insert(1, Finder())
import torch.optim.optimizer
"""


def test_it_attaches_once_beside_another_import_hook(python_job, tmp_path):
    variables = fake_torch(tmp_path, "")
    (tmp_path / "torch/optim/optimizer.py").write_text("def register_optimizer_step_post_hook(hook): print('hooked')")
    assert python_job(sys.executable, "-c", ASKING_AGAIN, **variables).stdout == "hooked\n"


# As much of c10d as the recorder uses, with a default group on NCCL that would fail if it were given a hook.
NCCL_C10D = """
import types
class Group:
    group_name, group_desc = "0", "default_pg"
    def rank(self): return 1
    def size(self): return 4
    def register_pre_hook(self, *arguments): raise SystemExit("hooked")
GroupMember = types.SimpleNamespace(WORLD=Group())
_world = types.SimpleNamespace(pg_names={})
def init_process_group(): _world.pg_names[GroupMember.WORLD] = "0"
def destroy_process_group(): pass
def is_initialized(): return bool(_world.pg_names)
def get_backend_config(group): return "cuda:nccl"
def get_rank(): return 1
def get_world_size(): return 4
"""
# NCCL's side: the plugin's init for a communicator with no name, as version 4 has it.
NCCL_JOB = """
import ctypes as c, torch.distributed.distributed_c10d as c10d
c10d.init_process_group()
profiler = (c.c_void_p * 2).in_dll(c.CDLL("libnccl-profiler-rankscope.so"), "ncclProfiler_v4")
init = c.CFUNCTYPE(c.c_int, *[c.c_void_p] * 3, c.c_uint64, *[c.c_int] * 3, c.c_void_p)(profiler[1])
context, mask = c.c_void_p(), c.c_int()
init(c.byref(context), c.byref(mask), None, 0xABC, 1, 4, 1, None)
from rankscope._recorder import core
core.flush()
core.flush()
"""


def test_beside_nccl_there_is_one_file_and_no_hook_and_the_communicator_is_named(rankscope, python_job, tmp_path):
    result = python_job(sys.executable, "-c", NCCL_JOB, **fake_torch(tmp_path, NCCL_C10D))
    assert (result.returncode, result.stderr) == (0, "")
    assert len(list((tmp_path / "trace").iterdir())) == 1
    comms = rankscope.records(tmp_path / "trace", kind="comm")
    assert [(comm["rank"], comm["comm"], comm["comm_name"]) for comm in comms] == [(1, "0xabc", "default_pg")]


AFTER_AN_ABORT = """
c10d._world.pg_names.clear()
c10d.GroupMember.WORLD = c10d.Group()
c10d.GroupMember.WORLD.group_desc = "second"
c10d.init_process_group()
init(c.byref(context), c.byref(mask), None, 0xDEF, 1, 4, 1, None)
core.flush()
core.flush()
"""


def test_a_group_that_takes_the_name_of_an_aborted_one_is_recorded(rankscope, python_job, tmp_path):
    result = python_job(sys.executable, "-c", NCCL_JOB + AFTER_AN_ABORT, **fake_torch(tmp_path, NCCL_C10D))
    assert (result.returncode, result.stderr) == (0, "")
    comms = rankscope.records(tmp_path / "trace", kind="comm")
    assert {comm["comm"]: comm.get("comm_name") for comm in comms} == {"0xabc": "default_pg", "0xdef": "second"}

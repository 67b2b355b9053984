import importlib.util
import os
import sys

import pytest
from support import builds, emulated


@pytest.fixture(scope="session")
def rankscope():
    """The command, built with ASan and UBSan. TEST_BUILD=build swaps in the optimised one."""
    return builds.ASAN


@pytest.fixture(scope="session")
def shared():
    if not builds.SHARED.is_dir():
        pytest.skip("needs the recordings and traces in ../shared")
    return builds.SHARED


@pytest.fixture(scope="session")
def traces(shared):
    return shared / "data" / "traces"


@pytest.fixture(scope="session")
def plugin_build():
    """The build whose plugin and drivers the plugin's tests use. TEST_PLUGIN=aarch64 swaps in the Arm one."""
    return emulated.under_test(builds.ASAN)


@pytest.fixture(scope="session")
def torch_python():
    """A Python that has PyTorch: TORCH_PYTHON, or else this one, into which `make test` installs it."""
    if not os.environ.get("TORCH_PYTHON") and importlib.util.find_spec("torch") is None:
        pytest.skip("needs PyTorch: `make torch-packages` installs it, or TORCH_PYTHON names a Python that has it")
    return os.environ.get("TORCH_PYTHON") or sys.executable

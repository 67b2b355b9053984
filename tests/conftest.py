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

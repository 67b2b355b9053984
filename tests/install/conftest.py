import pytest
from support.builds import RELEASE
from support.installing import run


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The prefix of an installation that was staged with DESTDIR, and so is not where it was told it would be."""
    stage = tmp_path_factory.mktemp("a stage")
    run("cmake", "--install", RELEASE.folder, "--prefix", "/opt/tools", DESTDIR=stage)
    return stage / "opt/tools"

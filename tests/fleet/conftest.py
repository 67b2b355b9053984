import os

import pytest


@pytest.fixture(scope="module", autouse=True)
def no_ambient_settings():
    """The tests reach only their own servers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        for name in [name for name in os.environ if name.startswith("CLICKHOUSE_")]:
            patch.delenv(name)
        yield

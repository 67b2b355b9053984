"""The plugin and its drivers as `make aarch64` builds them, run under qemu-user."""

import os

from support.builds import Build

IS_EMULATING = os.environ.get("TEST_PLUGIN") == "aarch64"
LAUNCHER = '#!/bin/sh\nexec qemu-aarch64 -L /usr/aarch64-linux-gnu "{}" "$@"\n'


class EmulatedBuild(Build):
    def driver(self, name):
        """For a program, a script that runs it."""
        built = super().driver(name)
        if built.suffix == ".so":
            return built
        launcher = built.with_suffix(".sh")
        if not launcher.exists():
            draft = built.with_suffix(f".{os.getpid()}")
            draft.write_text(LAUNCHER.format(built))
            draft.chmod(0o755)
            draft.replace(launcher)
        return launcher


AARCH64 = EmulatedBuild("build/aarch64")


def under_test(build):
    """The Arm build in place of any other, under TEST_PLUGIN=aarch64."""
    return AARCH64 if IS_EMULATING else build

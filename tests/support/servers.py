"""Processes that a test starts on loopback and stops again."""

import ctypes
import os
import select
import socket
import subprocess
import time
import urllib.request

from support import builds

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
NO_PROXY = {"no_proxy": "127.0.0.1"}
IN_OPEN = 0x20


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


def fetch(url, data=None):
    with DIRECT.open(url, data, timeout=120) as response:
        return response.read().decode(errors="replace")


def wait_for(condition, what, seconds=60, pause=0.05):
    """Gives the condition's first true value. A server that does not answer yet counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except OSError:
            pass
        time.sleep(pause)
    raise AssertionError(f"waited {seconds} s for {what}")


def wait_for_look(folder):
    """Waits until a follower has taken in what the folder now holds, which it has once it lists the folder again."""
    libc, probe = ctypes.CDLL(None), folder / "listed"
    probe.mkdir(exist_ok=True)
    for _ in range(2):
        with open(libc.inotify_init1(os.O_CLOEXEC), "rb") as events:
            assert libc.inotify_add_watch(events.fileno(), bytes(probe), IN_OPEN) >= 0
            assert select.select([events], [], [], 60)[0], f"nothing lists {folder}"


class Background:
    """A command whose output goes to a file. Leaving the `with` kills it."""

    def __init__(self, log, *command, env=None):
        self.log = log
        with log.open("w") as output:
            environment = builds.environment(**NO_PROXY | (env or {}))
            self.process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def finish(self, status=0):
        assert self.process.wait(timeout=120) == status, self.log.read_text()
        return self.log.read_text()

    def stop(self):
        self.process.terminate()
        return self.finish()

import json
import queue
import signal
import subprocess
import threading

import pytest
from support import builds

PATIENCE_S = 30


class Watch:
    """A running `rankscope watch`."""

    def __init__(self, build, arguments):
        command = [build.command, "watch", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=builds.environment())
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=lambda: list(map(self.lines.put, self.process.stdout)))
        self.reader.start()

    def next(self):
        return json.loads(self.lines.get(timeout=PATIENCE_S))

    def stop(self):
        """Returns the lines that were not yet taken."""
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE_S) == 0
        self.reader.join()
        return [self.next() for _ in range(self.lines.qsize())]


@pytest.fixture
def watch(rankscope):
    started = []

    def start(*arguments):
        started.append(Watch(rankscope, arguments))
        return started[-1]

    yield start
    for running in started:
        running.process.kill()
        running.process.wait()

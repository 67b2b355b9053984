"""A job on four hosts that share no folder, each with its own `ship --follow`. Its ranks call the real plugin."""

import contextlib

from support import builds
from support.servers import Background, wait_for

HOSTS = [f"gpu-{number:03}" for number in range(4)]
RANKS_OF_A_HOST = 8
SHAPE = {"tensor": 2, "data": 16, "layers": 2, "layer-time": "20ms", "clock-spread": 0, "job": "live"}


class Hosts(contextlib.ExitStack):
    """The ranks all write to `trace`, and a host's folder has links to its own ranks' files."""

    def __init__(self, folder, ship, **options):
        super().__init__()
        self.folder, self.trace, self.ship, self.options = folder, folder / "trace", ship, SHAPE | options
        self.ships = {}

    def run(self):
        self.trace.mkdir(parents=True)
        for host in HOSTS:
            (self.folder / host).mkdir()
            self.start_ship(host)
        command = [builds.RELEASE.driver("simulate"), "--plugin", builds.RELEASE.plugin, "-o", self.trace]
        command += [word for name, value in self.options.items() for word in (f"--{name}", value)]
        self.enter_context(Background(self.folder / "job.log", *command))
        wait_for(lambda: len(list(self.trace.glob("*.rsc"))) == len(HOSTS) * RANKS_OF_A_HOST, "every rank's file")
        for host in HOSTS:
            for path in self.trace.glob(f"{host}-*.rsc"):
                (self.folder / host / path.name).symlink_to(path)

    def start_ship(self, host):
        log = self.folder / f"{host}.log"
        self.ships[host] = self.enter_context(Background(log, *self.ship, "--follow", self.folder / host))

"""The job's own signal handlers and files are as they would be without the recorder."""

import signal
import sys

import pytest

START = "from rankscope._recorder import core, guards\nimport ctypes, functools, os, signal\ncore.start()\n"
CRASH_REPORTER = """
Handler = ctypes.CFUNCTYPE(None, ctypes.c_int)
calls = []
@Handler
def report(number):
    calls.append(os.write(1, b"reported\\n"))
    os._exit(1) if len(calls) > 1 else earlier(number)
install = ctypes.CDLL(None).signal
install.restype = Handler
earlier = install(signal.SIGABRT, report)
os.abort()
"""
TIMEOUT = """
def time_out(*_): raise TimeoutError
class Handler:
    def __call__(self, *_): raise TimeoutError
signal.signal(signal.SIGALRM, {})
try:
    guards.guarded(signal.raise_signal)(signal.SIGALRM)
except TimeoutError:
    print("timed out")
"""


@pytest.fixture
def run(python_job, tmp_path):
    return lambda program: python_job(sys.executable, "-c", START + program, RANKSCOPE_DIR=tmp_path)


def test_a_handler_that_calls_the_one_before_it_runs_once(run):
    result = run(CRASH_REPORTER)
    assert (result.returncode, result.stdout) == (-signal.SIGABRT, "reported\n")


@pytest.mark.parametrize("handler", ["time_out", "functools.partial(time_out, 1)", "Handler()"])
def test_what_a_handler_raises_in_the_recorder_reaches_the_program(run, handler):
    result = run(TIMEOUT.format(handler))
    assert (result.stdout, result.stderr) == ("timed out\n", "")


@pytest.mark.parametrize(
    ("opening", "content"),
    [
        ("os.close(2); file = open(path, 'w')", ""),
        ("os.dup2(os.open(path, os.O_WRONLY), 2)", "rankscope: warning: a\n"),
    ],
    ids=["by chance", "as its log"],
)
def test_a_file_in_the_place_of_standard_error_gets_warnings_only_as_the_log(run, tmp_path, opening, content):
    (path := tmp_path / "file").touch()
    assert run(f"path = {str(path)!r}; {opening}; core.warn(b'a')").returncode == 0
    assert path.read_text() == content

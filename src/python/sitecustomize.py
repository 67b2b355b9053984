"""Python runs this at start-up, because `rankscope run` and `rankscope env` put this folder on PYTHONPATH.

Any Python of the job may run it, however old. It steps aside for the sitecustomize that would have run without it.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
try:
    if sys.version_info >= (3, 9):  # noqa: UP036
        __import__("rankscope._startup")
finally:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
    # Python 2 would empty this module as soon as nothing refers to it.
    _this = sys.modules.pop("sitecustomize")
    # Where there is none, site ignores the ImportError as it always does.
    __import__("sitecustomize")

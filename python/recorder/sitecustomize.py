"""Python imports this at start-up, since `stormlog-peak run` puts its folder on PYTHONPATH.

Any Python that the command starts reads this file, so it keeps to syntax that all of them know.
"""

import os
import sys


def _run_hidden_sitecustomize():
    # type: () -> None
    """Import the `sitecustomize` that this one hides, which then takes its place."""
    folder = os.path.dirname(os.path.abspath(__file__))
    # The program sees the path that it would have had. Its children still get PYTHONPATH.
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


_OLDEST_PYTHON = (3, 8)

try:
    if sys.version_info >= _OLDEST_PYTHON and "STORMLOG_PEAK_FOLDER" in os.environ:
        import _stormlog_peak_recorder

        _stormlog_peak_recorder.wait_for_torch()
finally:
    _run_hidden_sitecustomize()

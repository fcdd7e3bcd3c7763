"""Records a PyTorch memory snapshot of a program that knows nothing of it. See docs/recorder.md.

This file runs in every Python that the command starts. The rest is loaded only after torch.
"""

from __future__ import annotations

from . import imports, settings


def attach(torch: object) -> None:
    with settings.Guard("The recorder could not attach to PyTorch"):
        from . import recorder

        recorder.attach(torch)


def wait_for_torch() -> None:
    imports.after_import("torch", attach)
    if settings.PREDICTION:
        with settings.Guard("The rank's environment could not be set"):
            from . import cluster

            cluster.prepare()

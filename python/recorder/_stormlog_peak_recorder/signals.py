"""Saves the recording before a signal ends the process, unseen by the program's own handlers.

`signal.signal` and `signal.getsignal` are replaced, so that the program sets and reads its
handlers as usual while ours stays in front of them.
"""

from __future__ import annotations

import ctypes
import os
import select
import signal
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

from .settings import Guard

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# A main thread that has not run a handler after this long is taken to be stuck in native code.
STUCK_SECONDS = 2.0
# All that a pipe holds on Linux.
PIPE_BYTES = 65536

set_handler = signal.signal
get_handler = signal.getsignal


def in_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


@contextmanager
def deferred() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM, whose handlers could cut a dump short."""
    arrived: set[int] = set()
    handlers = {}
    if in_main_thread():
        for number in ENDING_SIGNALS:
            if callable(get_handler(number)):
                handlers[number] = set_handler(number, lambda n, _: arrived.add(n))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            set_handler(number, handler)
        for arrival in arrived:
            signal.raise_signal(arrival)


def die_of(number: int) -> None:
    """End as the signal would have ended the process. Any thread may call this."""
    if in_main_thread():
        set_handler(number, signal.SIG_DFL)
    else:
        ctypes.CDLL(None).signal(number, None)
    signal.raise_signal(number)


def restore_interrupted_status() -> None:
    """Make Python end by SIGINT, as it does after an uncaught Ctrl-C, and not with code 1.

    Python remembers only whether the last source text that it ran was interrupted, and
    PyTorch's first snapshot imports modules that run some.
    """
    with suppress(KeyboardInterrupt):
        exec("raise KeyboardInterrupt")  # noqa: S102


class Signals:
    def __init__(self, save: Callable[[], None]) -> None:
        self.save = save
        self.is_installed = False
        # The program's handlers that ours stands in front of.
        self.hidden: dict[int, Any] = {}
        # Python writes the number of each signal here at once, whatever the main thread does.
        self.pipe: tuple[int, int] | None = None
        # Rises whenever the main thread shows that it has dealt with the signals so far.
        self.acknowledgements = 0
        self.forking_thread = threading.local()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self.block,
                after_in_parent=self.unblock,
                after_in_child=self.after_fork,
            )

    def install(self) -> None:
        if self.is_installed or not in_main_thread():
            return
        self.is_installed = True
        for number in ENDING_SIGNALS:
            if self.needs_cover(number, get_handler(number)):
                self.set_for_program(number, get_handler(number))
        signal.signal = self.set_for_program
        signal.getsignal = self.get_for_program
        if os.name == "posix":
            self.open_pipe()

    def open_pipe(self) -> None:
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        os.set_blocking(writer, False)
        self.pipe = (reader, writer)
        previous = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        if previous != -1:  # An event loop needs it more.
            signal.set_wakeup_fd(previous)

    def block(self) -> None:
        """A signal for a newly forked child would be lost to it, and land in our pipe."""
        self.forking_thread.mask = signal.pthread_sigmask(
            signal.SIG_BLOCK, ENDING_SIGNALS
        )

    def unblock(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self.forking_thread.mask)

    def after_fork(self) -> None:
        with Guard("A forked process could not get its signal handlers back"):
            self.uninstall()
        self.unblock()

    def uninstall(self) -> None:
        self.is_installed = False
        for number, handler in self.hidden.items():
            set_handler(number, handler)
        self.hidden.clear()
        if self.pipe is not None:
            reader, writer = self.pipe
            self.pipe = None
            previous = signal.set_wakeup_fd(-1)
            if previous != writer:
                signal.set_wakeup_fd(previous)
            os.close(reader)
            os.close(writer)

    def needs_cover(self, number: int, handler: Any) -> bool:
        if not self.is_installed or number not in ENDING_SIGNALS:
            return False
        # SIGKILL often follows a SIGTERM that is handled. Nothing follows a handled Ctrl-C.
        is_handled_term = number == signal.SIGTERM and callable(handler)
        return handler == signal.SIG_DFL or is_handled_term

    def get_for_program(self, signalnum: int) -> Any:
        handler = get_handler(signalnum)
        return self.hidden[signalnum] if handler == self.handle else handler

    def set_for_program(self, signalnum: int, handler: Any) -> Any:
        previous = self.get_for_program(signalnum)
        if handler != self.handle and self.needs_cover(signalnum, handler):
            set_handler(signalnum, self.handle)
            # A handler may restore the default, so that only a second signal kills.
            self.acknowledge()
            self.hidden[signalnum] = handler
        else:
            set_handler(signalnum, handler)
            if handler != self.handle:
                self.hidden.pop(signalnum, None)
        return previous

    def acknowledge(self) -> None:
        self.read_arrivals()
        self.acknowledgements += 1

    def read_arrivals(self) -> bytes:
        if self.pipe is not None:
            with suppress(OSError):  # It is empty.
                return os.read(self.pipe[0], PIPE_BYTES)
        return b""

    def handle(self, number: int, frame: Any) -> None:
        self.acknowledge()
        self.save()
        handler = self.hidden.get(number, signal.SIG_DFL)
        if callable(handler):
            handler(number, frame)
        else:
            die_of(number)

    def watch(self, seconds: float) -> None:
        """Wait, in another thread, and act on a deadly signal that the main thread cannot.

        Python's handlers run only between bytecodes. Without this, a rank that hangs in a
        collective would survive the SIGTERM that used to end it.
        """
        if self.pipe is None:
            time.sleep(seconds)
            return
        poll = select.poll()
        poll.register(self.pipe[0], select.POLLIN)
        if any(state != select.POLLIN for _, state in poll.poll(seconds * 1000)):
            self.pipe = None  # The program has closed it.
        acknowledgements = self.acknowledgements
        covered = [number for number in self.read_arrivals() if number in self.hidden]
        if not covered:
            return
        time.sleep(STUCK_SECONDS)
        if self.acknowledgements != acknowledgements:
            return
        self.save()
        for number in covered:
            if self.hidden.get(number) == signal.SIG_DFL:
                die_of(number)

"""Saves the recording before a signal ends the process, unseen by the program's own handlers.

`signal.signal` and `signal.getsignal` are replaced, so that the program sets and reads its
handlers as usual while ours stays in front of them.
"""

from __future__ import annotations

import ctypes
import functools
import os
import select
import signal
import threading
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# A main thread that has not run a handler after this long is taken to be stuck in native code.
STUCK_SECONDS = 2.0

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


class Signals:
    def __init__(self, save: Callable[[], None]) -> None:
        self.save = save
        self.is_installed = False
        # The program's handlers that ours stands in front of.
        self.hidden: dict[int, Any] = {}
        # Python writes the number of each signal here at once, whatever the main thread does.
        self.pipe: tuple[int, int] | None = None

    def install(self) -> None:
        if self.is_installed or not in_main_thread():
            return
        self.is_installed = True
        for number in ENDING_SIGNALS:
            if self.needs_cover(number, get_handler(number)):
                self.set_for_program(number, get_handler(number))
        signal.signal = functools.partial(self.set_for_program)
        signal.getsignal = functools.partial(self.get_for_program)
        if os.name == "posix":
            self.open_pipe()

    def open_pipe(self) -> None:
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        self.pipe = (reader, writer)
        previous = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        if previous != -1:  # An event loop needs it more.
            signal.set_wakeup_fd(previous)

    def uninstall(self) -> None:
        """For a forked child, whose only thread is its main one."""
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
            self.hidden[signalnum] = handler
        else:
            set_handler(signalnum, handler)
            if handler != self.handle:
                self.hidden.pop(signalnum, None)
        return previous

    def handle(self, number: int, frame: Any) -> None:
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
        reader, _ = self.pipe
        poll = select.poll()
        poll.register(reader, select.POLLIN)
        if not poll.poll(seconds * 1000):
            return
        (number,) = os.read(reader, 1)
        if self.hidden.get(number) == signal.SIG_DFL:
            time.sleep(STUCK_SECONDS)
            self.save()
            die_of(number)

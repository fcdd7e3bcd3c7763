"""Notices when a predicted program has stopped making progress. See docs/predictions.md.

A loop that waits for a value that the stand-in has to guess, or for another process that does
not exist, would never end. There are two signs of that:

- One line in a `while` loop has read very many guesses since the last step or batch. Memory may
  well grow meanwhile, as when a text is generated until it ends by itself.
- Nothing that counts as work has happened for as long as the user's patience lasts.
"""

from __future__ import annotations

import sys
import threading
import time
from collections import Counter
from typing import Callable

from . import sites
from .usage import HostUsage

# More than the tokens of almost any one generated text.
MOST_GUESSES = 10_000
# The same with new batches in between, which is more than almost any evaluation has.
MOST_GUESSES_IN_A_STEP = 100_000
# A loop over that many elements of a tensor is over well within this share of the patience.
GUESSING_SHARE = 0.25
# A single element is a constant or one more token, and no batch.
SMALLEST_BATCH = 2
SAMPLE_SECONDS = 1.0


class Progress:
    """The program's threads call the `note` methods, and the watching thread the others."""

    def __init__(
        self, patience_seconds: float, read_allocated: Callable[[], int]
    ) -> None:
        self.read_allocated = read_allocated
        self.patience_seconds = patience_seconds
        self.host = HostUsage()
        self.last_copy = 0
        self.allocated_at: dict[sites.Site, int] = {}
        self.seen_frames: set[sites.Frame] = set()
        self.is_stuck = False
        self.guesses_in_step = 0
        # Since the last step or batch.
        self.guesses: Counter[sites.Site] = Counter()
        self.seconds_without_data = 0.0
        self.seconds_without_work = 0.0
        # Since the last sample.
        self.last_read: sites.Site | None = None
        self.device_operators = 0
        self.host_operators = 0
        self.sampled_at = time.monotonic()
        self.peak = 0

    def note_step(self) -> None:
        self.guesses_in_step = 0
        self.note_new_data()

    def note_new_data(self) -> None:
        self.guesses = Counter()
        self.seconds_without_data = 0.0
        self.seconds_without_work = 0.0

    def note_copy_to_device(self, elements: int) -> None:
        """A text that is copied again with one more token is no new batch."""
        if elements >= SMALLEST_BATCH:
            if elements <= self.last_copy:
                self.note_new_data()
            self.last_copy = elements

    def note_read(self, site: sites.Site, is_guess: bool) -> None:
        # The program must hold still while its recording is saved.
        while self.is_stuck:
            time.sleep(SAMPLE_SECONDS)
        if is_guess:
            self.guesses_in_step += 1
            self.guesses[site] += 1
        if self.last_read is None:
            self.look_for_growth(site)
        self.last_read = site

    def look_for_growth(self, site: sites.Site) -> None:
        """A second long text makes no new peak, but holds more at each token than at the last."""
        allocated = self.read_allocated()
        if allocated > self.allocated_at.get(site, allocated):
            self.seconds_without_work = 0.0
        self.allocated_at[site] = allocated

    def is_due(self) -> bool:
        is_patient_for_ever = self.patience_seconds == 0
        return (
            not is_patient_for_ever
            and time.monotonic() >= self.sampled_at + SAMPLE_SECONDS
        )

    def find_stuck(self, peak: int) -> sites.Site | None:
        """Take a sample, and return where the program is if it is stuck."""
        # Samples are counted, and not the time between them, in which it may have been suspended.
        self.sampled_at = time.monotonic()
        self.seconds_without_data += SAMPLE_SECONDS
        self.seconds_without_work += SAMPLE_SECONDS
        main_thread = sites.site_of(
            sys._current_frames().get(threading.main_thread().ident or 0)
        )
        site = self.last_read or main_thread
        if self.has_worked(peak, main_thread):
            self.seconds_without_work = 0.0

        has_guessed_long = (
            self.seconds_without_data >= GUESSING_SHARE * self.patience_seconds
        )
        waiting_site = self.loop_on_guesses(MOST_GUESSES) if has_guessed_long else None
        if waiting_site is not None:
            site, self.is_stuck = waiting_site, True
        if (
            self.seconds_without_work >= self.patience_seconds
            or self.guesses_in_step >= MOST_GUESSES_IN_A_STEP
        ):
            self.is_stuck = True
        return site if self.is_stuck else None

    def loop_on_guesses(self, fewest: int) -> sites.Site | None:
        """Where a `while` loop has read at least `fewest` guesses since the last step or batch."""
        for site, count in self.guesses.copy().most_common(1):
            if count >= fewest and sites.is_in_while_loop(site):
                return site
        return None

    def has_worked(self, peak: int, main_thread: sites.Site) -> bool:
        has_grown = peak > self.peak
        self.peak = peak
        # A loop may poll for long before each of its lines in PyTorch has been seen.
        has_read, self.last_read = self.last_read is not None, None
        has_moved_on = not has_read and not self.seen_frames.issuperset(main_thread)
        self.seen_frames.update(main_thread)
        computes_on_host = self.host_operators > 0 and self.device_operators == 0
        self.host_operators = self.device_operators = 0
        host_has_worked = self.host.has_worked() or computes_on_host
        return has_grown or has_moved_on or (host_has_worked and not has_read)

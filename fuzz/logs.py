"""Seeds that are logs: each wording of an out-of-memory message, as launchers pass it on."""

import json
import textwrap
from collections.abc import Iterator

# The figures are made up.
MESSAGES = (
    (
        "CUDA out of memory. Tried to allocate 3.00 GiB. GPU 1 has a total capacity of "
        "40.00 GiB of which 768.00 MiB is free. Process 42 has 2.00 GiB memory in use. "
        "Including non-PyTorch memory, this process has 37.25 GiB memory in use. "
        "38.00 GiB allowed; Of the allocated memory 36.00 GiB is allocated by PyTorch, "
        "with 5.00 GiB allocated in private pools (e.g., CUDA Graphs), and 256.00 MiB is "
        "reserved by PyTorch but unallocated."
    ),
    (
        "CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 16.00 GiB total capacity; "
        "9.00 GiB already allocated; 1.00 GiB free; 14.00 GiB reserved in total by PyTorch)"
    ),
    (
        "Allocation on device 0 would exceed allowed memory. (out of memory)\n"
        "Currently allocated : 7.00 GiB\nRequested : 2.00 GiB\nDevice limit : 8.00 GiB\n"
        "Free (according to CUDA): 0 bytes\n"
        "PyTorch limit (set by user-supplied memory fraction) : 17179869184.00 GiB"
    ),
    (
        "MPS backend out of memory (MPS allocated: 8.00 GB, other allocations: 1.00 GB, "
        "max allowed: 9.07 GB). Tried to allocate 256.00 MB on private pool."
    ),
    "CUDA out of memory. Tried to allocate more than 1EB memory.",
    "CUDA error: out of memory",
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes.",
)
TRACEBACK = """Traceback (most recent call last):
  File "/project/train.py", line 90, in <module>
    main()
  File "/env/site-packages/torch/nn/modules/linear.py", line 125, in forward
    return F.linear(input, self.weight, self.bias)
"""
PREFIXES = (
    "[rank{}]: ",
    "2027-01-02T10:00:00Z node{}: ERROR [core.py:38] ",
    "\x1b[36m(Worker pid=8{})\x1b[0m ",
    "[1,{}]<stderr>:",
    "{}: │ ",
)


def logs() -> Iterator[tuple[str, bytes]]:
    crashes = [f"{TRACEBACK}RuntimeError: {message}\n" for message in MESSAGES]
    for number, crash in enumerate(crashes):
        yield f"log-{number}", crash.encode()
    crash = crashes[0]
    lines = [part for line in crash.splitlines() for part in textwrap.wrap(line, 90)]
    for number, prefix in enumerate(PREFIXES):
        two_ranks = (prefix.format(rank) + line for line in lines for rank in (0, 1))
        yield f"log-prefix-{number}", "\n".join(two_ranks).encode()
    yield "log-json", json.dumps({"level": "error", "log": crash}).encode()
    yield "log-utf-16", crash.encode("utf-16")
    yield "log-gzip", b"#g\n" + crash.encode()

"""Gives a program on the stand-in values to read back. See docs/predictions.md.

The stand-in computes nothing. So each CUDA operator is also run on the host, if its tensors are
small and their values follow from the program's inputs. Every other value is a guess of what a
healthy run would hold.

`kernels` sees each call, and hands it to `follower`, which keeps what is known in `contents`.
"""

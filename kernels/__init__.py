"""Numeric kernels: arrays in, arrays out. They are internal and may change in any release.

A layout must come out the same on every processor, compiled or interpreted. Its kernels therefore use int64 and
float64 with `+ - * / sqrt` only, sum in a fixed order, and draw random numbers from `basics.next_random`.

The executor's kernels take an array module `xp` as their first argument. With NumPy they share large work among
threads; with CuPy they hand it over whole, or to the kernels in `cuda`.
"""

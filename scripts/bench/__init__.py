"""The benchmark: each figure beside its baseline from the same run. Linux only, since it reads /proc."""

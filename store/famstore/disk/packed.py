"""A long sequence of records that are kept as bytes, and unpacked only when they are looked at."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar, overload

P = TypeVar("P")
T = TypeVar("T")


class Packed(Sequence[T], Generic[P, T]):
    def __init__(self, packed: Sequence[P], unpack: Callable[[P], T]) -> None:
        self.packed = packed
        self._unpack = unpack

    def __len__(self) -> int:
        return len(self.packed)

    def __iter__(self) -> Iterator[T]:
        return map(self._unpack, self.packed)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...
    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        if isinstance(index, slice):
            return tuple(map(self._unpack, self.packed[index]))
        return self._unpack(self.packed[index])

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Packed):
            return self.packed is other.packed or self.packed == other.packed
        return tuple(self) == other

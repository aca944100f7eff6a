"""Data in blocks of people. Heavy steps are functions of one block, so they run alike in threads and on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from traitveil.parallel import thread_map

Block = TypeVar("Block", covariant=True)
Result = TypeVar("Result")


class Blocks(Protocol[Block]):
    """`work` is called as `work(block, *shared)`. It must not change its arguments, and must give the same result
    each time, because a cluster repeats lost work. `shared` is taken as it is at the time of the call."""

    def __len__(self) -> int: ...

    def map(self, work: Callable[..., Result], *shared: Any) -> "Blocks[Result]":
        """New blocks, which stay where they are made."""

    def gather(self, work: Callable[..., Result], *shared: Any) -> list[Result]:
        """A small result from each block, in order."""

    def total(self, work: Callable[..., Any], *shared: Any) -> Any:
        """The sum of a result from each block."""


class LocalBlocks(Generic[Block]):
    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks

    def __len__(self) -> int:
        return len(self.blocks)

    def map(self, work: Callable[..., Result], *shared: Any) -> Blocks[Result]:
        return LocalBlocks(self.gather(work, *shared))

    def gather(self, work: Callable[..., Result], *shared: Any) -> list[Result]:
        return thread_map(lambda block: work(block, *shared), self.blocks)

    def total(self, work: Callable[..., Any], *shared: Any) -> Any:
        first, *rest = self.gather(work, *shared)
        return sum(rest, first)


@dataclass(frozen=True)
class Each:
    """Among the `shared` arguments of blocks on a cluster: one value for each block."""

    values: Sequence[Any]

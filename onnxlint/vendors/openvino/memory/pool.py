"""The plugin's pool of whole buffers.

Requests are served largest first, each by the smallest buffer that no live tensor holds. The
total can so exceed the peak of live bytes.
"""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from operator import attrgetter

from onnxlint.vendors.openvino.memory.layers import Layer

_HORIZON = 2048
"""Layers further apart are taken to run in order, which keeps the work linear."""
_MOST_TRIES = 64
_MOST_READERS = 16
_POSITION = attrgetter("layer.index")


@dataclass(slots=True)
class Request:
    layer: Layer
    bytes: int
    readers: list[int]
    pool: Hashable
    """A tensor with a border shares only with those of the same layout, size and border."""


@dataclass(slots=True)
class Buffer:
    bytes: int
    users: list[Request]
    """In running order."""


def allocate(requests: list[Request], layers: list[Layer], in_order: bool) -> list[Buffer]:
    schedule = _Schedule(layers, in_order)
    pools: dict[Hashable, list[Buffer]] = defaultdict(list)
    for request in sorted(requests, key=lambda request: -request.bytes):
        pool = pools[request.pool]
        for buffer in itertools.islice(reversed(pool), _MOST_TRIES):
            users = buffer.users
            at = bisect.bisect(users, request.layer.index, key=_POSITION)
            if (at == 0 or schedule.ends_before(users[at - 1], request)) and (
                at == len(users) or schedule.ends_before(request, users[at])
            ):
                users.insert(at, request)
                break
        else:
            pool.append(Buffer(request.bytes, [request]))
    return [buffer for pool in pools.values() for buffer in pool]


class _Schedule:
    """On an out-of-order queue, a layer is sure to have finished only before its descendants."""

    def __init__(self, layers: list[Layer], in_order: bool) -> None:
        self.horizon = 0 if in_order else _HORIZON
        self.ancestors: list[int] = []
        """For each layer, bit N is set if it descends from the layer N places before it."""
        mask = (2 << self.horizon) - 1
        for layer in layers:
            bits = 0
            for source in layer.reads:
                if (distance := layer.index - source.index) <= self.horizon:
                    bits |= (self.ancestors[source.index] | 1) << distance
            self.ancestors.append(bits & mask)

    def ends_before(self, first: Request, second: Request) -> bool:
        writer = second.layer.index
        for reader in first.readers[:-_MOST_READERS:-1] or [first.layer.index]:
            distance = writer - reader
            if distance <= 0 or (
                distance <= self.horizon and not self.ancestors[writer] >> distance & 1
            ):
                return False
        return True

"""The times of detc and its peers on one case."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from detc.graph import Json

DETC = "detc"


@dataclass
class Timing:
    """One benchmark. `notes` say why a contender has no time, or how it got one."""

    name: str
    bytes: int = 0  # That the case must move, if that is known.
    ms: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    bench: Json = field(default_factory=dict)  # All that `detc bench` printed.

    def best(self, contenders: Iterable[str]) -> float | None:
        return min((self.ms[who] for who in contenders if who in self.ms), default=None)

    def speed_over(self, peers: list[str]) -> str:
        best = self.best(peers)
        return f"{best / self.ms[DETC]:.2f}" if best and self.ms.get(DETC) else ""

    def rate(self, ms: float | None) -> str:
        return f"{self.bytes / ms / 1e6:.1f}" if ms and self.bytes else ""

"""Results, as JSON and as Markdown."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from peers import PEERS
from workload.timing import DETC, Timing

Status = Literal["passed", "failed", "skipped"]


@dataclass
class Check:
    section: str
    name: str
    status: Status
    detail: str = ""
    parts: int = 1


@dataclass
class Verdict:
    """How one case fares against a target for its speed."""

    target: str
    case: str
    outcome: str
    speed: float | None = None  # The rival's time over detc's.


@dataclass
class Report:
    facts: dict[str, str] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    settings: dict[str, dict[str, float]] = field(default_factory=dict)  # By case, then by flags.
    targets: list[Verdict] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(check.status == "failed" for check in self.checks)

    def markdown(self) -> str:
        """The gist comes last, where a terminal leaves it in view."""
        facts = "\n".join(f"- {name}: {value}" for name, value in self.facts.items())
        sections = {
            "Kernels": "\n\n".join(filter(None, map(kernel_table, self.timings))),
            "Notes": "\n".join(
                f"- {timing.name}, {who}: {one_line(note)}"
                for timing in self.timings
                for who, note in timing.notes.items()
            ),
            "Skipped": check_list(self.checks, "skipped"),
            "Failed": check_list(self.checks, "failed"),
            "Times in ms": timing_table(self.timings),
            "Settings, in ms": settings_table(self.settings),
            "Targets": table(
                ["target", "case", "speed", "outcome"],
                [
                    [v.target, v.case, f"{v.speed:.3f}" if v.speed else "", v.outcome]
                    for v in self.targets
                ],
            ),
            "Checks": check_table(self.checks),
            "Machine": facts,
        }
        return "\n".join(f"## {title}\n\n{body}\n" for title, body in sections.items() if body)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.json").write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")
        (folder / "report.md").write_text(self.markdown(), encoding="utf-8")


def one_line(text: str) -> str:
    return " ".join(text.split())[:300]


def table(header: list[str], rows: list[list[str]]) -> str:
    """Leaves out the columns that are empty."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    ruled = [[column[0], "---", *column[1:]] for column in columns]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in ruled]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def check_list(checks: list[Check], status: str) -> str:
    """Checks with the same cause share a line."""
    causes: dict[tuple[str, str], list[str]] = {}
    for check in checks:
        if check.status == status:
            causes.setdefault((check.section, one_line(check.detail)), []).append(check.name)
    return "\n".join(
        f"- {section}, {one_line(', '.join(names))}: {cause}"
        for (section, cause), names in causes.items()
    )


def check_table(checks: list[Check]) -> str:
    counts: dict[str, Counter[str]] = {}
    for check in checks:
        counts.setdefault(check.section, Counter())[check.status] += check.parts
    statuses = ["passed", "failed", "skipped"]
    rows = [[section, *(str(count[s]) for s in statuses)] for section, count in counts.items()]
    return table(["section", *statuses], rows)


def timing_table(timings: list[Timing]) -> str:
    contenders = [DETC, *PEERS]
    deterministic = [name for name, peer in PEERS.items() if peer.deterministic]
    header = ["case", *contenders, "detc GB/s", "speed / best", "speed / best det."]
    rows = [
        [
            t.name,
            *(f"{t.ms[c]:.4g}" if c in t.ms else "note" * (c in t.notes) for c in contenders),
            t.rate(t.ms.get(DETC)),
            t.speed_over(list(PEERS)),
            t.speed_over(deterministic),
        ]
        for t in timings
    ]
    return table(header, rows)


def settings_table(cases: dict[str, dict[str, float]]) -> str:
    settings = sorted({setting for times in cases.values() for setting in times})
    rows = [
        [name, *(f"{times[s]:.4g}" if s in times else "" for s in settings)]
        for name, times in cases.items()
    ]
    return table(["case", *settings], rows)


def kernel_table(timing: Timing) -> str:
    rows = [
        [k["kernel"], str(k["launches"]), f"{k['median_ms']:.4g}", ", ".join(k["nodes"])[:70]]
        for k in timing.bench.get("kernels", [])
    ]
    return table([timing.name, "launches", "ms", "nodes"], rows)

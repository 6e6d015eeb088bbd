"""The seven rules that make a result true (docs/schemes.md), tried on one scheme."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from semlink.core.decoded import Decoded
from semlink.core.reply import Cost, Reply
from semlink.errors import InvalidInputError, PluginError, SemlinkError
from semlink.link.segments import mean_energy
from semlink.schemes.base.scheme import Scheme
from semlink.session import air, receiver
from semlink.session.ends import open_end
from semlink.session.measuring import instances
from semlink.session.messages import Assembly, Frame, Outcome, Propagation, Reception
from semlink.session.route import LocalRoute
from semlink.session.router import resolve
from semlink.session.sender import Sender
from semlink.session.setup import Setup
from semlink.session.transmission import run, transmit_batch
from semlink.sources.datasets import Dataset
from semlink.sources.kind import SourceKind
from semlink.sources.source import Source

CLEAR = {"channel": "awgn", "snr_db": 20, "seed": 1}
DEAD_SNR_DB, WEAK_SNR_DB = -50, -8
"""At the first, rx detects no signal, and calls no codec. At the second it calls it on mostly noise."""
ENERGY_DEVIATIONS = 4
"""A burst of n QAM symbols may pass a mean energy of 1 by this many times 1/√n, by chance."""


class BrokenRuleError(Exception):
    """Says how."""


@dataclass(frozen=True)
class Verdict:
    number: int
    rule: str
    holds: bool | None
    """None if a fault kept the rule from being tried."""
    detail: str = ""


@dataclass
class _Replayable(LocalRoute):
    """Keeps each question to rx with its answer."""

    frames: list[tuple[Frame, list[Reception]]] = field(default_factory=list)
    assemblies: list[tuple[Assembly, list[Decoded]]] = field(default_factory=list)

    def propagate(self, request: Propagation) -> list[Outcome]:
        return air.propagate(request, self._receive)

    def assemble(self, assembly: Assembly) -> list[Decoded]:
        self.assemblies.append((assembly, receiver.assemble(assembly)))
        return self.assemblies[-1][1]

    def _receive(self, frame: Frame) -> list[Reception]:
        self.frames.append((frame, receiver.receive(frame)))
        return self.frames[-1][1]

    def configuration(self) -> object:
        """What reached rx beside the samples of the first burst of data, and the plain channel's free header."""
        plans = ((frame.link, frame.batches[0].plans[0]) for frame, _ in self.frames)
        return next(((link, _content(replace(plan, free_header=None))) for link, plan in plans), None)

    def answers_alike_again(self) -> bool:
        again: list[tuple[list[Any], list[Any]]] = [
            (receiver.receive(frame), answer) for frame, answer in self.frames
        ]
        again += [(receiver.assemble(assembly), answer) for assembly, answer in self.assemblies]
        return all(list(map(_content, now)) == list(map(_content, before)) for now, before in again)


def _content(message: object) -> bytes:
    return TypeAdapter(type(message)).dump_json(message)


class Specimen:
    """Two sources of one size, sent by one scheme over a clear channel."""

    def __init__(self, scheme: type[Scheme], fields: Mapping[str, Any], dataset: Dataset | None) -> None:
        self.scheme = scheme
        self.fields = CLEAR | {"scheme": scheme.name, "profile": scheme.profile} | dict(fields)
        self.end = open_end(self.setup().link, "tx")
        pairs = {kind.name: self._pair(kind, dataset) for kind in scheme.needs()}
        self.sources = [Source(**{name: pair[i] for name, pair in pairs.items()}) for i in range(2)]
        self.routes = [_Replayable() for _ in self.sources]
        self.senders = [Sender(self.setup(), route, [0]) for route in self.routes]
        self.replies = [
            run(sender, [source])[0] for sender, source in zip(self.senders, self.sources, strict=True)
        ]
        if failed := next((reply for reply in self.replies if reply.failed), None):
            raise InvalidInputError(f"it fails on a clear channel, where {failed.reason}")

    def setup(self, **changes: Any) -> Setup:
        return resolve(self.fields | changes, *(kind.name for kind in self.scheme.needs()))

    def send(self, **changes: Any) -> Reply:
        return transmit_batch(self.setup(**changes), self.sources[:1], [0], brief=False)[0]

    @property
    def uses(self) -> int:
        return (self.replies[0].cost or Cost()).channel_uses

    def _pair(self, kind: type[SourceKind], dataset: Dataset | None) -> tuple[Any, Any]:
        """The data set's first two sources of one size, or else the kind's own examples."""
        if dataset is None or dataset.kind is not kind:
            with kind.blamed("examples"):
                return kind.examples()
        first_of_size: dict[Any, Any] = {}
        for entry in dataset.entries:
            if (content := entry.load(self.end.kind, {})) is None:
                continue
            if (size := self.end.batch_key(Source(**{kind.name: content}))) in first_of_size:
                return first_of_size[size], content
            first_of_size[size] = content
        raise InvalidInputError(f"the data set needs two {kind.plural} of one size")


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise BrokenRuleError(fault)


def _figures(reply: Reply) -> dict[str, Any]:
    return reply.model_dump(exclude={"id", "timing_ms"})


def _only_the_waveform(specimen: Specimen) -> str | None:
    first, second = specimen.routes
    _require(first.configuration() == second.configuration(), "what reaches rx as JSON depends on the source")
    _require(
        first.answers_alike_again(),
        "rx decodes the same waveform differently once tx has encoded another source, so the two ends share "
        "memory, such as a global or a class attribute; or decode draws random numbers of its own",
    )
    return None


def _unit_energy(specimen: Specimen) -> str | None:
    for sent in filter(None, (sender.ledgers[0].first for sender in specimen.senders)):
        energy = mean_energy(sent.symbols)
        _require(
            energy <= 1 + ENERGY_DEVIATIONS / len(sent.symbols) ** 0.5, f"its mean energy is {energy:.3g}"
        )
    return None


def _counted(specimen: Specimen) -> str | None:
    cap = max(specimen.uses // 2, 1)
    try:
        cost = specimen.send(max_channel_uses=cap).cost or Cost()
    except InvalidInputError as error:
        return f"it cannot keep to a cap of {cap:,} channel uses: {error}"
    _require(cost.channel_uses <= cap, f"it takes {cost.channel_uses:,} channel uses under a cap of {cap:,}")
    return None


def _seeded(specimen: Specimen) -> str | None:
    _require(
        _figures(specimen.send()) == _figures(specimen.replies[0]),
        "the same seed gives another result; draw random numbers from context.rng, and put a model in eval mode",
    )
    together = transmit_batch(specimen.setup(), specimen.sources[::-1], [1, 0], brief=False)[1]
    _require(_figures(together) == _figures(specimen.replies[0]), "a result depends on the rest of its batch")
    return None


def _loss_is_a_result(specimen: Specimen) -> str | None:
    specimen.send(snr_db=WEAK_SNR_DB)
    reply = specimen.send(snr_db=DEAD_SNR_DB)
    _require(not (reply.payload and reply.payload.ok), f"a payload is marked ok at {DEAD_SNR_DB} dB")
    return None


def _no_hidden_idealisation(specimen: Specimen) -> str | None:
    by_default = specimen.scheme.Config().idealisations()
    _require(not by_default, f"{', '.join(by_default)} is on by default")
    return None


def _fair_to_the_baseline(specimen: Specimen) -> str | None:
    end, source, reply = specimen.end, specimen.sources[0], specimen.replies[0]
    kind = end.kind
    if not (end.rebuilds_source and kind.has_size):
        return None
    reference, content = end.reference(source), source.content(kind.name)
    _require(
        reference is content or np.array_equal(reference, content),
        f"it is scored against another {kind.noun} than the one that a baseline must send",
    )
    if kind.baseline in (None, end.scheme.name):
        return None
    reading = {
        name: value for name, value in (end.link.source_fields or {}).items() if name not in kind.budgets
    }
    setup = resolve(CLEAR | reading | {"scheme": kind.baseline, "max_channel_uses": specimen.uses}, kind.name)
    baseline = transmit_batch(setup, [Source(**{kind.name: source.parts[kind.name]})], [0], brief=False)[0]
    for metric in instances(setup.metrics):
        if metric.needs == kind.name and metric.name in reply.metrics.keys() & baseline.metrics.keys():
            ours, theirs = reply.metrics[metric.name], baseline.metrics[metric.name]
            figures = f"its {metric.name} is {ours:.3g}, and {kind.baseline}'s {theirs:.3g}"
            return f"in {specimen.uses:,} channel uses {figures}"
    return None


RULES: dict[str, Callable[[Specimen], str | None]] = {
    "rx learns of the source only through the waveform": _only_the_waveform,
    "slots have a mean energy of 1": _unit_energy,
    "everything sent is counted": _counted,
    "a seed fixes the result": _seeded,
    "a lost frame is a result": _loss_is_a_result,
    "idealisations are opt-in": _no_hidden_idealisation,
    "baselines get their best shot": _fair_to_the_baseline,
}


def check_rules(
    scheme: type[Scheme], fields: Mapping[str, Any] | None = None, dataset: Dataset | None = None
) -> list[Verdict]:
    """A verdict on each rule. Raises if the scheme cannot be sent at all, for a cause that is no rule's."""
    try:
        specimen = Specimen(scheme, fields or {}, dataset)
    except PluginError as error:
        if not (broken := getattr(error.__cause__, "rule", None)):
            raise
        return [
            Verdict(number, rule, False, str(error)) if number == broken else Verdict(number, rule, None)
            for number, rule in enumerate(RULES, 1)
        ]
    verdicts = []
    for number, (rule, check) in enumerate(RULES.items(), 1):
        try:
            verdicts.append(Verdict(number, rule, True, check(specimen) or ""))
        except (BrokenRuleError, SemlinkError) as error:
            verdicts.append(Verdict(number, rule, False, str(error)))
    return verdicts

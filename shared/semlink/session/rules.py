"""The seven rules that make a result true (docs/schemes.md), tried on one scheme."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import skimage.data
from PIL import Image
from pydantic import TypeAdapter

from semlink.core.decoded import Decoded
from semlink.core.reply import Cost, Reply
from semlink.errors import InvalidInputError, PluginError, SemlinkError
from semlink.link.segments import mean_energy
from semlink.schemes.base.scheme import Scheme
from semlink.session import air, receiver
from semlink.session.messages import Assembly, Frame, Outcome, Propagation, Reception
from semlink.session.route import LocalRoute
from semlink.session.router import resolve
from semlink.session.sender import Sender
from semlink.session.setup import Setup
from semlink.session.transmission import run, transmit_batch
from semlink.sources.source import Source

HEIGHT, WIDTH, PAYLOAD_BITS = 128, 192, 100
CLEAR = {"channel": "awgn", "snr_db": 20, "seed": 1}
DEAD_SNR_DB, WEAK_SNR_DB = -50, -8
"""At the first, rx detects no signal, and calls no picture's decoder. At the second it calls it on mostly noise."""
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
        """What reached rx beside the samples of the first burst of data."""
        return next(((frame.link, _content(frame.batches[0].plans[0])) for frame, _ in self.frames), None)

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

    def __init__(self, scheme: type[Scheme], fields: Mapping[str, Any]) -> None:
        self.scheme = scheme
        self.fields = CLEAR | {"scheme": scheme.name, "profile": scheme.profile} | dict(fields)
        self.sources = [
            self._source(photo(), seed)
            for seed, photo in enumerate((skimage.data.chelsea, skimage.data.coffee))
        ]
        self.routes = [_Replayable() for _ in self.sources]
        self.senders = [Sender(self.setup(), route, [0], "check") for route in self.routes]
        self.replies = [
            run(sender, [source])[0] for sender, source in zip(self.senders, self.sources, strict=True)
        ]
        if failed := next((reply for reply in self.replies if reply.failed), None):
            raise InvalidInputError(f"it fails on a clear channel, where {failed.reason}")

    def setup(self, **changes: Any) -> Setup:
        return resolve(self.fields | changes, self.scheme.needs_image, self.scheme.needs_payload)

    def send(self, **changes: Any) -> Reply:
        return transmit_batch(self.setup(**changes), self.sources[:1], [0], brief=False)[0]

    @property
    def uses(self) -> int:
        return (self.replies[0].cost or Cost()).channel_uses

    def _source(self, photo: np.ndarray, seed: int) -> Source:
        image = Image.fromarray(photo).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
        payload = np.random.default_rng(seed).integers(0, 2, PAYLOAD_BITS, np.uint8)
        return Source(
            image if self.scheme.needs_image else None, payload if self.scheme.needs_payload else None
        )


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
    picture, source = specimen.replies[0].image, specimen.sources[0]
    if picture is None or not specimen.setup().link.max_side:
        return None
    scheme = specimen.scheme.create(
        specimen.scheme.Config.model_validate(specimen.setup().link.scheme_fields)
    )
    _require(
        np.array_equal(scheme.reference(source), source.pixels),
        "it is scored against another picture than the one that a baseline must send",
    )
    setup = resolve(CLEAR | {"scheme": "separate", "max_channel_uses": specimen.uses}, True, False)
    baseline = transmit_batch(setup, [Source(source.image)], [0])[0].image
    ours, theirs = (
        f"{one.psnr_db:.1f} dB" if one and one.psnr_db else "no error" for one in (picture, baseline)
    )
    return f"in {specimen.uses:,} channel uses it gives {ours}, and separate {theirs}"


RULES: dict[str, Callable[[Specimen], str | None]] = {
    "rx learns of the source only through the waveform": _only_the_waveform,
    "slots have a mean energy of 1": _unit_energy,
    "everything sent is counted": _counted,
    "a seed fixes the result": _seeded,
    "a lost frame is a result": _loss_is_a_result,
    "idealisations are opt-in": _no_hidden_idealisation,
    "baselines get their best shot": _fair_to_the_baseline,
}


def check_rules(scheme: type[Scheme], fields: Mapping[str, Any] | None = None) -> list[Verdict]:
    """A verdict on each rule. Raises if the scheme cannot be sent at all, for a cause that is no rule's."""
    try:
        specimen = Specimen(scheme, fields or {})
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

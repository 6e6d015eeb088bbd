"""How the console presents a field: its group, which follows from its owner, and its label, from its name."""

from semlink.channel.impairment import IMPAIRMENTS
from semlink.channel.impairments.interference import Interference
from semlink.channel.motion import MotionFields
from semlink.channel.spec import ChannelFields
from semlink.core.config import Config
from semlink.radio.config import Coding, Radio
from semlink.radio.numerology import Numerology
from semlink.schemes.base.link_config import Budget
from semlink.schemes.base.scheme import SCHEMES
from semlink.session.fields import OwnedField, RequestFields
from semlink.sources.image.fields import Content
from semlink.sources.kind import KINDS
from semlink.trials.grid import PayloadLength
from semlink.trials.labels import AXIS_TITLES

IMPAIRMENT, ANTENNAS = "Impairments", "Antennas"
ANTENNA_FIELDS = ("num_tx", "num_rx", "num_streams", "precoding", "antenna_correlation")
"""They go together in this order, though the radio owns some and the channel another."""
GROUPS: dict[str, tuple[type[Config], ...]] = {
    "Source": (Content, PayloadLength),
    "Budget": (Budget,),
    "Coding": (Coding,),
    "Channel and motion": (ChannelFields, MotionFields),
    ANTENNAS: (),
    "Interference": (Interference.Config,),
    IMPAIRMENT: (),
    "Radio": (Radio,),
    "Numerology": (Numerology,),
    "Request": (RequestFields,),
}
"""In the order of the page, after the schemes' own. Any other owner comes last, under its class's name."""
UNITS = {"db": "dB", "hz": "Hz", "ms": "ms", "us": "µs", "ns": "ns", "kmh": "km/h", "ppm": "ppm", "deg": "°"}
WORDS = {word: word.upper() for word in ("adc", "ber", "cfo", "csi", "dc", "iq", "pa", "sir", "snr")}
LABELS = AXIS_TITLES | {
    "audio_rate_hz": "Clip's sample rate (Hz)",
    "carrier_hz": "Carrier frequency (Hz)",
    "code": "Channel code",
    "codec": "Image codec",
    "count_pilots": "Count pilots in budgets",
    "cyclic_prefix": "Cyclic prefix (samples)",
    "estimator": "Channel estimator",
    "guess": "Guess missing words",
    "interference": "Interferer",
    "interference_hz": "Centre frequency (Hz)",
    "interference_pulse_ms": "Pulse length (ms)",
    "interference_share": "Share of band or time",
    "k_factor": "K factor",
    "matching": "Best subcarriers first",
    "max_retransmissions": "Retries, at most",
    "max_side": "Longest side (pixels)",
    "metrics": "Further metrics",
    "num_subcarriers": "FFT size",
    "packet_ms": "Speech in a packet (ms)",
    "phase_noise_hz": "Phase noise linewidth (Hz)",
    "record": "Record the waveforms",
    "sync": "Synchronisation",
}
"""For the names that do not say enough."""


def label_of(field: OwnedField) -> str:
    """The field's own `title`, or else its name in words: `adc_headroom_db` is "ADC headroom (dB)"."""
    if label := field.info.title or LABELS.get(field.name):
        return label
    words = field.name.split("_")
    unit = f" ({UNITS[words.pop()]})" if len(words) > 1 and words[-1] in UNITS else ""
    text = " ".join(WORDS.get(word, word) for word in words)
    return text[:1].upper() + text[1:] + unit


def group_of(owned: list[OwnedField]) -> tuple[int, str]:
    """Its place on the page, and its title. A scheme's own fields come before those that it shares."""
    owners = [field.owner for field in owned]
    if schemes := sorted({scheme.name for scheme in SCHEMES.all().values() if scheme.Config in owners}):
        return -2 if len(schemes) == 1 else -1, f"Scheme: {', '.join(schemes)}"
    if owned[0].name in ANTENNA_FIELDS:
        return list(GROUPS).index(ANTENNAS), ANTENNAS
    title = next((title for title, members in GROUPS.items() if owners[0] in members), None)
    if kind := next((kind for kind in KINDS.all().values() if kind.Config is owners[0]), None):
        title = title or ("Budget" if owned[0].name in kind.budgets else "Source")
    if title is None and not is_impairment(owners[0]):
        return len(GROUPS), owners[0].__qualname__.removesuffix(".Config").removesuffix("Fields")
    return list(GROUPS).index(title or IMPAIRMENT), title or IMPAIRMENT


def place_of(owned: list[OwnedField]) -> tuple[int, str, int]:
    """Sorts by group. Of a scheme's own fields the choices come first, as the others' meaning may depend on them."""
    place, title = group_of(owned)
    if title == ANTENNAS:
        return place, title, ANTENNA_FIELDS.index(owned[0].name)
    return place, title, place < 0 and "enum" not in owned[0].schema


def is_impairment(owner: type[Config]) -> bool:
    return any(kind.Config is owner for kind in IMPAIRMENTS.all().values())

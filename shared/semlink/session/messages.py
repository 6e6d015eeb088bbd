"""What tx asks of the channel and rx, and their answers.

In one process they pass as they are. The services write them as JSON, and check what they read (`service/frames.py`).
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from semlink.capture.bursts import Quality
from semlink.capture.marker import ORDERS, PLAN_IDS
from semlink.capture.recordings import SubcarrierLevels
from semlink.channel.keys import BurstKey, Time
from semlink.channel.spec import ChannelSpec
from semlink.core.arrays import Array
from semlink.core.blobs import Blob, shaped_array
from semlink.core.config import Record
from semlink.link.bursts import Bursts, NumSounded, RxState, Soundings
from semlink.link.csi.follow_up import FollowUp
from semlink.link.framing.readout import MAX_PACKETS, HeardPacket, Readout
from semlink.radio.config import RadioConfig
from semlink.radio.signals import Responses, Samples
from semlink.schemes.base.link_config import LinkConfig

MAX_BURSTS = 1024
FRAME_SAMPLES = 1 << 19
"""A frame is full at so many, unless one burst alone has more."""
MAX_ASSEMBLED = 256
Seed = Annotated[int, Field(ge=0, lt=1 << 63)]
Keys = Annotated[list[BurstKey], Field(min_length=1, max_length=MAX_BURSTS)]
Symbols = Annotated[Array, *shaped_array("burst, slot", "complex64")]


@dataclass(frozen=True, eq=False, kw_only=True)
class Request(Record):
    version: Literal[5] = 5


@dataclass(frozen=True, eq=False)
class SoundingRequest(Request):
    """To the channel: carry the link's sounding to rx, once for each key."""

    channel: ChannelSpec
    seed: Seed
    keys: Keys
    radio: RadioConfig
    num_sounded: NumSounded = None
    follow_up: FollowUp | None = None
    """Its soundings and silences take the place of the one sounding. A key then gives when its first silence begins."""


@dataclass(frozen=True, eq=False)
class SoundingFrame(Request):
    """To rx: the soundings as they arrived. It answers with its `RxState`."""

    radio: RadioConfig
    soundings: Soundings


@dataclass(frozen=True, eq=False)
class SoundingOutcome(Record):
    rx_state: RxState
    feedback: list[Blob]
    """The CSI reports as they reach tx."""
    capacity: list[float] | None = None
    """Under code=capacity: each true fade's, in bits a channel use."""


@dataclass(frozen=True, eq=False)
class Frame(Request):
    """To rx: batches of data bursts. It answers with a `Reception` for each."""

    link: LinkConfig
    batches: Annotated[list[Bursts], Field(min_length=1, max_length=MAX_BURSTS)]
    probe: bool = False


@dataclass(frozen=True)
class Marking(Record):
    """The marker that goes before a burst in a recording."""

    start: Time
    order: Annotated[int, Field(ge=0, lt=ORDERS)]
    plan_id: Annotated[int, Field(ge=0, lt=PLAN_IDS)]


@dataclass(frozen=True, eq=False)
class Propagation(Request):
    """To the channel: carry a frame to rx. It answers with an `Outcome` for each batch."""

    channel: ChannelSpec
    seed: Seed
    keys: list[Keys]
    frame: Frame
    markings: list[list[Marking]] | None = None
    """Given to have the bursts recorded."""


@dataclass(frozen=True, eq=False)
class Reception(Record):
    """rx's answer for a batch. The arrays serve only the measures that tx takes, and only a waveform has them."""

    readouts: list[Readout]
    estimate: Responses | None = None
    """For the first block of data."""
    equalised: Symbols | None = None
    """Every `meter.evm_step`-th slot."""
    constellation: Symbols | None = None
    """For a probe: the first slots."""


@dataclass(frozen=True, eq=False)
class Outcome(Record):
    """rx's answer as it gave it, beside what only the channel knows."""

    reception: Reception
    response: Responses | None = None
    """The true one, for the first block of data."""
    impaired: bool = False
    """rx's estimate takes in what an impairment does to the gain and the phase, and `response` does not."""
    spectrum_db: Annotated[Array, *shaped_array("burst, subcarrier", "float32")] | None = None
    """For a probe: of the samples that reached rx."""
    recorded: Samples | None = None
    """Those samples, behind their markers."""


@dataclass(frozen=True, eq=False)
class Assembly(Request):
    """To rx: the packets that it heard of each transmission. It answers with a `Decoded` for each."""

    link: LinkConfig
    messages: Annotated[
        list[Annotated[list[HeardPacket], Field(max_length=MAX_PACKETS)]], Field(max_length=MAX_ASSEMBLED)
    ]


@dataclass(frozen=True, eq=False)
class Capture(Request):
    """To rx: one burst that was cut out of a capture, whose channels need not be the link's antennas."""

    link: LinkConfig
    burst: Bursts
    levels: SubcarrierLevels | None = None
    """In place of the burst's CSI report."""


@dataclass(frozen=True, eq=False)
class Captured(Record):
    readout: Readout
    quality: Quality

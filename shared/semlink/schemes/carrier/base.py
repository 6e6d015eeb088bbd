"""What both profiles of `carrier` share."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array, Bits
from semlink.core.config import Config
from semlink.core.decoded import Decoded
from semlink.schemes.base.packets import PACKET_DEFAULTS, PacketScheme
from semlink.schemes.carrier import header


class Unpacked(NamedTuple):
    """What rx read from the packets."""

    payload: Bits
    check: Bits
    mask: Array
    """bool [height, width], of pixels."""
    picture: Array | None


class CarrierConfig(Config):
    show_mask: bool = Field(False, description="Add the mask that rx read to the reply, as a picture.")


class Carrier(PacketScheme):
    name = "carrier"
    defaults: ClassVar[dict[str, Any]] = PACKET_DEFAULTS | {"budget_bits": 150_000, "bandwidth_ratio": None}
    takes_payload = needs_payload = erasable = True

    def result(self, unpacked: Unpacked | None) -> Decoded:
        if unpacked is None:
            return Decoded()
        return Decoded(
            payload=unpacked.payload,
            payload_ok=np.array_equal(header.check_of(unpacked.payload), unpacked.check),
            mask=unpacked.mask.astype(np.uint8) if self.config.show_mask else None,
            image=unpacked.picture,
        )

"""What both profiles of `carrier` share."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from semlink.arrays import Array, Bits
from semlink.config import Config
from semlink.schemes.base.packets import PACKET_DEFAULTS, PacketScheme
from semlink.schemes.carrier import header
from semlink.wire.blobs import BitString
from semlink.wire.frames import Decoded


class CarrierConfig(Config):
    show_mask: bool = Field(False, description="Add the mask that rx read to the reply, as a picture.")


class Carrier(PacketScheme):
    name = "carrier"
    defaults: ClassVar[dict[str, Any]] = PACKET_DEFAULTS | {"budget_bits": 150_000, "bandwidth_ratio": None}
    takes_payload = needs_payload = erasable = True

    def result(self, payload: Bits, check: Bits, mask: Array, picture: Array | None) -> Decoded:
        """What rx returns. `mask` is bool [patches], and `picture` is uint8 [side, side, 3]."""
        across = round(len(mask) ** 0.5)
        return Decoded(
            payload=BitString.of(payload),
            payload_ok=np.array_equal(header.check_of(payload), check),
            mask=mask.astype(np.uint8).reshape(across, across) if self.config.show_mask else None,
            image=picture,
        )

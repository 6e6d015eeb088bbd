"""The link as a differentiable layer."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from semlink.channel.motion import MotionFields
from semlink.channel.spec import EXTERNAL, ChannelFields
from semlink.core.config import Config
from semlink.errors import InvalidInputError
from semlink.radio.config import Radio
from semlink.radio.numerology import Numerology
from semlink.session.router import resolve
from semlink.torch.impairments import TWINS
from semlink.torch.ofdm_link import OfdmLink
from semlink.torch.plain_link import PlainLink
from semlink.torch.plain_streams import PlainStreamLink
from semlink.torch.sounding import Levels, Sounding

OWNERS: tuple[type[Config], ...] = (
    ChannelFields,
    MotionFields,
    Numerology,
    Radio,
    *(kind.Config for kind in TWINS),
)
NOT_MODELLED = {"crossover", "packet_loss", "feedback_ber", "count_pilots"}
FIELDS = {
    "seed",
    "max_channel_uses",
    *(name for owner in OWNERS for name in owner.model_fields),
} - NOT_MODELLED


class Channel(torch.nn.Module):
    """Sends each row of a batch as one transmission, over a fade of its own.

    It takes `seed`, and the fields of `semlink.transmit` for the channel, the radio and the differentiable
    impairments. As on the link, a row goes at mean energy 1 with its first symbols on the best subcarriers, and
    comes back at its own scale.

    It draws from torch's generator as a dropout layer does, so `manual_seed`, `fork_rng` and `checkpoint` repeat
    its fades and noise. With a `seed` it has a sequence of its own, whose fades over OFDM are the link's for
    that seed. With `waveform="none"` it is y = hx + n, which for one antenna is wholly in torch.

    With several antennas, `num_streams` symbols share each channel use. Under `num_streams="auto"` they do so only
    as far as they must to fit `max_channel_uses`, and as `Sounding.num_streams` allows.

    >>> channel = Channel(channel="awgn", snr_db=10, seed=1)
    >>> symbols = torch.full((4, 5000), 3 + 4j)
    >>> received, snr = channel(symbols)
    >>> round(float((received - symbols).abs().square().mean()) / 25, 2), round(float(snr.mean()))
    (0.1, 10)
    """

    def __init__(self, **fields: Any) -> None:
        super().__init__()
        if unknown := sorted(fields.keys() - FIELDS):
            raise InvalidInputError(
                f"Channel does not model {unknown[0]}; it takes {', '.join(sorted(FIELDS))}"
            )
        setup = resolve(fields | {"scheme": "bits"}, "payload")
        if setup.channel.medium == "bits":
            raise InvalidInputError(f"channel={setup.channel.channel} carries bits, which have no gradient")
        if setup.channel.channel == EXTERNAL:
            raise InvalidInputError(f"channel={EXTERNAL} runs outside this process, and has no gradient")
        if setup.link.multiplexes:  # analog symbols may get fewer streams than bits do
            setup = resolve(fields | {"scheme": "array"}, "array")
        self.spec, self.link = setup.channel, setup.link
        self.seed = None if fields.get("seed") is None else setup.seed
        plain = PlainStreamLink if setup.link.has_several_antennas else PlainLink
        self._link: Any = (plain if setup.link.is_plain else OfdmLink)(setup, self.seed)

    def sound(self, batch: int, snr_db: Levels = None) -> Sounding:
        """Draw and sound `batch` fades, for a codec that adapts to the reported SNR.

        `snr_db`, one for all or one for each, stands in for the channel's own.
        """
        return self._link.sound(batch, snr_db, snr_db.device if isinstance(snr_db, Tensor) else None)

    def forward(self, symbols: Tensor, sounding: Sounding | None = None) -> tuple[Tensor, Tensor]:
        """Equalised `symbols` [batch, ...], and the linear SNR of each, both in that shape.

        Complex values take one channel use each, and real ones go in pairs, as `scheme=jscc` sends them.
        They are unbiased, unless `equaliser` says otherwise.
        """
        if (
            not (symbols.is_complex() or symbols.is_floating_point())
            or symbols.ndim < 2
            or not symbols.numel()
        ):
            raise InvalidInputError(
                f"symbols must be complex or real [batch, ...], not {symbols.dtype} {list(symbols.shape)}"
            )
        sounding = sounding or self._link.sound(len(symbols), None, symbols.device)
        if not isinstance(sounding, self._link.Sounding):
            raise InvalidInputError("the sounding is of a Channel with another waveform or other antennas")
        if len(sounding.snr_db) != len(symbols):
            raise InvalidInputError(
                f"the sounding is for a batch of {len(sounding.snr_db)}, not {len(symbols)}"
            )
        rows = symbols.flatten(1)
        if symbols.is_complex():
            received, snr = self._link.send(rows.to(torch.complex64), sounding)
            return received.to(symbols.dtype).view(symbols.shape), snr.view(symbols.shape)
        count = rows.shape[1]
        pairs = pad(rows.float(), (0, count % 2)).unflatten(1, (-1, 2))
        received, snr = self._link.send(torch.complex(*pairs.unbind(2)), sounding)
        values = torch.view_as_real(received).flatten(1).to(torch.promote_types(rows.dtype, torch.float32))
        return values[:, :count].reshape(symbols.shape), snr.repeat_interleave(2, 1)[:, :count].reshape(
            symbols.shape
        )

"""`Channel`'s OFDM link.

What is done once a transmission is the emulator's and rx's own code, in numpy: drawing the fade, sounding it,
the CSI report, and estimating the channel. What is done to every symbol is torch, on the symbols' device.
torch.compile cannot follow that numpy, so it is told to leave the link alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from semlink.channel.emulator import Emulator
from semlink.channel.fading import KNOT_SAMPLES, Fade, noise_variance
from semlink.channel.impairment import BurstContext, Stage, impairments_of
from semlink.channel.keys import BurstKey
from semlink.core.arrays import Array, groups
from semlink.core.randomness import generator, named_purpose
from semlink.errors import InvalidInputError
from semlink.link.bursts import RxState
from semlink.link.csi.measurements import read_measurements, stacked
from semlink.link.csi.state import ChannelState
from semlink.link.framing.plan import depth_for
from semlink.link.ofdm import acquisition, modem
from semlink.link.ofdm.medium import OfdmMedium
from semlink.link.ofdm.streams import filters_for, precoders, stream_gains
from semlink.phy.batches import phasors
from semlink.phy.estimation import Estimate
from semlink.phy.paths import MAX_SNR
from semlink.session.messages import SoundingRequest
from semlink.session.route import LocalRoute
from semlink.session.setup import Setup
from semlink.torch import streams, waveform
from semlink.torch.draws import Draws
from semlink.torch.impairments import TWINS
from semlink.torch.sounding import Levels, Sounding, checked_snr_db, unit_scale

DATA_BURST = 1
"""The number that the link gives the burst after the sounding."""


@dataclass(frozen=True)
class OfdmSounding(Sounding):
    seed: int
    items: Sequence[int]
    """Each transmission's number, which with `seed` keys its random streams."""
    fades: list[Fade]
    noise: Array
    """The true variance of each one's noise."""
    states: list[ChannelState]
    measurements: Array | None
    """What rx kept of each sounding, if there was one to keep."""
    start: int
    """When the data begins, in samples since the sounding did."""

    def of(self, rows: list[int]) -> "OfdmSounding":
        lists: dict[str, Any] = {
            name: [getattr(self, name)[row] for row in rows] for name in ("items", "fades", "states")
        }
        measurements = None if self.measurements is None else self.measurements[rows]
        return replace(self, noise=self.noise[rows], measurements=measurements, **lists)


class OfdmLink:
    Sounding = OfdmSounding

    def __init__(self, setup: Setup, seed: int | None) -> None:
        self.spec, self.link = setup.channel, setup.link
        self._impairments = impairments_of(self.spec, self.link)
        self._medium = OfdmMedium(self.link.radio)
        self._fades, self._noises = Draws(seed), Draws(seed)

    @torch.compiler.disable
    def sound(self, batch: int, snr_db: Levels, device: torch.device | None) -> OfdmSounding:
        spec, link = self.spec, self.link
        levels = checked_snr_db(spec.snr_db if snr_db is None else snr_db, batch)
        seed, items = self._fades.draw(batch)
        emulator = Emulator(spec, link, seed)
        fades = [emulator.fade(item) for item in items]
        noise = np.array([noise_variance(level) * (spec.channel != "ideal") for level in levels], np.float32)
        if link.csi == "none":
            state, start = RxState([b""] * batch), 0
        else:
            state = self._measure(seed, items, levels)
            start = self._medium.sounding()[1].samples + round(
                spec.feedback_delay_ms * 1e-3 * spec.sample_rate_hz
            )
        states, measurements = self._medium.read_reports(state.reports), state.measurements
        drawn = {"seed": seed, "items": items, "fades": fades, "noise": noise, "start": start}
        return OfdmSounding.of_states(states, link, device, states=states, measurements=measurements, **drawn)

    def _measure(self, seed: int, items: range, levels: list[float]) -> RxState:
        """What rx makes of each item's sounding, through the emulator."""
        reports, rows = dict[int, bytes](), dict[int, Array]()
        for level, positions in groups(levels).items():
            keys = [BurstKey(items[position]) for position in positions]
            request = SoundingRequest(
                self.spec.model_copy(update={"snr_db": level}), seed, keys, self.link.radio
            )
            state = LocalRoute().sound(request).rx_state
            reports.update(zip(positions, state.reports, strict=True))
            if state.measurements is not None:
                rows.update(zip(positions, state.measurements, strict=True))
        order = range(len(items))
        return RxState([reports[i] for i in order], stacked([rows[i] for i in order]) if rows else None)

    @torch.compiler.disable
    def send(self, symbols: Tensor, sounding: OfdmSounding) -> tuple[Tensor, Tensor]:
        """complex64 [batch, n] through the link."""
        scale = unit_scale(symbols)
        if not scale.isfinite().all():
            raise InvalidInputError("the symbols hold NaN or infinity; training may have diverged")
        with torch.autocast(symbols.device.type, enabled=False):
            send = self._send_streams if self.link.multiplexes else self._send
            equalised, snr = send(symbols / scale, sounding)
        return streams.equalised(equalised, snr, self.link) * scale, snr

    def _send(self, symbols: Tensor, sounding: OfdmSounding) -> tuple[Tensor, Tensor]:
        sent, places = self._modulate(symbols, sounding)
        body, estimate = self._acquire(self._propagate(sent, sounding), sounding)
        response = torch.as_tensor(estimate.response, dtype=body.dtype, device=body.device)
        equalised, gain = waveform.zero_force(body, response)
        disturbance = torch.as_tensor(
            modem.slot_disturbance(estimate, self.link), dtype=gain.dtype, device=body.device
        )
        snr = (gain / disturbance).clamp(max=MAX_SNR)
        return equalised.flatten(1).gather(1, places), snr.flatten(1).gather(1, places)

    def _send_streams(self, symbols: Tensor, sounding: OfdmSounding) -> tuple[Tensor, Tensor]:
        """Rows with as many streams have bursts of one length, and go together."""
        parts = list(groups(state.num_streams for state in sounding.states).values())
        results = zip(*(self._send_alike(symbols[rows], sounding.of(rows)) for rows in parts), strict=True)
        order = np.argsort(np.concatenate(parts)).tolist()
        equalised, snr = (torch.cat(values)[order] for values in results)
        return equalised, snr

    def _send_alike(self, symbols: Tensor, sounding: OfdmSounding) -> tuple[Tensor, Tensor]:
        link, device, states = self.link, symbols.device, sounding.states
        layouts = [streams.lay_out(symbols.shape[1], state, link) for state in states]
        plan, num_uses, _, boost = layouts[0]
        num_symbols = -(-num_uses // (len(link.ofdm.data) * plan.depth)) * plan.depth
        cells = np.arange(states[0].num_streams * num_symbols * link.ofdm.size).reshape(
            -1, num_symbols, link.ofdm.size
        )
        in_turn = (
            modem.data_slots(cells, state.subcarriers, plan.depth, link, False).T.ravel() for state in states
        )
        places = streams.as_tensor(
            [own[each.places] for own, each in zip(in_turn, layouts, strict=True)], device
        )
        layers = symbols.new_zeros(len(symbols), cells.size).scatter(1, places, symbols * boost**0.5)
        matrices = streams.as_tensor([precoders(state, link)[:, :, None] for state in states], device)
        data = pad(streams.mix(matrices, layers.view(-1, *cells.shape)), (0, 0, link.block_symbols, 0))
        known = torch.as_tensor(modem.known_grid(1, num_symbols, link), device=device)
        sent = waveform.to_samples(known + data, link.ofdm.prefix)
        body, estimate = self._acquire(self._propagate(sent, sounding), sounding)
        found = [
            filters_for(stream_gains(response, state, link), noise, state, plan, link)
            for response, noise, state in zip(
                estimate.response, modem.slot_disturbance(estimate, link), states, strict=True
            )
        ]
        filters, snr = (streams.as_tensor(list(values), device) for values in zip(*found, strict=True))
        snr = snr.repeat_interleave(num_symbols // snr.shape[2], 2).flatten(1).gather(1, places)
        return streams.mix(filters, body).flatten(1).gather(1, places) / boost**0.5, snr * boost

    def _modulate(self, symbols: Tensor, sounding: OfdmSounding) -> tuple[Tensor, Tensor]:
        """The samples [batch, tx, n], and each symbol's place in the flattened grid of data."""
        (batch, count), link, device = symbols.shape, self.link, symbols.device
        depth = depth_for(count, link)
        subcarriers = np.stack([state.subcarriers for state in sounding.states])
        slots = torch.arange(count, device=device)
        places = (
            slots % depth * link.ofdm.size + torch.as_tensor(subcarriers, device=device)[:, slots // depth]
        )
        grid = symbols.new_zeros(batch, depth * link.ofdm.size).scatter(1, places, symbols)
        data = waveform.to_samples(
            waveform.spread_data(grid.view(batch, depth, -1), link.num_tx), link.ofdm.prefix
        )
        known = modem.modulate(np.zeros((1, count), np.complex64), subcarriers[:1], depth, link)
        return torch.as_tensor(known, device=device) + pad(data, (known.shape[2] - data.shape[2], 0)), places

    def _propagate(self, samples: Tensor, sounding: OfdmSounding) -> Tensor:
        device = samples.device
        times = sounding.start + KNOT_SAMPLES * np.arange(samples.shape[2] // KNOT_SAMPLES + 2)
        taps = np.stack([fade.taps(times) for fade in sounding.fades])
        sent = self._through("transmitter", samples, sounding)
        faded = self._through(
            "antenna", waveform.convolve(sent, torch.as_tensor(taps, device=device)), sounding
        )
        noise = torch.randn(
            faded.shape, dtype=faded.dtype, device=device, generator=self._noises.generator(device)
        )
        deviation = torch.as_tensor(sounding.noise, device=device).sqrt()[:, None, None]
        return self._through("receiver", faded + noise * deviation, sounding)

    def _through(self, stage: Stage, samples: Tensor, sounding: OfdmSounding) -> Tensor:
        for impairment in self._impairments:
            if impairment.stage == stage:
                streams = (
                    generator(sounding.seed, named_purpose(impairment.name), i, DATA_BURST)
                    for i in sounding.items
                )
                contexts = [
                    BurstContext(self.link, self.spec.sample_rate_hz, sounding.start, rng) for rng in streams
                ]
                samples = TWINS[type(impairment)](samples, impairment, contexts)
        return samples

    def _acquire(self, samples: Tensor, sounding: OfdmSounding) -> tuple[Tensor, Estimate]:
        """The grid of data [batch, rx, symbols, subcarriers], and rx's estimate of its channel."""
        link, device = self.link, samples.device
        if link.csi == "perfect":
            estimate = self._truth(samples.shape[2] // link.block_samples, sounding)
        else:
            heard = None if sounding.measurements is None else read_measurements(sounding.measurements, link)
            acquired = acquisition.acquire(samples.numpy(force=True), link, heard, correct_sfo=False)
            turns = np.outer(acquired.cfo_spacings / link.ofdm.size, np.arange(samples.shape[2]))
            samples = samples * torch.as_tensor(phasors(-2 * np.pi * turns), device=device)[:, None]
            estimate = acquired.estimate
        return waveform.to_grid(samples, link.ofdm.size, link.ofdm.prefix)[
            :, :, link.block_symbols :
        ], estimate

    def _truth(self, blocks: int, sounding: OfdmSounding) -> Estimate:
        keys = [BurstKey(item, start=sounding.start) for item in sounding.items]
        responses = Emulator(self.spec, self.link, sounding.seed).response(keys, np.arange(1, blocks))
        noise = np.maximum(sounding.noise / self.link.num_tx, 1 / MAX_SNR)
        return Estimate(responses, noise[:, None, None])

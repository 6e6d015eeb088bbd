"""Scoring at tx, which alone holds the source. What was lost is scored too, as the worst plain guess."""

import math

import numpy as np

from semlink.arrays import Array, Bits, pack
from semlink.link.csi import comb
from semlink.link.sender import Ledger, Setup
from semlink.media import images
from semlink.media.source import Source
from semlink.metrics.quality import ms_ssim, psnr_db
from semlink.models.backbone import NUM_FEATURES
from semlink.phy.ofdm import NUM_SUBCARRIERS
from semlink.schemes.base import Outcome, Scheme
from semlink.wire.frames import BitString, Decoded, read_array
from semlink.wire.recordings import record
from semlink.wire.reply import Features, LinkReport, Payload, Picture, Prediction, Probe, Reply

GREY = 128


def score(
    reply_id: str, setup: Setup, scheme: Scheme, source: Source, outcome: Outcome, ledger: Ledger, brief: bool
) -> Reply:
    """With `brief`, the reply leaves out the PNG and the lists over features, which a sweep does not need."""
    link, decoded = setup.link, outcome.decoded
    idealisations = {"csi=perfect": link.csi == "perfect", "side_info=genie": link.side_info == "genie"}
    reply = Reply(
        id=reply_id,
        scheme=str(link.scheme),
        profile=str(link.profile),
        seed=setup.seed,
        idealised=[name for name, used in idealisations.items() if used],
        link=_link_report(outcome, ledger),
        cost=ledger.cost,
        probe=_probe(setup, ledger) if setup.probe else None,
        recordings=record(setup, ledger) if setup.record else None,
        timing_ms={},
    )
    if "prediction" in scheme.returns:
        task = scheme.task
        clean = source.remember(task.hash, lambda: task.classify(task.encode(source))[0].label)
        reply.prediction = _prediction(decoded, clean)
        reply.failed |= decoded.top is None
    if "features" in scheme.returns:
        reply.features = _features(scheme, source, outcome, brief)
    if "image" in scheme.returns:
        reply.image = _picture(source.pixels(scheme.picture_side(source)), decoded, setup.show_mask, brief)
        reply.failed |= decoded.pixels is None
    if source.payload is not None:
        reply.payload = _payload(source.payload, decoded)
        reply.failed |= not decoded.payload_ok
    return reply


def describe(reply_id: str, scheme: Scheme, decoded: Decoded) -> Reply:
    """The reply for a recording, whose source tx does not have: what arrived, with no scores."""
    reply = Reply(id=reply_id, scheme=str(scheme.link.scheme), profile=str(scheme.link.profile), seed=None)
    if "prediction" in scheme.returns:
        reply.prediction = _prediction(decoded, None)
        reply.failed |= decoded.top is None
    if "image" in scheme.returns and decoded.pixels is not None:
        pixels = _square_array(decoded.pixels, 3)
        side = len(pixels)
        reply.image = Picture(
            png_base64=images.to_png(pixels), width=side, height=side, psnr_db=None, ms_ssim=None
        )
    reply.failed |= "image" in scheme.returns and decoded.pixels is None
    if scheme.needs_payload or decoded.payload is not None:
        guess = decoded.payload or BitString(packed=b"", num_bits=0)
        content = guess.packed if decoded.payload_ok else None
        reply.payload = Payload(
            ok=decoded.payload_ok, num_bits=guess.num_bits, base64=content, bit_errors=None
        )
        reply.failed |= not decoded.payload_ok
    return reply


def _prediction(decoded: Decoded, clean_label: str | None) -> Prediction:
    best = decoded.top[0] if decoded.top else None
    return Prediction(
        label=best and best.label,
        probability=best and best.probability,
        top=decoded.top or [],
        clean_label=clean_label,
    )


def _square_array(blob: bytes, channels: int) -> Array:
    side = math.isqrt(len(blob) // channels)
    return read_array(blob, np.uint8, "rx's picture", side * side * channels).reshape(side, side, channels)


def _features(scheme: Scheme, source: Source, outcome: Outcome, brief: bool) -> Features:
    """Eq. 14, always with the knowledge base's weights, so that it compares across schemes and allocators."""
    error = scheme.task.encode(source)
    if outcome.decoded.features is not None:
        error = error - read_array(outcome.decoded.features, "<f4", "rx's features", NUM_FEATURES)
    return Features(
        distortion=float((scheme.task.importance() * error**2).sum()),
        importance=[] if brief or outcome.importance is None else outcome.importance.tolist(),
        allocation=None if brief or outcome.allocation is None else outcome.allocation.tolist(),
    )


def _picture(sent: Array, decoded: Decoded, show_mask: bool, brief: bool) -> Picture:
    arrived = decoded.pixels is not None and len(decoded.pixels) == sent.size
    pixels = _square_array(decoded.pixels or b"", 3) if arrived else np.full_like(sent, GREY)
    mask = None
    if show_mask and decoded.mask is not None:
        mask = np.kron(_square_array(decoded.mask, 1)[..., 0] == 0, np.full((16, 16), 255, np.uint8))
    return Picture(
        png_base64=None if brief else images.to_png(pixels),
        width=pixels.shape[1],
        height=pixels.shape[0],
        psnr_db=psnr_db(sent, pixels),
        ms_ssim=ms_ssim(sent, pixels),
        mask_png_base64=None if mask is None else images.to_png(mask),
    )


def _payload(sent: Bits, decoded: Decoded) -> Payload:
    """Bits of which rx has no guess count as half wrong."""
    guess = np.empty(0, np.uint8) if decoded.payload is None else decoded.payload.unpack()
    common = min(len(sent), len(guess))
    errors = int(np.count_nonzero(sent[:common] != guess[:common])) + (len(sent) - common + 1) // 2
    content = pack(guess) if decoded.payload_ok else None
    return Payload(ok=decoded.payload_ok, num_bits=len(sent), base64=content, bit_errors=errors)


def _link_report(outcome: Outcome, ledger: Ledger) -> LinkReport:
    errors = ledger.estimation_errors
    return LinkReport(
        modulation=outcome.modulation,
        code=outcome.code,
        estimated_snr_db=ledger.state.mean_snr_db,
        raw_ber=ledger.raw_errors / ledger.raw_bits if ledger.raw_bits else None,
        raw_bits=ledger.raw_bits,
        estimation_mse=sum(errors) / len(errors) if errors else None,
        retransmissions=ledger.retransmissions,
    )


def _probe(setup: Setup, ledger: Ledger) -> Probe | None:
    if ledger.first is None:
        return None
    sent, arrival = ledger.first

    def gain_db(response: bytes | None) -> list[float]:
        power = np.abs(read_array(response, "<c8", "a response").reshape(-1, NUM_SUBCARRIERS)) ** 2
        return np.round(10 * np.log10(power.sum(axis=0, dtype=float) + 1e-12), 2).tolist()

    first_slot = np.arange(len(ledger.state.subcarriers)) * sent.plan.depth
    slot = np.empty(NUM_SUBCARRIERS, int)
    slot[comb(setup.link.num_pilots).pilots] = -1
    slot[ledger.state.subcarriers] = np.where(first_slot < len(sent.symbols), first_slot, -2)
    points = np.frombuffer(arrival.constellation or b"", "<f4").reshape(-1, 2)[: len(sent.symbols)]
    return Probe(
        constellation=np.round(points.astype(float), 3).tolist(),
        gain_db=gain_db(arrival.response),
        estimated_gain_db=gain_db(arrival.estimate),
        slot=slot.tolist(),
    )

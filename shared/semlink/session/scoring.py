"""Scoring at tx, which alone holds the source. What was lost is scored too, as the worst plain guess."""

import numpy as np

from semlink.capture.recordings import record
from semlink.core.arrays import Array, Bits, pack
from semlink.core.blobs import BitString
from semlink.core.decoded import Decoded
from semlink.core.memo import Remembered
from semlink.core.reply import CaptureReport, LinkReport, Payload, Picture, Prediction, Reply
from semlink.errors import InvalidInputError, PluginError
from semlink.link.ledger import Ledger
from semlink.metrics.measuring import choose, instances, measure
from semlink.schemes.base.features import Shares
from semlink.session.delivered import Delivered
from semlink.session.ends import End
from semlink.session.probe import probe
from semlink.session.reply_parts import checked_parts
from semlink.session.sender import Sender
from semlink.sources.image import images
from semlink.sources.image.quality import ms_ssim, psnr_db
from semlink.sources.image.tasks import Task
from semlink.sources.source import Source


def score(
    sender: Sender, end: End, source: Source, delivered: Delivered, ledger: Ledger, brief: bool
) -> Reply:
    setup, link, decoded = sender.setup, end.link, delivered.decoded
    # A trial keeps no lists over features, and making them would slow it.
    notes = None if brief and isinstance(delivered.notes, Shares) else delivered.notes
    with end.running("reply_parts"):
        sent = end.scheme.reference(source) if "image" in end.returns else None
        parts = checked_parts(end.scheme.reply_parts(source, decoded, notes, delivered.context))
    if sent is not None and decoded.image is not None and decoded.image.shape != sent.shape:
        raise PluginError(
            f"{end.scheme.title()} returned a picture of {list(decoded.image.shape)} for one of {list(sent.shape)}"
        )
    reply = Reply(
        id=sender.frame_id,
        scheme=link.scheme,
        profile=link.profile,
        seed=setup.seed,
        idealised=end.idealisations,
        prediction=_prediction(decoded, _clean_label(source, end.task)) if end.task else None,
        image=None if sent is None else _picture(source, sent, decoded, brief),
        payload=None if source.payload is None else _payload(source.payload, decoded),
        link=_link_report(delivered, ledger),
        cost=ledger.cost_for(None if sent is None else sent.size),
        probe=probe(link, ledger) if setup.probe else None,
        recordings=record(link, setup.channel.sample_rate_hz, ledger) if setup.record else None,
        timing_ms={},
        **parts,
    )
    reply = _with_verdict(reply, end, decoded, delivered.reason)
    if not brief:  # a trial takes the metrics itself, once it has added the true class
        pictures = () if sent is None else (sent, _received(sent, decoded))
        reply.metrics = measure(instances(setup.metrics), reply, *pictures)
    return reply


def check_scorable(end: End, source: Source) -> None:
    """Refuse, as the source of a recording, what cannot have been sent over its link."""
    link, scheme = end.link, end.scheme
    if source.payload is not None and not scheme.takes_payload:
        raise InvalidInputError(f"the recording is of scheme={link.scheme}, which carries no payload")
    if source.image is not None and not scheme.needs_image:
        raise InvalidInputError(f"the recording is of scheme={link.scheme}, which takes no image")
    if source.image is not None and link.height:
        height, width = scheme.reference(source).shape[:2]
        if (height, width) != (link.height, link.width):
            raise InvalidInputError(
                f"the recording is of a {link.width}×{link.height} picture, and the image is {width}×{height}"
            )


def score_capture(reply_id: str, end: End, source: Source, decoded: Decoded, found: CaptureReport) -> Reply:
    """The reply for a capture: what arrived, scored against whichever parts of the source were given."""
    link = LinkReport(estimated_snr_db=found.snr_db, evm_db=found.evm_db)
    reply = Reply(
        id=reply_id, scheme=end.link.scheme, profile=end.link.profile, seed=None, link=link, capture=found
    )
    scored, pictures = set[str](), list[Array]()
    if end.task:
        reply.prediction = _prediction(decoded, _clean_label(source, end.task) if source.image else None)
        scored |= {"prediction"} if source.image else set()
    if source.image and "image" in end.returns:
        sent = end.scheme.reference(source)
        reply.image, pictures = _picture(source, sent, decoded, False), [sent, _received(sent, decoded)]
        scored.add("image")
    elif (pixels := decoded.image) is not None:
        height, width = pixels.shape[:2]
        png = images.to_png(pixels)
        reply.image = Picture(png_base64=png, width=width, height=height, psnr_db=None, ms_ssim=None)
    if source.payload is not None:
        reply.payload = _payload(source.payload, decoded)
        scored.add("payload")
    elif end.scheme.needs_payload or decoded.payload is not None:
        guess = decoded.payload or BitString(packed=b"", num_bits=0)
        content = guess.packed if decoded.payload_ok else None
        reply.payload = Payload(
            ok=decoded.payload_ok, num_bits=guess.num_bits, base64=content, bit_errors=None
        )
    reply = _with_verdict(reply, end, decoded, None)
    reply.metrics = measure(instances(choose("", scored)), reply, *pictures)
    return reply


def lost_parts(end: End, decoded: Decoded, has_payload: bool = False) -> list[str]:
    has_payload = has_payload or end.scheme.needs_payload or decoded.payload is not None
    parts = {
        "picture": "image" in end.returns and decoded.image is None,
        "class": end.task is not None and decoded.top is None,
        "payload": has_payload and not decoded.payload_ok,
    }
    return [name for name, missing in parts.items() if missing]


def _with_verdict(reply: Reply, end: End, decoded: Decoded, cause: str | None) -> Reply:
    """Set `failed` and its `reason`. tx's own `cause` goes before rx's."""
    if lost := lost_parts(end, decoded, reply.payload is not None):
        cause = cause or decoded.reason or "what arrived was damaged or incomplete"
        reply.failed = True
        *others, last = lost
        subject = f"the {', the '.join(others)} and the {last} were" if others else f"the {last} was"
        reply.reason = f"{subject} lost: {cause}"
    return reply


@Remembered
def _clean_label(source: Source, task: Task) -> str:
    return task.classify(task.encode(source))[0].label


def _prediction(decoded: Decoded, clean_label: str | None) -> Prediction:
    best = decoded.top[0] if decoded.top else None
    return Prediction(
        label=best and best.label,
        probability=best and best.probability,
        top=decoded.top or [],
        clean_label=clean_label,
    )


def _received(sent: Array, decoded: Decoded) -> Array:
    return np.full_like(sent, images.MID_GREY) if decoded.image is None else decoded.image


def _picture(source: Source, sent: Array, decoded: Decoded, brief: bool) -> Picture:
    pixels = _received(sent, decoded)
    mask = None if decoded.mask is None else np.uint8(255) * (decoded.mask == 0)
    picture = Picture(
        png_base64=None if brief else images.to_png(pixels),
        width=pixels.shape[1],
        height=pixels.shape[0],
        scaled_from=source.picture.info.get(images.SCALED_FROM),
        psnr_db=psnr_db(sent, pixels),
        ms_ssim=ms_ssim(sent, pixels),
        lost=decoded.image is None,
        mask_png_base64=None if mask is None else images.to_png(mask),
    )
    return picture.holding(pixels, sent) if brief else picture


def _payload(sent: Bits, decoded: Decoded) -> Payload:
    """Bits of which rx has no guess count as half wrong."""
    guess = np.empty(0, np.uint8) if decoded.payload is None else decoded.payload.unpack()
    common = min(len(sent), len(guess))
    errors = int(np.count_nonzero(sent[:common] != guess[:common])) + (len(sent) - common + 1) // 2
    content = pack(guess) if decoded.payload_ok else None
    return Payload(ok=decoded.payload_ok, num_bits=len(sent), base64=content, bit_errors=errors)


def _link_report(delivered: Delivered, ledger: Ledger) -> LinkReport:
    errors = ledger.estimation_errors
    return LinkReport(
        modulation=delivered.modulation,
        code=delivered.code,
        estimated_snr_db=ledger.state.mean_snr_db,
        raw_ber=ledger.raw_errors / ledger.raw_bits if ledger.raw_bits else None,
        raw_bits=ledger.raw_bits,
        estimation_mse=sum(errors) / len(errors) if errors else None,
        papr_db=ledger.meter.papr_db,
        evm_db=ledger.meter.evm_db,
        retransmissions=ledger.retransmissions,
    )

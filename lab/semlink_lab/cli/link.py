"""`semlink send`, `receive` and `demo`."""

import itertools
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semlink.core.reply import Reply
from semlink.errors import InvalidInputError, SemlinkError
from semlink.escapes import escape_controls, escape_lines
from semlink.sources.image import images
from semlink_lab.cli.fields import with_transmit_fields
from semlink_lab.stack import Stack, free_ports

if TYPE_CHECKING:
    from semlink.client import Client


def _png_only(path: Path | None) -> Path | None:
    if path and path.suffix.lower() != ".png":
        raise typer.BadParameter("the picture is saved as a PNG, so its name must end in .png")
    return path


Url = Annotated[str | None, typer.Option(help="tx's address.", show_default="SEMLINK_URL, or port 8000 here")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole reply.")]
SavePicture = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Save the received picture as a PNG.", callback=_png_only),
]
SavePayload = Annotated[Path | None, typer.Option(help="Save the received payload, if it is ok.")]
MAX_SHOWN_BYTES = 200
WHOLE_PICTURES: dict[str, tuple[str, dict[str, Any]]] = {
    "separate-jpeg": ("as a JPEG", {"scheme": "separate", "codec": "jpeg"}),
    "picture": ("by semlink's best scheme", {"scheme": "picture"}),
    "picture-no-csi": ("with no CSI", {"scheme": "picture", "csi": "none", "assumed_snr_db": 10}),
}
"""The demo's last transmissions, by the name of their file."""


def _client(url: str | None) -> "Client":
    from semlink.client import Client

    return Client(url)


def summarise(reply: Reply) -> str:
    lines = {
        "scheme": f"{reply.scheme} ({reply.profile})"
        + (f", seed {reply.seed}" if reply.seed is not None else "")
    }
    if prediction := reply.prediction:
        lines["class"] = f"{prediction.label} ({prediction.probability:.1%})" if prediction.label else "lost"
        lines["class"] += f"; with no channel, {prediction.clean_label}" if prediction.clean_label else ""
    if image := reply.image:
        lines["picture"] = f"{image.width}×{image.height}" + (
            f", PSNR {image.psnr_db:.1f} dB" if image.psnr_db else ""
        )
    if payload := reply.payload:
        lines["payload"] = f"{payload.num_bits:,} bits, {'ok' if payload.ok else 'failed'}"
        if payload.base64 and len(payload.base64) <= MAX_SHOWN_BYTES and payload.num_bits % 8 == 0:
            lines["payload"] += f": {payload.base64.decode(errors='backslashreplace')!r}"
        if reply.capture and "ber" in reply.metrics:
            lines["errors"] = f"{payload.bit_errors:,} bits, BER {reply.metrics['ber']:.2g}"
    if (found := reply.capture) and found.start_sample is not None:
        lines["found"] = (
            f"at sample {found.start_sample:,}, SNR {found.snr_db:.1f} dB, EVM {found.evm_db:.1f} dB"
        )
        lines["offsets"] = f"frequency {found.cfo_hz:,.0f} Hz, clock {found.clock_offset_ppm:.1f} ppm"
        lines["offsets"] += ", I and Q swapped" if found.iq_swapped else ""
    if (carrier := reply.carrier) and carrier.padded_to:
        lines["padded"] = (
            f"the picture holds {carrier.capacity_bits:,} bits, so the mask was padded to "
            f"{carrier.padded_to[0]}×{carrier.padded_to[1]} with empty patches"
        )
    if cost := reply.cost:
        link = reply.link
        parts = [link.modulation or "analog", link.code and f"code {link.code}"]
        parts += [] if link.raw_ber is None else [f"raw BER {link.raw_ber:.2g}"]
        if cost.channel_uses:
            lines["link"] = ", ".join(filter(None, parts))
        lines["cost"] = (
            f"{cost.source_bits:,} source and {cost.side_bits:,} side bits, "
            f"in {cost.channel_uses:,} channel uses and {cost.pilot_uses:,} pilot uses"
        )
    if reply.idealised:
        lines["idealised"] = ", ".join(reply.idealised)
    if reply.failed:
        lines["failed"] = str(reply.reason)
    return "\n".join(f"{name:<10}{escape_controls(text)}" for name, text in lines.items())


def _save(path: Path | None, content: bytes | None, what: str) -> None:
    """Fails where there is nothing to save, so that a script never takes an older file for the result."""
    if path is not None:
        if not content:
            raise SemlinkError(f"no {what} arrived, so {path} was not written")
        path.write_bytes(content)


def _show(reply: Reply, as_json: bool, output: Path | None, save_payload: Path | None) -> None:
    print(escape_lines(reply.model_dump_json(indent=1)) if as_json else summarise(reply))
    _save(output, reply.image.png_base64 if reply.image else None, "picture")
    _save(save_payload, reply.payload.base64 if reply.payload else None, "sound payload")


def _spare(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    for sent, saved in itertools.product(filter(None, inputs), filter(None, outputs)):
        if saved.exists() and saved.samefile(sent):
            raise InvalidInputError(f"the result would overwrite {sent}; save it under another name")


@with_transmit_fields
def send(
    image: Annotated[Path | None, typer.Argument(help="A picture.")] = None,
    payload: Annotated[Path | None, typer.Option(help="A file to send as the payload.")] = None,
    text: Annotated[str | None, typer.Option(help="Text to send as the payload.")] = None,
    bits: Annotated[str | None, typer.Option(help="A string of 0 and 1 to send as the payload.")] = None,
    record: Annotated[
        Path | None, typer.Option(help="Save the waveforms as RECORD-sent and RECORD-received.")
    ] = None,
    output: SavePicture = None,
    save_payload: SavePayload = None,
    url: Url = None,
    as_json: AsJson = False,
    **fields: Any,
) -> None:
    """Send a picture, a payload or both through a running stack."""
    from semlink.capture.recordings import save

    _spare([image, payload], [output, save_payload])
    if record:
        record.parent.mkdir(parents=True, exist_ok=True)
    with _client(url) as client:
        content = payload.read_bytes() if payload else None
        reply = client.transmit(
            image, payload=content, text=text, bits=bits, record=record and True, **fields
        )
    if reply.recordings:
        save(reply.recordings.sent, Path(f"{record}-sent"))
        save(reply.recordings.received, Path(f"{record}-received"))
    _show(reply, as_json, output, save_payload)


def receive(
    recording: Annotated[
        Path, typer.Argument(help="A SigMF recording or archive, a WAV file, or raw samples.")
    ],
    image: Annotated[
        Path | None, typer.Option(help="The picture that was sent, to score the result.")
    ] = None,
    payload: Annotated[Path | None, typer.Option(help="The file that was sent.")] = None,
    text: Annotated[str | None, typer.Option(help="The text that was sent.")] = None,
    bits: Annotated[str | None, typer.Option(help="The bits that were sent.")] = None,
    sent: Annotated[
        Path | None,
        typer.Option(help="The sent recording, if the capture has a radio's own metadata or none."),
    ] = None,
    sample_rate_hz: Annotated[
        float | None, typer.Option(help="The capture's, if its metadata does not say.")
    ] = None,
    offset_hz: Annotated[
        float | None, typer.Option(help="How far above the capture's centre frequency the transmission lies.")
    ] = None,
    output: SavePicture = None,
    save_payload: SavePayload = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Find and decode a recorded transmission in a capture, through a running stack."""
    _spare([recording if recording.exists() else None, image, payload], [output, save_payload])
    content = payload.read_bytes() if payload else None
    fields: dict[str, Any] = {"sample_rate_hz": sample_rate_hz, "offset_hz": offset_hz}
    with _client(url) as client:
        reply = client.receive(recording, image, payload=content, text=text, bits=bits, sent=sent, **fields)
    _show(reply, as_json, output, save_payload)


def demo(
    url: Annotated[str | None, typer.Option(help="Use this running stack, and start none.")] = None,
    output: SavePicture = None,
    folder: Annotated[
        Path | None, typer.Option(help="Save every received picture here.", file_okay=False)
    ] = None,
) -> None:
    """Start the three services, and send a photo of a cat by both papers' schemes, and whole."""
    from skimage.data import chelsea

    photo = images.to_png(chelsea())
    with ExitStack() as resources:
        if url is None:
            print(
                "Starting tx, the channel and rx. The first start compiles for a minute or two.", flush=True
            )
            state = resources.enter_context(tempfile.TemporaryDirectory())
            settings = {"SEMLINK_LOG_LEVEL": "warning", "SEMLINK_STATE_DIR": state}
            url = resources.enter_context(Stack(free_ports(), settings=settings)).url
        client = resources.enter_context(_client(url))
        for profile in ("paper", "tuned"):
            reply = client.transmit(photo, profile=profile, snr_db=5, seed=1)
            print(f"\nThe cat's features, over SUI-5 at 5 dB:\n{summarise(reply)}")
        for profile in ("paper", "tuned"):
            reply = client.transmit(photo, text="meet at noon", profile=profile, snr_db=20, seed=1)
            print(f"\nThe cat, with text in its mask, over SUI-5 at 20 dB:\n{summarise(reply)}")
            _keep(folder, f"carrier-{profile}", reply)
        _save(output, reply.image.png_base64 if reply.image else None, "picture")
        for name, (how, fields) in WHOLE_PICTURES.items():
            reply = client.transmit(photo, bandwidth_ratio="1/24", snr_db=5, seed=1, **fields)
            print(
                f"\nThe whole cat {how}, at a bandwidth ratio of 1/24 over SUI-5 at 5 dB:\n{summarise(reply)}"
            )
            _keep(folder, name, reply)


def _keep(folder: Path | None, name: str, reply: Reply) -> None:
    if folder and reply.image and reply.image.png_base64:
        folder.mkdir(parents=True, exist_ok=True)
        (path := folder / f"{name}.png").write_bytes(reply.image.png_base64)
        print(escape_controls(f"saved     {path}"))

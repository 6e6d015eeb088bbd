"""`semlink send`, `receive` and `demo`."""

import itertools
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semlink.core.reply import Reply, ReplyPart
from semlink.core.summary import as_text, lines_of
from semlink.errors import InvalidInputError, SemlinkError, listed
from semlink.escapes import escape_controls, escape_lines
from semlink.sources.image import images
from semlink.sources.inputs import input_kinds, ranked
from semlink.sources.kind import SourceKind
from semlink_lab.cli.fields import with_inputs, with_transmit_fields
from semlink_lab.stack import Stack, free_ports

if TYPE_CHECKING:
    from semlink.client import Client


Url = Annotated[str | None, typer.Option(help="tx's address.", show_default="SEMLINK_URL, or port 8000 here")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole reply.")]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Save what arrived: a picture as .png, an array as .npy."),
]
SavePayload = Annotated[Path | None, typer.Option(help="Save the received payload, if it is ok.")]
WHOLE_PICTURES: dict[str, tuple[str, dict[str, Any]]] = {
    "separate-jpeg": ("as a JPEG", {"scheme": "separate", "codec": "jpeg"}),
    "picture": ("by semlink's best scheme", {"scheme": "picture"}),
    "picture-no-csi": ("with no CSI", {"scheme": "picture", "csi": "none", "assumed_snr_db": 10}),
}
"""The demo's last transmissions, by the name of their file."""


def _client(url: str | None) -> "Client":
    from semlink.client import Client

    return Client(url)


def _parts(reply: Reply) -> list[tuple[type[SourceKind], ReplyPart]]:
    return [
        (kind, part) for kind in ranked() if isinstance(part := getattr(reply, kind.name, None), ReplyPart)
    ]


def summarise(reply: Reply) -> str:
    lines = lines_of(reply, {kind.noun: part for kind, part in _parts(reply)})
    if reply.session:
        lines["session"] += f"; go on with --session {reply.session.token}"
    return as_text(lines)


def _save(path: Path | None, content: bytes | None, what: str) -> None:
    """Fails where there is nothing to save, so that a script never takes an older file for the result."""
    if path is not None:
        if not content:
            raise SemlinkError(f"no {what} arrived, so {path} was not written")
        path.write_bytes(content)


def _show(reply: Reply, as_json: bool, output: Path | None, save_payload: Path | None) -> None:
    print(escape_lines(reply.model_dump_json(indent=1)) if as_json else summarise(reply))
    if output:
        wanted = _kind_saved_as(output, ranked())
        _save(
            output,
            next((part.file() for kind, part in _parts(reply) if kind in wanted), None),
            wanted[0].noun,
        )
    _save(save_payload, reply.payload.base64 if reply.payload else None, "sound payload")


def _kind_saved_as(output: Path, kinds: list[type[SourceKind]]) -> list[type[SourceKind]]:
    """Those of the kinds whose result is a file of this suffix."""
    if not (fitting := [kind for kind in kinds if kind.Part.suffix == (output.suffix.lower() or None)]):
        formats = listed(
            (f"{kind.Part.suffix} for the {kind.noun}" for kind in kinds if kind.Part.suffix), "or"
        )
        raise typer.BadParameter(f"its name must end in {formats}", param_hint="--output")
    return fitting


def _check_outputs(given: dict[str, Any], output: Path | None, save_payload: Path | None) -> None:
    """Before anything is sent."""
    if output:
        sent = [kind for name, kind in input_kinds().items() if given.get(name) and kind.Part.suffix]
        _kind_saved_as(output, sent or ranked())
    inputs = [value for value in given.values() if isinstance(value, Path) and value.exists()]
    for source, saved in itertools.product(inputs, filter(None, (output, save_payload))):
        if saved.exists() and saved.samefile(source):
            raise InvalidInputError(f"the result would overwrite {source}; save it under another name")


@with_transmit_fields
@with_inputs
def send(
    file: Annotated[Path | None, typer.Argument(help="A picture, or another source by its suffix.")] = None,
    record: Annotated[
        Path | None, typer.Option(help="Save the waveforms as RECORD-sent and RECORD-received.")
    ] = None,
    session: Annotated[str | None, typer.Option(help="new, or the last reply's token.")] = None,
    wait_ms: Annotated[float | None, typer.Option(help="In a session: the silence before this.")] = None,
    output: Output = None,
    save_payload: SavePayload = None,
    url: Url = None,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Send a source, a payload or both through a running stack."""
    from semlink.capture.recordings import save

    if file:
        kinds = [kind for kind in ranked() if not kind.inputs[kind.name].is_text]
        name = next((kind for kind in kinds if file.suffix.lower() in kind.suffixes), kinds[0]).name
        if given[name]:
            raise InvalidInputError(f"give the {name} as an argument or as --{name}, not both")
        given[name] = file
    _check_outputs(given, output, save_payload)
    if record:
        record.parent.mkdir(parents=True, exist_ok=True)
    with _client(url) as client:
        reply = client.transmit(record=record and True, session=session, wait_ms=wait_ms, **given)
    if reply.recordings:
        save(reply.recordings.sent, Path(f"{record}-sent"))
        save(reply.recordings.received, Path(f"{record}-received"))
    _show(reply, as_json, output, save_payload)


@with_inputs
def receive(
    recording: Annotated[
        Path, typer.Argument(help="A SigMF recording or archive, a WAV file, or raw samples.")
    ],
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
    output: Output = None,
    save_payload: SavePayload = None,
    url: Url = None,
    as_json: AsJson = False,
    **inputs: Any,
) -> None:
    """Find and decode a recorded transmission in a capture, through a running stack. Its source scores the result."""
    _check_outputs(inputs | {"recording": recording}, output, save_payload)
    with _client(url) as client:
        reply = client.receive(
            recording, sent=sent, sample_rate_hz=sample_rate_hz, offset_hz=offset_hz, **inputs
        )
    _show(reply, as_json, output, save_payload)


def demo(
    url: Annotated[str | None, typer.Option(help="Use this running stack, and start none.")] = None,
    output: Output = None,
    folder: Annotated[
        Path | None, typer.Option(help="Save every received picture here.", file_okay=False)
    ] = None,
) -> None:
    """Start the three services, and send a photo of a cat by both papers' schemes, and whole."""
    from skimage.data import chelsea

    photo = images.to_png(chelsea())
    _check_outputs({"image": photo}, output, None)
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

"""`semlink send` and `receive`."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semlink.core.reply import Reply, ReplyPart
from semlink.core.summary import as_text, lines_of
from semlink.errors import InvalidInputError, SemlinkError, TooLargeError, listed
from semlink.escapes import escape_lines
from semlink.metrics.base import Metric
from semlink.sources.audio.kind import ReceivedAudio
from semlink.sources.inputs import input_kinds, ranked
from semlink.sources.kind import SourceKind, read_start
from semlink.sources.text.part import ReceivedText
from semlink_lab.cli.fields import with_inputs, with_transmit_fields

if TYPE_CHECKING:
    from semlink.client import Client


Url = Annotated[str | None, typer.Option(help="tx's address.", show_default="SEMLINK_URL, or port 8000 here")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole reply.")]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        help="Save what arrived: a picture as .png, an array as .npy, a text as .txt, a clip as .wav.",
    ),
]
SavePayload = Annotated[Path | None, typer.Option(help="Save the received payload, if it is ok.")]


def connect(url: str | None) -> "Client":
    from semlink.client import Client

    return Client(url)


def _parts(reply: Reply) -> list[tuple[type[SourceKind], ReplyPart]]:
    return [
        (kind, part) for kind in ranked() if isinstance(part := getattr(reply, kind.name, None), ReplyPart)
    ]


def _remarks(reply: Reply, kind: type[SourceKind], part: ReplyPart) -> dict[str, str]:
    """The lines below a part's own: its marks, what was concealed, and the metrics that it does not hold itself."""
    metrics = Metric.registry.all()
    scores = [
        f"{name} {value:.3g}"
        for name, value in reply.metrics.items()
        if name in metrics and metrics[name].needs == kind.name and not hasattr(part, name)
    ]
    lines = {}
    if isinstance(part, ReceivedText) and part.marked != part.received:
        lines["marks"] = "[word] is rx's guess, and […] is a gap"
    if isinstance(part, ReceivedAudio) and not part.lost and (share := _concealed_share(reply)):
        lines["concealed"] = f"{share:.1%} of the codec's frames"
    if scores:
        lines["scores"] = ", ".join(scores)
    return lines


def _concealed_share(reply: Reply) -> float | None:
    """Only scheme=speech reports it."""
    speech = getattr(reply, "speech", None)
    return speech.get("concealed") if isinstance(speech, dict) else None


def summarise(reply: Reply) -> str:
    parts = _parts(reply)
    lines = {}
    for title, line in lines_of(reply, {kind.noun: part for kind, part in parts}).items():
        lines[title] = line
        for kind, part in parts:
            lines |= _remarks(reply, kind, part) if kind.noun == title else {}
    if reply.session:
        lines["session"] += f"; go on with --session {reply.session.token}"
    return as_text(lines)


def save_file(path: Path | None, content: bytes | None, what: str) -> None:
    """Fails where there is nothing to save, so that a script never takes an older file for the result."""
    if path is not None:
        if not content:
            raise SemlinkError(f"no {what} arrived, so {path} was not written")
        path.write_bytes(content)


def _show(reply: Reply, as_json: bool, output: Path | None, save_payload: Path | None) -> None:
    print(escape_lines(reply.model_dump_json(indent=1)) if as_json else summarise(reply))
    if output:
        wanted = _kind_saved_as(output, ranked())
        if reply.payload and not _parts(reply):
            raise SemlinkError(
                f"scheme={reply.scheme} sent only a payload, so {output} was not written; "
                "give --save-payload, or for a text --scheme text"
            )
        save_file(
            output,
            next((part.file() for kind, part in _parts(reply) if kind in wanted), None),
            wanted[0].noun,
        )
    save_file(save_payload, reply.payload.base64 if reply.payload else None, "sound payload")


def _kind_saved_as(output: Path, kinds: list[type[SourceKind]]) -> list[type[SourceKind]]:
    """Those of the kinds whose result is a file of this suffix."""
    if not (fitting := [kind for kind in kinds if kind.Part.suffix == (output.suffix.lower() or None)]):
        formats = listed(
            (f"{kind.Part.suffix} for the {kind.noun}" for kind in kinds if kind.Part.suffix), "or"
        )
        raise typer.BadParameter(f"its name must end in {formats}", param_hint="--output")
    return fitting


def check_outputs(given: dict[str, Any], output: Path | None, save_payload: Path | None) -> None:
    """Before anything is sent."""
    if output:
        sent = [kind for name, kind in input_kinds().items() if given.get(name) and kind.Part.suffix]
        _kind_saved_as(output, sent or ranked())
    inputs = [value for value in given.values() if isinstance(value, Path) and value.exists()]
    for source, saved in itertools.product(inputs, filter(None, (output, save_payload))):
        if saved.exists() and saved.samefile(source):
            raise InvalidInputError(f"the result would overwrite {source}; save it under another name")


def _kind_of(file: Path) -> type[SourceKind]:
    """By its suffix, or else by its first bytes. A pipe cannot be read twice, and is taken for a picture."""
    kinds = ranked()
    if kind := next((kind for kind in kinds if file.suffix.lower() in kind.suffixes), None):
        return kind
    if not file.is_file():
        return kinds[0]
    if kind := next((kind for kind in kinds if kind.is_item(file.name, file)), None):
        return kind
    options = listed(
        (f"--{name}" for name, kind in input_kinds().items() if not kind.inputs[name].is_text), "or"
    )
    raise InvalidInputError(f"the kind of source in {file} is not known; give the file as {options}")


def _add_source(given: dict[str, Any], file: Path) -> None:
    kind = _kind_of(file)
    if given[name := kind.name]:
        raise InvalidInputError(f"give the {name} as an argument or as --{name}, not both")
    if not kind.inputs[name].is_text:
        given[name] = file
        return
    if not (given["scheme"] or any(given[other] for other in input_kinds())):
        given["scheme"] = kind.baseline  # with no scheme, tx would send it as a payload
    given[name] = _text_of(file, name)


def _text_of(file: Path, name: str) -> str:
    limit = input_kinds()[name].max_bytes
    if len(data := read_start(file, name, limit + 1)) > limit:
        raise TooLargeError(f"{file} is larger than {limit >> 20} MB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"{file} is not UTF-8; save it so, or send it as --payload") from error
    if not text:
        raise InvalidInputError(f"{file} is empty")
    return text


@with_transmit_fields
@with_inputs
def send(
    file: Annotated[
        Path | None, typer.Argument(help="A picture, a clip, a .txt file or a .npy array.")
    ] = None,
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
        _add_source(given, file)
    check_outputs(given | {"file": file}, output, save_payload)
    if record:
        record.parent.mkdir(parents=True, exist_ok=True)
    with connect(url) as client:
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
    check_outputs(inputs | {"recording": recording}, output, save_payload)
    with connect(url) as client:
        reply = client.receive(
            recording, sent=sent, sample_rate_hz=sample_rate_hz, offset_hz=offset_hz, **inputs
        )
    _show(reply, as_json, output, save_payload)

"""`semlink demo`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semlink.core.reply import ReplyPart
from semlink.escapes import escape_controls
from semlink.models import checkpoints
from semlink.sources.audio import files as audio_files
from semlink.sources.audio.kind import DEFAULT_RATE_HZ, AudioKind
from semlink.sources.image import images
from semlink_lab.cli.link import Output, check_outputs, connect, save_file, summarise
from semlink_lab.stack import Stack, free_ports

if TYPE_CHECKING:
    from semlink.client import Client

WHOLE_PICTURES: dict[str, tuple[str, dict[str, Any]]] = {
    "separate-jpeg": ("as a JPEG", {"scheme": "separate", "codec": "jpeg"}),
    "picture": ("by semlink's best scheme", {"scheme": "picture"}),
    "picture-no-csi": ("with no CSI", {"scheme": "picture", "csi": "none", "assumed_snr_db": 10}),
}
"""By the name of their file."""
SENTENCE = "As you may have heard, the committee will not be able to vote on the new budget before 14 March."


def demo(
    url: Annotated[str | None, typer.Option(help="Use this running stack, and start none.")] = None,
    output: Output = None,
    folder: Annotated[
        Path | None, typer.Option(help="Save every received picture and clip here.", file_okay=False)
    ] = None,
    models: Annotated[
        bool | None,
        typer.Option(
            help="Also send text and speech by their models, which are a download of 660 MB.",
            show_default="if this machine has them",
        ),
    ] = None,
) -> None:
    """Start the three services, and send a photo of a cat, a sentence and a synthetic voice by several schemes."""
    from skimage.data import chelsea

    photo = images.to_png(chelsea())
    check_outputs({"image": photo}, output, None)

    def wanted(model: checkpoints.Checkpoint) -> bool:
        return url is None and checkpoints.find(model) is not None if models is None else models

    with ExitStack() as resources:
        client = resources.enter_context(connect(url or _start_stack(resources)))
        _send_pictures(client, photo, output, folder)
        _send_sentence(client, with_text := wanted(checkpoints.SMOLLM))
        _send_voice(client, with_speech := wanted(checkpoints.MIMI), folder)
    if not (with_text and with_speech):
        print(
            "\n`semlink demo --models` adds semlink's own codecs for text and speech, and downloads their models."
        )


def _start_stack(resources: ExitStack) -> str:
    print("Starting tx, the channel and rx. The first start compiles for a minute or two.", flush=True)
    state = resources.enter_context(tempfile.TemporaryDirectory())
    settings = {"SEMLINK_LOG_LEVEL": "warning", "SEMLINK_STATE_DIR": state}
    return resources.enter_context(Stack(free_ports(), settings=settings)).url


def _send_pictures(client: "Client", photo: bytes, output: Path | None, folder: Path | None) -> None:
    for profile in ("paper", "tuned"):
        reply = client.transmit(photo, profile=profile, snr_db=5, seed=1)
        print(f"\nThe cat's features, over SUI-5 at 5 dB:\n{summarise(reply)}")
    for profile in ("paper", "tuned"):
        reply = client.transmit(photo, text="meet at noon", profile=profile, snr_db=20, seed=1)
        print(f"\nThe cat, with text in its mask, over SUI-5 at 20 dB:\n{summarise(reply)}")
        _keep_part(folder, f"carrier-{profile}", reply.image)
    save_file(output, reply.image.png_base64 if reply.image else None, "picture")
    for name, (how, fields) in WHOLE_PICTURES.items():
        reply = client.transmit(photo, bandwidth_ratio="1/24", snr_db=5, seed=1, **fields)
        print(f"\nThe whole cat {how}, at a bandwidth ratio of 1/24 over SUI-5 at 5 dB:\n{summarise(reply)}")
        _keep_part(folder, name, reply.image)


def _send_sentence(client: "Client", with_model: bool) -> None:
    def send(how: str, **fields: Any) -> None:
        reply = client.transmit(text=SENTENCE, scheme="text", channel="awgn", snr_db=5, seed=1, **fields)
        print(f"\nA sentence {how}, over AWGN at 5 dB:\n{summarise(reply)}")

    send("in a Huffman code", codec="huffman")
    if with_model:
        send("under a language model")
        send("cut down to fit 4 channel uses a word", uses_per_word=4)


def _send_voice(client: "Client", with_model: bool, folder: Path | None) -> None:
    voice = audio_files.write(AudioKind.examples()[0], DEFAULT_RATE_HZ)
    budgets = {"opus": 4000} | ({"mimi": 1000} if with_model else {})
    for codec, uses in budgets.items():
        reply = client.transmit(audio=voice, codec=codec, uses_per_second=uses, snr_db=10, seed=1)
        how = f"by {codec.capitalize()}, in {uses:,} channel uses a second"
        print(f"\nA synthetic voice {how} over SUI-5 at 10 dB:\n{summarise(reply)}")
        _keep_part(folder, f"voice-{codec}", getattr(reply, AudioKind.name))
    _keep(folder, "voice-sent.wav", voice)


def _keep_part(folder: Path | None, stem: str, part: ReplyPart | None) -> None:
    if part:
        _keep(folder, f"{stem}{part.suffix}", part.file())


def _keep(folder: Path | None, name: str, content: bytes | None) -> None:
    if folder and content:
        folder.mkdir(parents=True, exist_ok=True)
        (path := folder / name).write_bytes(content)
        print(escape_controls(f"saved     {path}"))

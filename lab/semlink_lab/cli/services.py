"""`semlink up`, `serve` and `models pull`."""

import gc
import importlib
import signal
import sys
import time
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from semlink.core.settings import Settings, current_settings
from semlink.errors import InvalidInputError
from semlink.models.checkpoints import download, in_groups
from semlink.service.addresses import is_loopback
from semlink_lab.stack import Stack

models = typer.Typer(help="The pretrained and learned models.", no_args_is_help=True)
Host = Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")]


class Service(StrEnum):
    tx = "tx"
    channel = "channel"
    rx = "rx"


def _require_key(host: str, settings: Settings) -> None:
    if not is_loopback(host) and settings.api_key is None:
        raise InvalidInputError(f"other machines could reach {host}, so set SEMLINK_API_KEY first")


def up(
    port: Annotated[int, typer.Option(min=1, max=65533, help="tx's port.")] = 8000, host: Host = None
) -> None:
    """Start tx, and the channel and rx on the next two ports. A service that dies is started again."""
    settings = current_settings()
    _require_key(host := host or settings.host, settings)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Stack(port, host) as stack:
        print(
            f"semlink is ready: the console is at {stack.url}/ and the API docs at {stack.url}/docs",
            flush=True,
        )
        while True:
            time.sleep(1)
            for name in stack.stopped():
                print(f"semlink: {name} stopped; starting it again", file=sys.stderr)
                stack.start(name)


def serve(
    service: Service,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: Host = None,
    private_network: Annotated[
        bool,
        typer.Option("--private-network", help="Only trusted machines can reach the address: need no key."),
    ] = False,
    child: Annotated[bool, typer.Option(hidden=True)] = False,
    listener: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run one service. SEMLINK_CHANNEL_URL and SEMLINK_RX_URL name its peers."""
    from semlink.service.logs import configure_logging
    from semlink_lab.serving import Process

    settings = current_settings()
    host = host or settings.host
    if not private_network:
        _require_key(host, settings)
    process = Process(host, port, child, listener)
    configure_logging(service, settings.log_level)
    gc.disable()  # imports leave next to no garbage, and looking for it takes a fifth of their time
    module = importlib.import_module(f"semlink_{service}.app")
    gc.freeze()
    gc.enable()
    app = module.create_app(settings)
    gc.freeze()  # or each full collection would walk the compiler's and the models' objects
    process.serve(app, settings)


@models.command()
def pull(
    lpips: Annotated[
        bool, typer.Option("--lpips", "--dists", help="Also VGG-16 (550 MB), which both metrics use.")
    ] = False,
    text: Annotated[
        bool, typer.Option("--text", help="Also SmolLM2 and MiniLM (360 MB), for scheme=text and similarity.")
    ] = False,
    speech: Annotated[
        bool,
        typer.Option("--speech", help="Also Mimi and Whisper (540 MB), for scheme=speech and speech_wer."),
    ] = False,
    generative: Annotated[
        bool, typer.Option("--generative", help="Also the autoencoder of scheme=generative (335 MB).")
    ] = False,
    every: Annotated[bool, typer.Option("--all", help="All of these.")] = False,
) -> None:
    """Download the pretrained weights (about 500 MB) into SEMLINK_MODELS_DIR, or the hub's cache."""
    asked = {"lpips": lpips, "text": text, "speech": speech, "generative": generative, "all": every}
    for checkpoint in in_groups([name for name in asked if asked[name]]):
        print(f"{checkpoint.repo}: {download(checkpoint, current_settings().models_dir)}")

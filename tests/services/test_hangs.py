"""Plug-ins that hang at tx, the channel or rx: other schemes go on, /readyz says so, and the service recovers.

The tests run in order on one stack.
"""

import json
import re
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import httpx
import numpy as np
import pytest

from helpers import until
from semlink.api import remote
from semlink.client import Client
from semlink.sources.image.images import to_png
from semlink.trials.spec import TrialSpec

pytestmark = pytest.mark.slow

PICTURE = {"image": to_png(np.zeros((64, 64, 3), np.uint8))}
FIELDS = {"scheme": "stuck", "channel": "ideal"}
PLUG_INS = """
import ctypes, pathlib, threading, uuid, numpy as np, semlink

def hang_if(wanted, stage):
    if wanted == "gil":
        ctypes.PyDLL(None).sleep(9999)
    if wanted == stage:
        (pathlib.Path(__file__).parents[1] / "begun" / f"{stage}-{uuid.uuid4().hex}").touch()
        threading.Event().wait()

@semlink.register
class Stuck(semlink.ImageCodec):
    name = "stuck"
    class Config(semlink.Config):
        hang: str = ""
    def encode(self, image, context):
        hang_if(self.config.hang, "encode")
        return np.ones(4)
    def decode(self, symbols, snr, context):
        hang_if(self.config.hang, "decode")
        return np.zeros((context.height, context.width, 3), np.uint8)

@semlink.register
class Jam(semlink.Impairment):
    name = "jam"
    class Config(semlink.Config):
        jam: bool = False
    def apply(self, samples, context):
        hang_if("apply", "apply")
"""


@pytest.fixture(scope="module")
def served(new_stack, tmp_path_factory):
    """tx and the channel wait long for a silent peer. rx has no peer, so its timeout is only its watchdog's."""
    folder = tmp_path_factory.mktemp("hangs")
    for name in ("plugins", "begun"):
        (folder / name).mkdir()
    (folder / "plugins" / "stuck.py").write_text(PLUG_INS)
    stack = new_stack(plugins_dir=folder / "plugins", threads=1)
    start, stack.begun = stack.start, lambda stage: len(list((folder / "begun").glob(f"{stage}-*")))

    def start_with(name, **settings):
        settings = {"peer_timeout_s": 2 if name == "rx" else 600, "max_wait_s": "inf"} | settings
        stack.environment |= {f"SEMLINK_{key.upper()}": str(value) for key, value in settings.items()}
        start(name)

    stack.start = start_with
    with stack:
        yield stack


def send(stack, **fields):
    return httpx.post(f"{stack.url}/transmit", data=FIELDS | fields, files=PICTURE, timeout=600)


def readiness(stack):
    return httpx.get(f"{stack.url}/readyz", timeout=600).json()


def restarts(stack):
    lines = (json.loads(line) for line in (stack.folder / "log").read_text().splitlines() if line[:1] == "{")
    return [line["message"] for line in lines if "starting again" in line["message"]]


@contextmanager
def waiting_callers(stack, count, **fields):
    """They leave at the end of the block."""
    request = httpx.Request("POST", stack.url, data=FIELDS | fields, files=PICTURE)
    with ExitStack() as connections:
        for _ in range(count):
            connection = connections.enter_context(closing(HTTPConnection(*stack.addresses["tx"])))
            connection.request("POST", "/transmit", request.read(), dict(request.headers))
        yield


def others_work(stack):
    return all(send(stack, scheme=scheme).status_code == 200 for scheme in ("label", "separate"))


def test_rx_serves_other_schemes_while_it_hangs_and_while_it_starts_again(served):
    with waiting_callers(served, 8, hang="decode"):
        (stalled,) = until(lambda: readiness(served).get("stalled"))
        assert re.fullmatch(
            r"the scheme stuck has been in decode for \d+ s on all its 4 workers at rx", stalled
        )
        assert (readiness(served)["status"], served.begun("decode")) == ("degraded", 4)
        assert others_work(served) and not restarts(served)
    while not restarts(served) or readiness(served) != {"status": "ready"}:
        assert others_work(served)
    assert send(served).status_code == 200
    assert (len(restarts(served)), served.stopped()) == (1, [])


def test_an_impairment_that_hangs_leaves_its_scheme_working(served):
    with waiting_callers(served, 8, jam=True):
        until(lambda: served.begun("apply") == 6)
        assert send(served).status_code == 200 and others_work(served)


def test_tx_refuses_only_the_plug_in_whose_workers_all_hang(served):
    with waiting_callers(served, 6, hang="encode"):
        until(lambda: served.begun("encode") == 6)
        assert others_work(served)
    refused = send(served)
    assert refused.status_code == 503 and "on all its 6 workers at tx" in refused.json()["detail"]
    assert readiness(served)["status"] == "degraded" and others_work(served)


def test_a_trial_that_hangs_at_tx_fails_and_the_next_one_runs(served):
    def start(**fields):
        spec = {"dataset": dataset, "frames": 1, "fields": FIELDS | fields}
        return remote.start(client, TrialSpec(**spec))

    with served.processes["tx"] as tx:
        tx.terminate()
    served.start("tx", peer_timeout_s=5, max_wait_s=5)
    served.wait_ready()
    with Client(served.url) as client:
        files = {"files": ("black.png", PICTURE["image"])}
        dataset = client.request("POST", "/datasets", files=files).json()["name"]
        hung, sound = start(hang="encode"), start()
        assert remote.follow(client, sound).state == "done"
        hung = remote.follow(client, hung)
    assert hung.state == "failed" and hung.detail.startswith("the scheme stuck has been in encode for")
    assert not served.stopped()


def test_a_hang_that_holds_the_gil_ends_the_process_for_its_supervisor_to_start(served):
    with waiting_callers(served, 1, hang="gil"):
        assert served.processes["tx"].wait(600) == 1
    assert re.search(r'stuck\.py", line \d+ in hang_if', (served.folder / "log").read_text())

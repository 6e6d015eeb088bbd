"""The files in examples/, from outside the package: by the commands, and through three real services."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
import soundfile

from semlink import Client, InvalidInputError, SemlinkError

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
FAULTY = """
import numpy as np, semlink

@semlink.register
class Faulty(semlink.ImageCodec):
    name = "faulty"
    def encode(self, image, context):
        return np.ones(1)
    def decode(self, symbols, snr, context):
        raise SystemExit("enough")
"""
LEVEL = """
import numpy as np, semlink

@semlink.register
class Level(semlink.AudioCodec):
    name = "level"
    def encode(self, clip, context):
        return np.full(100, clip.mean())
    def decode(self, symbols, snr, context):
        return np.full(context.shape, symbols.real.mean())
"""


def command(*arguments, **variables):
    return subprocess.run(
        [sys.executable, "-m", "semlink_lab", *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    plugins = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("own") / "plugins")
    (plugins / "faulty.py").write_text(FAULTY)
    (plugins / "level.py").write_text(LEVEL)
    (plugins / "unfinished.py").write_text("import no_such_package")
    (plugins / "weights.bin").write_bytes(b"one")
    return plugins


@pytest.fixture(scope="module")
def served(new_stack, folder):
    with new_stack(plugins_dir=folder) as stack:
        yield stack


def test_check_passes_the_example():
    done = command("check", EXAMPLES / "thumbnail.py")
    assert done.returncode == 0 and done.stdout.count("holds") == 7, done.stdout + done.stderr


def test_the_services_give_what_one_process_gives(served, folder, cat_png, tmp_path):
    (tmp_path / "cat.png").write_bytes(cat_png)
    options = ["--scheme=thumbnail", "--gamma=0.8", "--impulse-rate=0.01", "--seed=1", "--json"]
    live = command(
        "send", tmp_path / "cat.png", *options, "--url", served.url, SEMLINK_PLUGINS_DIR=str(folder)
    )
    program = (
        "import semlink, sys; print(semlink.transmit(sys.argv[1], scheme='thumbnail', gamma=0.8, "
        "impulse_rate=0.01, seed=1).model_dump_json())"
    )
    environment = os.environ | {"SEMLINK_PLUGINS_DIR": str(folder)}
    local = subprocess.check_output([sys.executable, "-c", program, tmp_path / "cat.png"], env=environment)
    live, local = (json.loads(text) | {"id": "", "timing_ms": {}} for text in (live.stdout, local))
    assert live == local and live["image"]["width"] == 451


def test_ten_minutes_from_a_cd_go_to_tx_and_come_back_from_rx(served, tmp_path):
    soundfile.write(tmp_path / "cd.wav", np.full((600 * 44_100, 2), 8192, np.int16), 44_100)
    with Client(served.url) as client:
        reply = client.transmit(audio=tmp_path / "cd.wav", scheme="level", uses_per_second=1, channel="ideal")
    assert reply.audio.duration_s == 600 and reply.audio.samples[-1] == pytest.approx(0.25, abs=0.01)


def test_the_impairment_adds_the_noise_that_it_says(served):
    with Client(served.url) as client:
        reply = client.transmit(text="x", channel="ideal", impulse_rate=1, impulse_db=-12, seed=1)
    assert reply.link.estimated_snr_db == pytest.approx(12, abs=1.5)


def test_openapi_and_the_console_offer_their_fields(served):
    form = httpx.get(f"{served.url}/openapi.json").json()["paths"]["/transmit"]["post"]["requestBody"]
    fields = form["content"]["multipart/form-data"]["schema"]["properties"]
    assert {"gamma", "impulse_rate"} <= fields.keys() and "thumbnail" in fields["scheme"]["enum"]
    schemes = {one["scheme"]: one for one in httpx.get(f"{served.url}/console/catalogue").json()["schemes"]}
    assert "gamma" in schemes["thumbnail"]["fields"] and "gamma" not in schemes["label"]["fields"]


def test_a_faulty_plug_in_is_named_and_takes_no_service_down(served, cat_png):
    with Client(served.url) as client:
        with pytest.raises(
            InvalidInputError, match=r"the scheme faulty failed in decode \(faulty.py, line 10\)"
        ):
            client.transmit(cat_png, scheme="faulty")
        with pytest.raises(SemlinkError, match=r"unfinished.py .*no_such_package"):
            client.transmit(cat_png, scheme="unfinished")
        assert not client.transmit(cat_png, scheme="thumbnail", channel="awgn").failed


def test_tx_and_rx_refuse_to_differ_in_their_weights(served, folder, cat_png):
    (folder / "weights.bin").write_bytes(b"two")
    with served.processes["rx"] as rx:
        rx.terminate()
    served.start("rx")
    served.wait_ready()
    response = httpx.post(f"{served.url}/transmit", files={"image": cat_png}, data={"scheme": "thumbnail"})
    assert response.status_code == 409 and "scheme thumbnail" in response.json()["detail"]


def test_an_installed_package_registers_through_its_entry_point(tmp_path):
    shutil.copy(EXAMPLES / "thumbnail.py", tmp_path / "my_codec.py")
    (info := tmp_path / "my_codec-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-codec\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[semlink.schemes]\nmine = my_codec\n")
    assert "--gamma" in command("send", "--help", PYTHONPATH=str(tmp_path), COLUMNS="200").stdout

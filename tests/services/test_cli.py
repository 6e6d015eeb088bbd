import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
import scipy.io.wavfile
from PIL import ImageOps

from helpers import CAT, COFFEE, tapped
from radios import PAYLOAD, capture, noise, samples_of, sent_payload
from semlink.capture import recordings
from semlink.client import Client
from semlink.errors import ConflictError
from semlink.session import receiver
from semlink_lab.stack import free_ports, listen

SEMLINK = [sys.executable, "-m", "semlink_lab"]


def semlink(*arguments, **settings):
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    return subprocess.run(
        [*SEMLINK, *map(str, arguments)], env=environment, capture_output=True, text=True, check=False
    )


def test_send_record_and_receive(url, tmp_path):
    sent = semlink("send", "--text", "hello", "--snr-db", "20", "--record", tmp_path / "a", "--url", url)
    assert "'hello'" in sent.stdout
    semlink(
        "receive", tmp_path / "a-received.sigmf-data", "--save-payload", tmp_path / "out", SEMLINK_URL=url
    )
    assert (tmp_path / "out").read_text() == "hello"


@pytest.mark.slow
def test_send_goes_on_with_a_session(url):
    token = (
        semlink("send", "--text", "a", "--session", "new", "--url", url).stdout.split("--session ")[1].strip()
    )
    later = semlink("send", "--text", "b", "--session", token, "--wait-ms", 1000, "--url", url)
    assert "message 1 at 1,00" in later.stdout


@pytest.mark.slow
def test_receive_takes_a_wav_and_a_scan_of_five_frequencies_in_cf32(url, tmp_path):
    sent = sent_payload()
    recordings.save(sent, tmp_path / "burst-sent")
    parts = np.rint(4000 * samples_of(sent).view(float)).astype(np.int16)
    scipy.io.wavfile.write(tmp_path / "air.wav", 1_000_000, parts.reshape(-1, 2))
    segments = [{"sample_start": 1000 * n, "frequency": 900e6 + 5e6 * n} for n in range(5)]
    samples = np.append(noise(4000, -20), samples_of(sent))
    recordings.save(capture(sent, samples, segments, datatype="cf32"), tmp_path / "scan")
    for name in ("air.wav", "scan.sigmf-meta"):
        saved = tmp_path / f"{name}.payload"
        result = semlink("receive", tmp_path / name, "--save-payload", saved, "--url", url)
        assert result.returncode == 0 and saved.read_bytes() == PAYLOAD, result.stderr


def printed_in(encoding, *arguments):
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    return subprocess.check_output([*SEMLINK, *arguments], env=environment, encoding=encoding)


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["cp932", "ascii"])
def test_the_help_is_printed_in_a_narrow_encoding(encoding):
    assert "Measure curves" in printed_in(encoding, "sweep", "--help")


@pytest.mark.slow
def test_what_a_narrow_encoding_lacks_is_escaped_and_json_stays_valid(url):
    assert "'猫 caf\\u00e9'" in printed_in("cp932", "send", "--text=猫 café", "--channel=ideal", "--url", url)
    name, options = "猫 café 🐈", ["--payload-bits=8", "--channel=bsc", "--code=none", "--frames=2"]
    assert json.loads(printed_in("cp932", "sweep", *options, "--name", name, "--json"))["name"] == name


@pytest.mark.slow
def test_a_busy_port_gets_one_line():
    port = free_ports()
    with listen("127.0.0.1", port + 1):
        result = semlink("up", "--port", port)
    assert result.returncode == 1
    assert result.stderr == f"semlink: cannot listen on 127.0.0.1 port {port + 1}: Address already in use\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["up", "--host", "0.0.0.0"], {"SEMLINK_API_KEY": ""}, "SEMLINK_API_KEY"),
        (["up"], {"SEMLINK_THREADS": "many"}, "threads"),
        (
            ["up"],
            {"HF_HUB_OFFLINE": 1, "HF_HUB_CACHE": "{tmp}"},
            "timm/resnet18.a1_in1k cannot be downloaded",
        ),
        (["send", "{tmp}/missing.jpg"], {}, "missing.jpg"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, settings, cause):
    settings = {name: str(value).format(tmp=tmp_path) for name, value in settings.items()}
    result = semlink(*(argument.format(tmp=tmp_path) for argument in arguments), **settings)
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and cause in result.stderr


@pytest.mark.slow
def test_up_serves_and_stops_all_three_on_sigterm(tmp_path):
    port, environment = free_ports(), os.environ | {"SEMLINK_STATE_DIR": str(tmp_path)}
    with subprocess.Popen(
        [*SEMLINK, "up", "--port", str(port)], env=environment, stdout=subprocess.PIPE
    ) as up:
        try:
            assert b"ready" in up.stdout.readline()
            children = psutil.Process(up.pid).children()
            listening = {
                c.laddr for child in children for c in child.net_connections() if c.status == "LISTEN"
            }
            assert listening == {("127.0.0.1", port + offset) for offset in range(3)}
        finally:
            up.send_signal(signal.SIGTERM)
    assert up.returncode == 0 and not any(child.is_running() for child in children)


@pytest.mark.slow
def test_a_users_task_is_trained_and_offered_without_a_restart(stack, tmp_path, cat_png):
    for name, source in {"=tabby <b>": CAT, "Café": COFFEE}.items():
        (tmp_path / name).mkdir()
        for border in range(0, 60, 10):
            ImageOps.crop(source.image, border).save(tmp_path / name / f"{border}.JPG")
    (tmp_path / "Café" / "Thumbs.db").write_text("stray")
    tasks = stack.folder / "tasks"
    result = semlink("train", "task", "Pets", tmp_path, SEMLINK_TASKS_DIR=tasks)
    assert "validation accuracy 100.0%" in result.stdout and "Thumbs.db" in result.stderr
    with Client(stack.url) as client:
        assert "pets" in client.request("GET", "/tasks").json()
        for profile in ("tuned", "paper"):
            assert (
                client.transmit(cat_png, task="pets", profile=profile, seed=1).prediction.label
                == "=tabby <b>"
            )
    assert "--replace" in semlink("train", "task", "pets", tmp_path, SEMLINK_TASKS_DIR=tasks).stderr
    shutil.rmtree(tasks / "pets")


def test_rx_says_why_it_refuses_another_bundle():
    frame = tapped(CAT)[1].at_rx[0]
    link = frame.link.model_copy(update={"fingerprints": {"task:stl10": "0" * 64}})
    with pytest.raises(ConflictError, match="different versions of the task stl10"):
        receiver.receive(replace(frame, link=link))


@pytest.mark.slow
def test_send_spares_its_input_and_fails_when_there_is_nothing_to_save(url, tmp_path):
    CAT.image.save(photo := tmp_path / "mine.png")
    before = photo.read_bytes()
    for arguments, cause in [
        ([photo, "--text", "hi", "-o", photo], "would overwrite"),
        ([photo, "-o", tmp_path / "out.png"], "no picture arrived"),
        (["--text", "hi", "--snr-db", "-40", "--save-payload", photo], "no sound payload"),
        ([], "send an image"),
        (["--text", "hi", "--url", "localhost:8000"], "not an address"),
    ]:
        result = semlink("send", *arguments, SEMLINK_URL=url)
        assert result.returncode == 1 and cause in result.stderr
    assert photo.read_bytes() == before

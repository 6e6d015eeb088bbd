"""The tutorial runs as it is printed, with fewer steps, and its codec is served by the real stack."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")
SHORTENED = {
    r"STEPS = \d+": "STEPS = 100",
    r"frames=\d+": "frames=2",
    r'"snr_db": \[.*?\]': '"snr_db": [0, 10]',
}


def blocks(language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


@pytest.mark.slow
def test_the_tutorial(stack, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SEMLINK_BUNDLES_DIR", str(stack.folder / "bundles"))
    program, names = blocks("python"), {}
    for pattern, shorter in SHORTENED.items():
        program, count = re.subn(pattern, shorter, program)
        assert count == 1
    exec(program, names)
    points = names["result"].to_pandas()
    assert len(points) == 6 and points.psnr_db.min() > 18
    assert all((tmp_path / name).stat().st_size > 10_000 for name in ("psnr.pdf", "examples.pdf"))
    assert f"{points.psnr_db[0]:.2f}" in (tmp_path / "table.tex").read_text("utf-8")

    install, start, curl, send = filter(None, blocks("sh").splitlines())
    assert (install, start) == ("pip install '.[train]'", "semlink up")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"shell": True, "env": os.environ | {"SEMLINK_URL": stack.url, "PATH": path}, "text": True}
    reply = json.loads(
        subprocess.check_output(curl.replace("localhost:8000", stack.url) + " -F seed=1", **options)
    )
    assert (reply["image"]["width"], reply["image"]["height"]) == (451, 300)
    assert f"{reply['image']['psnr_db']:.1f} dB" in subprocess.check_output(send + " --seed 1", **options)

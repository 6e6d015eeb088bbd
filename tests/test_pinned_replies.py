"""Seeded replies and sweeps keep their numbers, for every scheme, channel and main option of the link.

`pinned_replies.json` holds one case a line, as the last release that meant to change it gave it. A reply may gain
keys, but whatever is pinned must be there: floats within a tolerance that allows for another CPU, and all else
exactly. Only public names are used, so the library's modules are free to move.

Running this file as a script rewrites the JSON. Do that only for a change that is meant to alter results. On one
machine, `git diff` after it is also a stricter check than the test, since it compares seven digits.
"""

import hashlib
import io
import json
import math
import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

import semlink

PINNED = Path(__file__).with_name("pinned_replies.json")
EXAMPLES = Path(__file__).parents[1] / "examples"
LONGEST_LIST, LONGEST_BYTES = 12, 32
"""Anything longer is pinned by a summary or a hash."""

RELATIVE, ABSOLUTE = 1e-4, 1e-5
"""Float32's rounding, which differs between the SIMD paths of BLAS, numpy, numba and onnxruntime."""
DECIBELS = 2e-3
ROUNDING_EVM_DB = -130
"""An EVM below this is nothing but that rounding, as on a channel with no noise."""
PICTURE_TOLERANCES = {"psnr_db": 0.02, "ms_ssim": 1e-3, "lpips": 2e-3, "pixels": 0.05, "largest_error": 1}
"""Absolute, by a name in the field's path. A last bit may round a pixel the other way."""
INT8_FIELDS = {
    *("probability", "top", "agreement", "distortion", "importance", "allocation"),
    *("raw_ber", "evm_db", "papr_db", "estimation_mse"),
}
"""What follows the features of the default task, stl10. Its int8 encoder turns a last bit into a whole step.

AVX2 moves them by a few percent from what AVX-512 gave, so the `stl10-` cases compare them only on a CPU with AVX-512.
The `imagenet-` cases, in fp32, take the same schemes through the full comparison on every CPU.
"""

PICTURES = {
    "cat": (skimage.data.chelsea, (96, 64)),
    "astronaut": (skimage.data.astronaut, (96, 96)),
    "coffee": (skimage.data.coffee, (192, 176)),
    "tiny": (skimage.data.astronaut, (32, 32)),
    "odd": (skimage.data.coffee, (75, 53)),
    "strip": (skimage.data.chelsea, (200, 12)),
}


@cache
def picture(name):
    if name == "chart":
        rows, columns = np.mgrid[:96, :128]
        bars = (rows > 15 + 37 * (columns // 16) % 64) & (columns % 16 > 4)
        return Image.fromarray(np.where(bars[..., None], [20, 60, 200], 255).astype(np.uint8))
    load, size = PICTURES[name]
    return Image.fromarray(load()).resize(size, Image.Resampling.BOX)


def random_bits(count):
    """From a hash, so that they are the same under any version of numpy."""
    return "".join(str(byte & 1) for byte in hashlib.shake_128(b"semlink").digest(count))


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def moments(values):
    """The length, mean and RMS, and a mean with weights that rise along the values, which shows their order."""
    values = np.asarray(values, float).ravel()
    return {
        "length": len(values),
        "mean": values.mean(),
        "rms": np.sqrt(np.mean(values**2)),
        "weighted_mean": np.average(values, weights=np.arange(1, len(values) + 1)),
    }


def summarised(value):
    """The same as short JSON."""
    if isinstance(value, dict):
        return {key: summarised(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        if len(value) <= LONGEST_LIST or isinstance(value[0], dict | str):
            return [summarised(item) for item in value]
        if isinstance(value[0], int):
            return {"length": len(value), "sum": sum(value), "sha256": digest(json.dumps(value).encode())}
        return summarised(moments(value))
    if isinstance(value, bytes):
        return value.hex() if len(value) <= LONGEST_BYTES else f"sha256:{digest(value)}"
    return float(f"{value:.7g}") if isinstance(value, float) else value


def reply_summary(reply):
    fields = reply.model_dump(exclude={"id", "timing_ms"})
    if reply.image:
        del fields["image"]["png_base64"]
        fields["image"]["pixels"] = moments(reply.image.pixels)
        if mask := reply.image.mask_png_base64:
            fields["image"]["mask_png_base64"] = digest(Image.open(io.BytesIO(mask)).tobytes())
    if reply.payload:
        fields["payload"]["base64"] = reply.payload.base64
    for side in fields["recordings"] or ():
        recording = getattr(reply.recordings, side)
        samples = np.frombuffer(recording.data_base64, "<c8")
        fields["recordings"][side] = {
            "meta": recording.meta,
            "iq": moments(samples.view("<f4")),
            "magnitude": moments(abs(samples)),
        }
    return summarised(fields)


def source(image, num_bits):
    return {"image": image and picture(image), "bits": num_bits and random_bits(num_bits)}


def transmitted(image=None, num_bits=None, **fields):
    return reply_summary(semlink.transmit(**source(image, num_bits), **{"seed": 1} | fields))


def replayed(image=None, num_bits=None, **fields):
    sent = source(image, num_bits)
    recordings = semlink.transmit(**sent, record=True, seed=1, **fields).recordings
    return reply_summary(semlink.receive(recordings.received, **sent))


def swept(images=(), **spec):
    with tempfile.TemporaryDirectory() as folder:
        for name in images:
            picture(name).save(Path(folder) / f"{name}.png")
        result = semlink.sweep(dataset=folder if images else None, seed=1, progress=False, **spec)
    points, differences = (
        [part.model_dump() for part in parts] for parts in (result.points, result.differences)
    )
    return summarised({"points": points, "differences": differences, "notes": result.notes})


def bits(num_bits=2000, **fields):
    return partial(transmitted, num_bits=num_bits, **fields)


def image(name, scheme, **fields):
    return partial(transmitted, name, scheme=scheme, **fields)


def small_filter(name, **fields):
    return image(name, "picture", filter="small", **fields)


ALAMOUTI = {"precoding": "alamouti"}
FP32 = {"task": "imagenet"}
EARLIER_MODEL = {"model": "deepjscc-v-0.2"}
AWGN = {"channel": "awgn"}
NO_CSI = {"csi": "none", "channel": "awgn", "assumed_snr_db": 10, "snr_db": 12}
MOVING = {"channel": "rayleigh", "doppler_hz": 60, "feedback_delay_ms": 8}

CASES = {
    "channel-ideal": bits(channel="ideal", profile="paper"),
    "channel-awgn": bits(**AWGN, snr_db=4),
    "channel-rayleigh": bits(channel="rayleigh"),
    "channel-multipath": bits(channel="multipath", num_paths=5),
    "channel-sui1": bits(channel="sui1"),
    "channel-sui5": bits(),
    "channel-tdl-a": bits(channel="tdl-a"),
    "channel-tdl-b": bits(channel="tdl-b", delay_spread_ns=3000),
    "channel-tdl-c": bits(channel="tdl-c", snr_db=20),
    "channel-etu": bits(channel="etu", sample_rate_hz=7_680_000),
    "channel-custom-isi": bits(channel="custom", taps="0:0:4,2.5:-3,90:-12", snr_db=20),
    "channel-bsc": bits(channel="bsc", crossover=0.03),
    "channel-bsc-uncoded-lost": bits(channel="bsc", code="none", max_retransmissions=1),
    "channel-doppler": bits(doppler_hz=20, snr_db=15),
    "csi-perfect": bits(csi="perfect"),
    "csi-none": bits(csi="none"),
    "csi-damaged-report": bits(feedback_ber=0.1, assumed_snr_db=0),
    "matching-off": bits(matching="off"),
    "estimator-ls": bits(estimator="ls", snr_db=20),
    "estimator-lmmse": bits(estimator="lmmse", snr_db=20),
    "sync-cfo": bits(cfo_hz=900),
    "sync-clock-offset": bits(20_000, clock_offset_ppm=80, snr_db=20),
    "sync-ideal": bits(sync="ideal", cfo_hz=-700, clock_offset_ppm=-50),
    "impairment-adc": bits(adc_bits=4, adc_headroom_db=9, snr_db=20),
    "impairment-amplifier": bits(pa_backoff_db=4, pa_smoothness=3, snr_db=20),
    "impairment-iq": bits(iq_gain_db=1, iq_phase_deg=5, snr_db=20),
    "impairment-phase-noise": bits(phase_noise_hz=20, snr_db=20),
    "impairment-all": bits(
        adc_bits=8,
        pa_backoff_db=8,
        iq_gain_db=0.3,
        phase_noise_hz=5,
        cfo_hz=300,
        clock_offset_ppm=20,
        num_rx=2,
    ),
    "antennas-2x1": bits(num_tx=2, **ALAMOUTI),
    "antennas-1x2": bits(num_rx=2),
    "antennas-2x2-lmmse": bits(num_tx=2, num_rx=2, estimator="lmmse", doppler_hz=10, **ALAMOUTI),
    "streams-2x2": bits(num_tx=2, num_rx=2),
    "streams-4x4-moving": bits(num_tx=4, num_rx=4, doppler_hz=30, max_retransmissions=0),
    "streams-3x4-open-loop": bits(num_tx=3, num_rx=4, csi="none", antenna_correlation=0.5),
    "streams-4x4-plain": bits(num_tx=4, num_rx=4, waveform="none", channel="rayleigh", fading="fast"),
    "numerology-802.11a": bits(numerology="802.11a"),
    "numerology-5g": bits(numerology="5g-30khz"),
    "numerology-own": bits(
        num_subcarriers=128, cyclic_prefix=32, guard_subcarriers=8, dc_null=True, num_pilots=8
    ),
    "code-paper": bits(profile="paper", snr_db=22),
    "code-ldpc": bits(code="ldpc-648-3/4", modulation="qpsk"),
    "code-ldpc-auto-modulation": bits(code="ldpc-1296-2/3", snr_db=18),
    "code-polar": bits(500, code="polar-1/4", modulation="bpsk", snr_db=2),
    "code-neural": bits(200, code="neural"),
    "code-none": bits(code="none", modulation="16qam", max_retransmissions=0),
    "code-nr-ldpc-16qam": bits(code="nr-ldpc", modulation="16qam"),
    "code-capacity": bits(code="capacity"),
    "adaptive-low-snr": bits(200, **AWGN, snr_db=-8),
    "adaptive-high-snr": bits(30_000, snr_db=35),
    "adaptive-one-bit": bits(1),
    "retries-incremental": bits(12_000, **AWGN, csi="none", assumed_snr_db=10, snr_db=6),
    "retries-named-code": bits(12_000, **MOVING, code="ldpc-648-1/2", snr_db=15),
    "retries-exhausted": bits(**AWGN, code="ldpc-648-1/2", modulation="16qam", snr_db=4),
    "retries-stale-csi": bits(12_000, **MOVING, snr_db=15),
    "retries-bsc": bits(channel="bsc", crossover=0.033, code="ldpc-648-3/4"),
    "retries-out-of-budget": bits(**AWGN, csi="none", assumed_snr_db=10, snr_db=0, max_channel_uses=1200),
    "lost-in-noise": bits(200, **AWGN, snr_db=-30, max_retransmissions=1),
    "lost-over-budget": bits(max_channel_uses=100),
    "probe-bits": bits(probe=True, pa_backoff_db=6),
    "probe-semantic-2x2": image("cat", "semantic", **FP32, probe=True, num_tx=2, num_rx=2, **ALAMOUTI),
    "record-bits": bits(record=True, cfo_hz=200),
    "record-picture": small_filter("cat", record=True, csi="none", num_tx=2),
    "receive-bits": partial(replayed, num_bits=2000, snr_db=15, cfo_hz=500, clock_offset_ppm=30),
    "receive-retried": partial(replayed, num_bits=2000, **AWGN, csi="none", assumed_snr_db=10, snr_db=6),
    "receive-semantic": partial(replayed, "cat", scheme="semantic", **FP32),
    "receive-jscc": partial(replayed, "cat", scheme="jscc", num_rx=2, **EARLIER_MODEL),
    "imagenet-semantic": image("cat", "semantic", **FP32),
    "imagenet-semantic-bsc": image("cat", "semantic", **FP32, channel="bsc"),
    "imagenet-semantic-layered": image("cat", "semantic", **FP32, allocator="rbam", packing="layered"),
    "imagenet-analog": image("cat", "analog", **FP32),
    "imagenet-analog-paper": image("cat", "analog", **FP32, profile="paper"),
    "imagenet-label": image("cat", "label", **FP32),
    "imagenet-separate": image("cat", "separate", **FP32, budget_bits=4000),
    "stl10-semantic": image("cat", "semantic"),
    "stl10-semantic-low-snr": image("cat", "semantic", snr_db=-5, max_channel_uses=300),
    "stl10-semantic-no-csi": image("cat", "semantic", csi="none", budget_bits=400),
    "stl10-semantic-high-snr": image("cat", "semantic", snr_db=25),
    "stl10-semantic-16qam": image("cat", "semantic", modulation="16qam"),
    "stl10-semantic-bsc": image("cat", "semantic", channel="bsc"),
    "stl10-semantic-paper": image("cat", "semantic", profile="paper"),
    "stl10-semantic-dppo-str": image("cat", "semantic", allocator="dppo-str", matching="off"),
    "stl10-semantic-eam-coded": image(
        "cat", "semantic", allocator="eam", code="ldpc-648-1/2", modulation="qpsk"
    ),
    "stl10-semantic-rbam-signed": image("cat", "semantic", allocator="rbam", relevance="signed"),
    "stl10-semantic-ram": image("cat", "semantic", allocator="ram", budget_bits=800),
    "stl10-semantic-greedy-layered": image("cat", "semantic", allocator="greedy", packing="layered"),
    "stl10-semantic-per-image": image("cat", "semantic", allocator="rbam", importance="per-image"),
    "stl10-semantic-genie": image(
        "cat", "semantic", allocator="rbam", importance="per-image", side_info="genie"
    ),
    "stl10-analog": image("cat", "analog"),
    "stl10-analog-budget-no-csi": image("cat", "analog", max_channel_uses=64, csi="none"),
    "stl10-analog-paper": image("cat", "analog", profile="paper"),
    "stl10-label": image("cat", "label"),
    "stl10-label-in-noise": image("cat", "label", **AWGN, snr_db=-35),
    "stl10-separate": image("cat", "separate", budget_bits=6000),
    "stl10-separate-jpeg": image("odd", "separate", codec="jpeg", bandwidth_ratio="1/6"),
    "stl10-separate-jpeg2000-scaled": image(
        "coffee", "separate", codec="jpeg2000", max_side=64, budget_bits=5000
    ),
    "stl10-separate-webp-bsc": image("cat", "separate", codec="webp", channel="bsc", budget_bits=6000),
    "stl10-separate-parity": image("coffee", "separate", codec="jpeg", budget_bits=40_000, packet_loss=0.2),
    "stl10-separate-paper": image("cat", "separate", profile="paper", budget_bits=20_000, snr_db=25),
    "stl10-separate-paper-lost": image("cat", "separate", profile="paper", budget_bits=20_000, snr_db=3),
    "picture-auto": small_filter("cat"),
    "picture-digital-chart": small_filter("chart", mode="digital", effort="high", **AWGN),
    "picture-digital-bsc": small_filter("odd", channel="bsc", bandwidth_ratio="1/3"),
    "picture-analog": small_filter("coffee", mode="analog"),
    "picture-analog-strip": small_filter("strip", mode="analog"),
    "picture-stale-csi": small_filter("cat", **MOVING),
    "picture-no-csi-base": small_filter("coffee", **NO_CSI | {"bandwidth_ratio": "1/8"}),
    "picture-no-csi-base-lost": small_filter("coffee", **NO_CSI | {"mode": "analog", "snr_db": -6}),
    "picture-no-csi-plain": small_filter("odd", csi="none"),
    "picture-no-csi-coded": small_filter("chart", **NO_CSI),
    "picture-either-analog": small_filter("tiny", **AWGN, snr_db=0),
    "picture-either-digital": small_filter("chart", **AWGN, max_channel_uses=150),
    "picture-lost": small_filter("cat", **AWGN, snr_db=-35),
    "picture-lpips": small_filter("astronaut", mode="analog", metrics="lpips"),
    "carrier": image("cat", "carrier", num_bits=12, budget_bits=6000, show_mask=True),
    "carrier-padded": image("odd", "carrier", num_bits=100, bandwidth_ratio="1/4"),
    "carrier-tile": image("coffee", "carrier", num_bits=64, tiles=1, budget_bits=20_000, packet_loss=0.2),
    "carrier-paper": image("coffee", "carrier", num_bits=64, profile="paper", budget_bits=30_000, snr_db=15),
    "carrier-lost": image("cat", "carrier", num_bits=12, budget_bits=6000, **NO_CSI | {"snr_db": 0}),
    "picture-large-filter": image("cat", "picture"),
    "picture-large-filter-analog": image("coffee", "picture", mode="analog"),
    "generative": image("odd", "generative", bandwidth_ratio="1/48"),
    "jscc": image("cat", "jscc", **EARLIER_MODEL),
    "jscc-deepjscc-v": image("cat", "jscc"),
    "jscc-deepjscc-v-0.7": image("cat", "jscc", model="deepjscc-v-0.7"),
    "jscc-swinjscc-mini": image("odd", "jscc", model="swinjscc-mini", bandwidth_ratio="1/100"),
    "jscc-below-range": image("odd", "jscc", bandwidth_ratio="1/64", **AWGN, **EARLIER_MODEL),
    "jscc-long-header-no-csi": image("coffee", "jscc", csi="none", **EARLIER_MODEL),
    "jscc-swin": image("astronaut", "jscc", model="swinjscc-mini-0.2", bandwidth_ratio="1/16"),
    "jscc-lost": image("cat", "jscc", **AWGN, snr_db=-30, **EARLIER_MODEL),
    "sweep-bits": partial(
        swept,
        fields={"payload_bits": 300, "channel": "rayleigh"},
        series=[{}, {"code": "ldpc-648-1/2", "modulation": "qpsk", "max_retransmissions": 0}],
        grid={"snr_db": [3, 12]},
        frames=12,
    ),
    "sweep-stopped-early": partial(
        swept,
        fields={"payload_bits": 100, "channel": "bsc", "code": "none", "max_retransmissions": 0},
        grid={"crossover": [0.0001, 0.02]},
        frames=200,
        stop={"errors": 10},
    ),
    "stl10-sweep": partial(
        swept,
        ("cat", "astronaut", "odd"),
        series=[{"scheme": "semantic"}, {"scheme": "semantic", "allocator": "eam"}, {"scheme": "analog"}],
        grid={"snr_db": [0, 15]},
        frames=6,
    ),
    "sweep-pictures": partial(
        swept,
        ("cat", "tiny", "odd"),
        fields={"bandwidth_ratio": "1/8"},
        series=[{"scheme": "picture"}, {"scheme": "picture", "csi": "none"}, {"scheme": "jscc"}],
        grid={"snr_db": [2, 14]},
    ),
}
PLUG_IN_CASES = {
    "plug-in-scheme": image("cat", "thumbnail", gamma=0.8),
    "plug-in-impairment": bits(impulse_rate=0.01, snr_db=20),
}
"""These need the files in `examples`, so they run in a process of their own, and this one's registries stay clean."""


def run_plug_in_cases():
    environment = os.environ | {"SEMLINK_PLUGINS_DIR": str(EXAMPLES)}
    command = [sys.executable, __file__, "--print-plug-in-cases"]
    return json.loads(subprocess.check_output(command, env=environment, timeout=600))


def is_close(pinned, actual, path):
    if path.endswith("evm_db") and pinned < ROUNDING_EVM_DB:
        return actual < ROUNDING_EVM_DB
    names = set(path.replace("[", ".").split("."))
    absolute = DECIBELS if any(name.endswith("_db") for name in names) else ABSOLUTE
    absolute = max([absolute, *(PICTURE_TOLERANCES[name] for name in names & PICTURE_TOLERANCES.keys())])
    return math.isclose(pinned, actual, rel_tol=RELATIVE, abs_tol=absolute)


def differences(pinned, actual, ignored=(), path="reply"):
    """A line for each pinned field that `actual` lacks, or in which it differs."""
    if isinstance(pinned, dict) and isinstance(actual, dict):
        for key, value in pinned.items():
            if key not in actual:
                yield f"{path}.{key} is missing"
            elif key not in ignored:
                yield from differences(value, actual[key], ignored, f"{path}.{key}")
    elif isinstance(pinned, list) and isinstance(actual, list) and len(pinned) == len(actual):
        for index, pair in enumerate(zip(pinned, actual, strict=True)):
            yield from differences(*pair, ignored, f"{path}[{index}]")
    elif pinned != actual and not (
        isinstance(pinned, float) and isinstance(actual, float) and is_close(pinned, actual, path)
    ):
        yield f"{path} is {actual!r}, but was {pinned!r}"


@cache
def pinned_cases():
    return json.loads(PINNED.read_text(encoding="utf-8"))


def has_avx512():
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    return bool({"AVX512F", "X86_V4"} & {*simd.get("baseline", ()), *simd.get("found", ())})


def assert_as_pinned(name, actual):
    ignored = INT8_FIELDS if name.startswith("stl10-") and not has_avx512() else ()
    if found := list(differences(pinned_cases()[name], actual, ignored)):
        pytest.fail("\n  ".join([f"{name} has changed:", *found]), pytrace=False)


@pytest.fixture(scope="module")
def plug_in_results():
    return run_plug_in_cases()


@pytest.mark.parametrize("name", CASES)
def test_a_seed_gives_what_it_gave(name):
    assert_as_pinned(name, CASES[name]())


@pytest.mark.parametrize("name", PLUG_IN_CASES)
def test_a_plug_in_gives_what_it_gave(name, plug_in_results):
    assert_as_pinned(name, plug_in_results[name])


def test_every_pinned_case_still_runs():
    assert list(pinned_cases()) == [*CASES, *PLUG_IN_CASES]


def test_the_comparison_names_what_differs_and_allows_new_keys():
    pinned = {"cost": {"samples": 344}, "top": [0.5, 0.25], "reason": None}
    assert not list(differences(pinned, pinned | {"top": [0.500001, 0.25], "new": 1}))
    assert list(differences(pinned, {"cost": {"samples": 345}, "top": [0.5, 0.26]})) == [
        "reply.cost.samples is 345, but was 344",
        "reply.top[1] is 0.26, but was 0.25",
        "reply.reason is missing",
    ]


def rewrite_pinned():
    if not has_avx512():
        sys.exit("the stl10 cases are pinned as a CPU with AVX-512 gives them, and this one has none")
    results = {name: run() for name, run in CASES.items()} | run_plug_in_cases()
    lines = (f'  "{name}": {json.dumps(result, ensure_ascii=False)}' for name, result in results.items())
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    if sys.argv[1:] == ["--print-plug-in-cases"]:
        print(json.dumps({name: run() for name, run in PLUG_IN_CASES.items()}))
    else:
        rewrite_pinned()

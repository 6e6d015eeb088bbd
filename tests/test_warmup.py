import subprocess
import sys

import pytest

PROGRAM = """
import gc, sys
import numba, numpy as np, skimage.data
from PIL import Image
from semlink.session.transmission import transmit
from semlink.sources.source import Source
from semlink.session.warmup import warm_schemes

def compiled():
    kernels = [k for k in gc.get_objects() if isinstance(k, numba.core.registry.CPUDispatcher)]
    return {(k.__name__, str(signature)) for k in kernels for signature in k.signatures}

warm_schemes(receiving=False)
warm_schemes(receiving=True)
before = compiled()
cat, bits = Image.fromarray(skimage.data.chelsea()[:, :300]), np.ones(96, np.uint8)
transmit(Source(cat), snr_db=25)
for fields in ({"allocator": "greedy", "channel": "bsc"}, {"allocator": "dppo", "importance": "per-image"}):
    transmit(Source(cat), **fields)
for fields in ({"num_tx": 2, "doppler_hz": 9}, {"code": "ldpc-648-1/2"}, {"code": "neural", "cfo_hz": 9}):
    transmit(Source(payload=bits), **fields)
long, antennas = Source(payload=np.ones(20_000, np.uint8)), {"num_tx": 4, "num_rx": 4, "snr_db": 15, "seed": 1}
plain = {"waveform": "none", "channel": "rayleigh"}
for fields in ({}, {"csi": "none"}, {"doppler_hz": 20}, {"equaliser": "zf"}, plain, plain | {"fading": "fast"}):
    transmit(long, **antennas, **fields)
    transmit(Source(cat), **antennas, **fields)
transmit(long, num_tx=2, precoding="alamouti")
transmit(Source(payload=np.ones(200_000, np.uint8)), **antennas, csi="none", assumed_snr_db=12)  # in layers
for fields in ({}, {"profile": "paper"}, {"scheme": "separate", "profile": "paper"}):
    transmit(Source(cat, bits), **fields)
assert before and compiled() == before, compiled() - before
assert not {"torch", "onnx", "fastapi"} & set(sys.modules)
"""


@pytest.mark.slow
def test_no_request_compiles_after_the_warm_up_and_the_library_needs_no_torch_or_server():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr

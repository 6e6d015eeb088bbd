"""A testbed for semantic communication over real OFDM waveforms.

`transmit` sends one message, `Session` one after another, and `sweep` measures curves. `register` adds your own scheme,
kind of source, impairment or metric. `__init__.pyi` lists the public names; each is imported when it is first used.
"""

import os
from importlib.metadata import version

import lazy_loader

# onnxruntime reports its use to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = version("semlink")
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

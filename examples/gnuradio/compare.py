"""Send payloads and pictures through GNU Radio's channel model, and through semlink's emulator on the same taps.

    python examples/gnuradio/compare.py FOLDER_OF_PICTURES [FIELD=VALUE ...]

GNU Radio adds a frequency offset of 3 subcarrier spacings and a clock offset of 20 ppm. The emulator adds neither.
"""

import math
import os
import subprocess
import sys
from pathlib import Path

import semlink

SNR_DB, TAPS, CFO_HZ, CLOCK_OFFSET_PPM = 20, (1, 0.5, 0.25), 3 * 1e6 / 272, 20
GUARDS = {"guard_subcarriers": 40}
"""The default of channel=external, which the emulator gets too."""
CHANNELS = [
    {"name": "GNU Radio", "channel": "external"},
    {
        "name": "emulator",
        "channel": "custom",
        "taps": ",".join(f"{delay}:{20 * math.log10(tap)}:inf" for delay, tap in enumerate(TAPS)),
        "snr_db": SNR_DB,
    },
]


def compare(folder, fields):
    payloads = semlink.sweep(fields={"payload_bits": 8000} | fields, series=CHANNELS, frames=100, seed=1)
    print(payloads.to_pandas()[["curve", "frames", "fer", "channel_uses"]].to_string(index=False))
    pictures = semlink.sweep(dataset=folder, fields={"scheme": "picture"} | fields, series=CHANNELS, seed=1)
    print(pictures.to_pandas()[["curve", "frames", "fer", "psnr_db"]].to_string(index=False))


def main(folder, *fields):
    send = os.environ.setdefault("SEMLINK_EXTERNAL_SEND", "tcp://127.0.0.1:5555")
    receive = os.environ.setdefault("SEMLINK_EXTERNAL_RECEIVE", "tcp://127.0.0.1:5556")
    command = [
        "/usr/bin/python3",
        Path(__file__).with_name("channel_model.py"),
        "--source",
        send,
        "--sink",
        receive,
    ]
    command += [f"--snr-db={SNR_DB}", f"--cfo-hz={CFO_HZ}", f"--clock-offset-ppm={CLOCK_OFFSET_PPM}"]
    with subprocess.Popen(
        [*command, "--taps", *map(str, TAPS)], stdout=subprocess.PIPE, text=True
    ) as flowgraph:
        try:
            if "running\n" not in flowgraph.stdout:
                sys.exit("the flowgraph did not start")
            compare(folder, GUARDS | dict(field.split("=") for field in fields))
        finally:
            flowgraph.kill()


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)

"""The uncoded BER of QPSK streams behind ZF and LMMSE, on i.i.d. Rayleigh fading, against theory and Sionna.

Ours is `link.raw_ber` of `semlink.transmit`. The antennas share a power of 1, and each side draws its own fades.
"""

import sys
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

import semlink
from semlink.core.arrays import Bits
from semlink_lab.benchmarks.peer import Rate, parse_arguments, report_errors, run_peer, verdict
from semlink_lab.fading_theory import combined_ber, lmmse_ber

ANTENNAS, SNRS_DB = (2, 4), (0, 10, 20)
FRAMES, FRAME_BITS = 40, 48_000
UNCODED = {"code": "none", "modulation": "qpsk", "max_retransmissions": 0}
FAST_RAYLEIGH = {"waveform": "none", "channel": "rayleigh", "fading": "fast"}
TOLERANCE = {"zf": 0.0, "mmse": 0.05}
"""The share by which each closed form may itself be off."""


def raw_ber(bits: Bits, count: int, snr_db: float, equaliser: str | None) -> Rate:
    fields: dict[str, Any] = (
        UNCODED | FAST_RAYLEIGH | dict.fromkeys(("num_tx", "num_rx", "num_streams"), count)
    )
    links = (
        semlink.transmit(
            payload=np.packbits(frame).tobytes(), snr_db=snr_db, equaliser=equaliser, seed=seed, **fields
        ).link
        for seed, frame in enumerate(bits)
    )
    return Rate.of_shares(np.array([link and link.raw_ber for link in links], float))


def report_theory(ours: Rate, count: int, snr_db: float, equaliser: str) -> bool:
    """Four standard errors are allowed, since one of so many 95% intervals would often miss by chance."""
    snr, tolerance = 10 ** (snr_db / 10) / count, TOLERANCE[equaliser]
    theory = combined_ber(snr, 1) if equaliser == "zf" else lmmse_ber(snr, count)
    holds = abs(ours.value - theory) <= max(ours.high - ours.low, tolerance * theory)
    rule = "within four standard errors" + f" or {tolerance:.0%}" * (tolerance > 0)
    print(f"    theory  {theory:.2e}, off by {ours.value / theory - 1:+.1%}; {rule}: {verdict(holds)}")
    return holds


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if a target is missed."""
    arguments = parse_arguments(__doc__, argv)
    print(f"Each BER is of {FRAMES} frames of {FRAME_BITS:,} bits; intervals are 95%.", flush=True)
    bits = np.random.default_rng(0).integers(0, 2, (FRAMES, FRAME_BITS), np.uint8)
    peer = run_peer(arguments, "flat_streams", bits=bits, antennas=ANTENNAS, snrs_db=SNRS_DB)
    met = []
    for count, snr_db in product(ANTENNAS, SNRS_DB):
        print(f"{count} × {count} at {snr_db} dB")
        for equaliser, label in (("zf", "ZF"), ("mmse", "LMMSE")):
            here = raw_ber(bits, count, snr_db, equaliser)
            there = Rate.of_shares((peer[f"{equaliser}-{count}-{snr_db}"].bits != bits).mean(axis=1))
            met.append(report_errors(label, here, there, "intervals overlap", here.agrees(there)))
            met.append(report_theory(here, count, snr_db, equaliser))
        print(
            f"  with no equaliser named, so with cancellation\n    semlink {raw_ber(bits, count, snr_db, None)}"
        )
    print(f"All agree with theory and with Sionna: {verdict(all(met))}")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())

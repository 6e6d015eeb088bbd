"""What the digital link costs in time and memory, and whether it ever marks a wrong payload ok."""

import sys

import numpy as np

from semlink.core.randomness import complex_normal
from semlink.link.framing.short_format import from_word
from semlink.link.framing.short_header import MAX_CANDIDATES
from semlink.phy import constellations
from semlink.phy.codes.crc import crc
from semlink.phy.codes.polar_kernels import PATHS
from semlink.phy.polar_block import CRC32_BITS, PolarBlock
from semlink.phy.qam import MODULATIONS
from semlink_lab.benchmarks.peer import verdict
from semlink_lab.benchmarks.services import medians, peak_mb, report, running, sender
from semlink_lab.stack import free_ports

FIXED_FORMAT = {"code": "ldpc-1944-2/3", "modulation": "64qam"}
PAYLOADS, BATCH = 1_000_000, 2000
PAYLOAD_BITS = 64
"""Far longer than the CRC, so that the code has many words that pass it."""
SLOTS, SNR_DB = 72, 2.5
MAX_TRIES = 9


def mebibyte() -> bool:
    """Through the three services, against a fixed 802.11n code that suits the same fade."""
    port, files = free_ports(), {"payload": np.random.default_rng(0).bytes(1 << 20)}
    with running(port) as services:
        works = [sender(port, files, snr_db=20, seed=1, **fields) for fields in ({}, FIXED_FORMAT)]
        adaptive, fixed = medians(list(works), rounds=5)
        peaks = [peak_mb(process) for process in services]
    report(
        f"A 1 MiB payload at 20 dB, against {' and '.join(FIXED_FORMAT.values())}", adaptive, fixed, "ms", 2
    )
    print(f"  the services' peaks {peaks} MB, each under 1,500: {verdict(max(peaks) < 1500)}")
    return adaptive <= 2 * fixed and max(peaks) < 1500


def wrong_payloads() -> bool:
    """The payloads pass through the short format's own stages, in batches, at an SNR where many fail.

    Each is decoded as sent, and again as if rx had misread the header's flag for padding.
    """
    rng, snr = np.random.default_rng(0), 10 ** (SNR_DB / 10)
    slots = np.full(SLOTS, constellations.constellation(MODULATIONS["qpsk"]), np.uint8)
    block, misread = (PolarBlock(PAYLOAD_BITS + CRC32_BITS, slots, inverted) for inverted in (False, True))
    wrong = accepted = 0
    for _ in range(PAYLOADS // BATCH):
        payloads = rng.integers(0, 2, (BATCH, PAYLOAD_BITS), np.uint8)
        sent = np.hstack([payloads, crc(payloads, "crc32")])
        noise = complex_normal(rng, (BATCH, SLOTS), 1 / snr)
        symbols = constellations.modulate(block.encode(sent), slots) + noise
        soft = block.soft_bits(constellations.demap(symbols, np.array(snr), slots))
        heard = block.decode(soft)
        differs = (heard != sent).any(axis=1)
        wrong += int(differs.sum())
        accepted += sum(from_word(word, False, True)[1] for word in heard[differs])
        accepted += sum(from_word(word, True, True)[1] for word in misread.decode(soft))
    print(
        f"{PAYLOADS:,} payloads of {PAYLOAD_BITS} bits in {SLOTS} uses at {SNR_DB:g} dB: {wrong:,} came out wrong"
    )
    print(f"  of those, and of all read as padded, {accepted} passed the CRC-32: {verdict(not accepted)}")
    words = PATHS * MAX_CANDIDATES * MAX_TRIES
    print(
        f"  rx checks at most {words} words of a transmission, so the chance is {words / 2**CRC32_BITS:.1e}"
    )
    return not accepted


def main() -> int:
    """Returns 1 if a target is missed."""
    return int(not all([mebibyte(), wrong_payloads()]))


if __name__ == "__main__":
    sys.exit(main())

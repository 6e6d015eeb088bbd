"""What the digital link costs in time and memory, and whether it ever marks a wrong payload ok."""

import sys

import numpy as np

from semlink.channel.fading import complex_normal
from semlink.link.framing.packets import CHECK_BITS
from semlink.link.framing.shared_burst import packet_crc
from semlink.phy import constellations
from semlink.phy.coded_modulation import CodedBlock
from semlink.phy.codes.crc import crc
from semlink.phy.qam import MODULATIONS
from semlink_lab.benchmarks.peer import verdict
from semlink_lab.benchmarks.services import medians, peak_mb, report, running, sender
from semlink_lab.stack import free_ports

FIXED_FORMAT = {"code": "ldpc-1944-2/3", "modulation": "64qam"}
PAYLOADS, BATCH = 1_000_000, 2000
PAYLOAD_BITS = 8
"""The shortest codewords are those that most often decode to another codeword."""
SLOTS, SNR_DB = 44, 2.5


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
    """The payloads pass through a packet's own stages, in batches, at an SNR where many fail."""
    rng, snr = np.random.default_rng(0), 10 ** (SNR_DB / 10)
    slots = np.full(SLOTS, constellations.constellation(MODULATIONS["qpsk"]), np.uint8)
    block = CodedBlock(PAYLOAD_BITS + 32 + CHECK_BITS, slots)
    wrong = past_packet = past_payload = 0
    for _ in range(PAYLOADS // BATCH):
        payloads = rng.integers(0, 2, (BATCH, PAYLOAD_BITS), np.uint8)
        contents = np.hstack([payloads, crc(payloads, "crc32")])
        sent = np.hstack([contents, [packet_crc(0, row) for row in contents]])
        symbols = constellations.modulate(block.encode(sent), slots) + complex_normal(
            rng, (BATCH, SLOTS), 1 / snr
        )
        heard = block.decode(block.soft_bits(constellations.demap(symbols, np.array(snr), slots)))
        content, payload = heard[:, :-CHECK_BITS], heard[:, :PAYLOAD_BITS]
        differs = (payload != payloads).any(axis=1)
        wrong += int(differs.sum())
        past_packet += int(
            (
                differs & (np.hstack([content, [packet_crc(0, row) for row in content]]) == heard).all(axis=1)
            ).sum()
        )
        past_payload += int(
            (differs & (crc(payload, "crc32") == content[:, PAYLOAD_BITS:]).all(axis=1)).sum()
        )
    print(
        f"{PAYLOADS:,} payloads of {PAYLOAD_BITS} bits in {SLOTS} uses at {SNR_DB:g} dB: {wrong:,} came out wrong"
    )
    print(f"  of those, {past_packet} passed the packet's CRC-24")
    print(f"  and {past_payload} the payload's CRC-32, which marks it ok: {verdict(not past_payload)}")
    return not past_payload


def main() -> int:
    """Returns 1 if a target is missed."""
    return int(not all([mebibyte(), wrong_payloads()]))


if __name__ == "__main__":
    sys.exit(main())

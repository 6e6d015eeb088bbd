"""A million payloads near the code's threshold, of which none may be wrong and marked ok."""

import sys

import numpy as np

from semlink.channel.fading import complex_normal
from semlink.link.packets import CHECK_BITS
from semlink.link.shared_burst import with_crc
from semlink.phy import constellations
from semlink.phy.coded_modulation import CodedBlock
from semlink.phy.codes.crc import crc
from semlink.phy.qam import MODULATIONS
from semlink_lab.benchmarks.peer import verdict

PAYLOADS, BATCH = 1_000_000, 2000
PAYLOAD_BITS = 8
"""The shortest codewords are those that most often decode to another codeword."""
SLOTS, SNR_DB = 44, 4.0


def main() -> int:
    """Returns 1 if the target is missed. The payloads pass through a packet's own stages, in batches."""
    rng, snr = np.random.default_rng(0), 10 ** (SNR_DB / 10)
    slots = np.full(SLOTS, constellations.constellation(MODULATIONS["qpsk"]), np.uint8)
    block = CodedBlock(PAYLOAD_BITS + 32 + CHECK_BITS, slots)
    wrong = past_packet = past_payload = 0
    for _ in range(PAYLOADS // BATCH):
        payloads = rng.integers(0, 2, (BATCH, PAYLOAD_BITS), np.uint8)
        sent = with_crc(0, np.hstack([payloads, crc(payloads, "crc32")]))
        symbols = constellations.modulate(block.encode(sent), slots) + complex_normal(
            rng, (BATCH, SLOTS), 1 / snr
        )
        heard = block.decode(block.soft_bits(constellations.demap(symbols, np.array(snr), slots)))
        content, payload = heard[:, :-CHECK_BITS], heard[:, :PAYLOAD_BITS]
        differs = (payload != payloads).any(axis=1)
        wrong += int(differs.sum())
        past_packet += int((differs & (with_crc(0, content) == heard).all(axis=1)).sum())
        past_payload += int(
            (differs & (crc(payload, "crc32") == content[:, PAYLOAD_BITS:]).all(axis=1)).sum()
        )
    print(
        f"{PAYLOADS:,} payloads of {PAYLOAD_BITS} bits in {SLOTS} uses at {SNR_DB:g} dB: {wrong:,} came out wrong"
    )
    print(f"  of those, {past_packet} passed the packet's CRC-24")
    print(f"  and {past_payload} the payload's CRC-32, which marks it ok: {verdict(not past_payload)}")
    return int(past_payload > 0)


if __name__ == "__main__":
    sys.exit(main())

"""LDPC and polar decoding against Sionna: speed and frame error rates, on the same LLRs and cores."""

import argparse
import sys
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.phy.codes import CODES
from semlink.phy.codes.ldpc import LdpcCode
from semlink.phy.codes.nr_ldpc import NrLdpcCode
from semlink.phy.codes.polar import decode_codewords, encode_codewords
from semlink_lab.benchmarks.peer import (
    Rate,
    Run,
    parse_arguments,
    report_errors,
    report_ratio,
    report_speed,
    run_here,
    run_peer,
)

NR_EBN0_DB = 1.2
"""Where Sionna's 20 iterations still lose frames, so that the error rates can be compared."""


def bpsk_llr(coded: Bits, num_bits: int, ebn0_db: float, rng: np.random.Generator) -> Array:
    """float32[B, n]: the LLRs of codewords that carry `num_bits` each, after BPSK over AWGN."""
    snr = 2 * num_bits / coded.shape[1] * 10 ** (ebn0_db / 10)
    noise = rng.standard_normal(coded.shape, np.float32)
    return 2 * snr * (1 - 2 * coded.astype(np.float32)) + 2 * snr**0.5 * noise


def ldpc_speed(arguments: argparse.Namespace, rng: np.random.Generator) -> bool:
    print("802.11n LDPC (1944, 972) at Eb/N0 2 dB, 3,072 frames", flush=True)
    code = LdpcCode(1944, Fraction(1, 2))
    bits = rng.integers(0, 2, (3072, 972), np.uint8)
    llr = bpsk_llr(code.encode(bits), 972, 2.0, rng)
    peer = run_peer(arguments, "ldpc", llr=llr, checks=code.parity_check_matrix())
    return _compare(arguments, code, bits, llr, peer, "early stop", 300)


def nr_ldpc_speed(arguments: argparse.Namespace, rng: np.random.Generator) -> bool:
    print(f"NR LDPC (16896, 8448) at Eb/N0 {NR_EBN0_DB:g} dB, 160 frames", flush=True)
    code = NrLdpcCode(Fraction(1, 2))
    bits = rng.integers(0, 2, (160, 8448), np.uint8)
    coded = code.encode(bits)
    llr = bpsk_llr(coded, 8448, NR_EBN0_DB, rng)
    peer = run_peer(arguments, "nr_ldpc", llr=llr, bits=bits, coded=coded)
    return _compare(arguments, code, bits, llr, peer, "equal work", 350)


def _compare(
    arguments: argparse.Namespace,
    code: LdpcCode | NrLdpcCode,
    bits: Bits,
    llr: Array,
    peer: dict[str, Run],
    judged: str,
    target: float,
) -> bool:
    """Time our decoder as it ships, and with no early stop. Sionna has none, and always runs 20 iterations."""
    there = Rate.of_frames(bits, peer["sum_product"].bits)
    print(f"  Sionna's FER with sum-product: {there}")
    settings = {
        "early stop": (code.max_iterations, True),
        "equal work": (20, False),
        "half the work": (10, False),
    }
    runs, errors = {}, {}
    for name, (code.max_iterations, code.early_stop) in settings.items():
        batch = max(250_000 // bits.shape[1], 1)
        runs[name] = run_here(
            lambda rows: code.decode(llr[rows], bits.shape[1]), len(bits), batch, arguments.threads, 2
        )
        errors[name] = Rate.of_frames(bits, runs[name].bits)
        label = f"{name}, {'up to ' * code.early_stop}{code.max_iterations} layered iterations, FER {errors[name]}"
        report_ratio(runs[name], peer["fastest"], label)
    print(f"  The target is for {judged}")
    fast = report_speed(runs[judged], peer["fastest"], target)
    return (
        report_errors("FER", errors[judged], there, "no worse", errors[judged].value <= there.high) and fast
    )


def ldpc_agreement(arguments: argparse.Namespace, rng: np.random.Generator) -> bool:
    print("LDPC (648, 540) at Eb/N0 3.25 dB, 1,536 frames", flush=True)
    code = LdpcCode(648, Fraction(5, 6))
    bits = rng.integers(0, 2, (1536, 540), np.uint8)
    llr = bpsk_llr(code.encode(bits), 540, 3.25, rng)
    peer = run_peer(arguments, "ldpc_converged", llr=llr, checks=code.parity_check_matrix())["sum_product"]
    here, there = Rate.of_frames(bits, code.decode(llr, 540)), Rate.of_frames(bits, peer.bits)
    return report_errors(f"FER, against {peer.setting}", here, there, "intervals overlap", here.agrees(there))


def polar(arguments: argparse.Namespace, rng: np.random.Generator) -> bool:
    print("Polar (256, 128) with CRC-11, list 8, at Eb/N0 2 dB, 8,192 frames", flush=True)
    bits = rng.integers(0, 2, (8192, 128), np.uint8)
    coded = encode_codewords(bits, 256)
    llr = bpsk_llr(coded, 128, 2.0, rng)
    ours = run_here(lambda rows: decode_codewords(llr[rows], 128), len(bits), 256, arguments.threads)
    peer = run_peer(arguments, "polar", llr=llr, bits=bits, coded=coded)["list"]
    fast = report_speed(ours, peer, 20)
    here, there = Rate.of_frames(bits, ours.bits), Rate.of_frames(bits, peer.bits)
    return report_errors("FER", here, there, "intervals overlap", here.agrees(there)) and fast


def neural_beside_polar(rng: np.random.Generator) -> None:
    """Both at exactly rate 1/2, with polar's CRC counted, and under the same noise."""
    print("The learned code beside polar at rate 1/2 and Eb/N0 3 dB, 20,000 blocks")
    neural = CODES["neural"]
    for size in (8, 32, 128):
        bits = rng.integers(0, 2, (20_000, size), np.uint8)
        for name, coded, decode in (
            ("neural", neural.encode(bits), neural.decode),
            ("polar", encode_codewords(bits, 2 * size), decode_codewords),
        ):
            decoded = decode(bpsk_llr(coded, size, 3.0, np.random.default_rng(size)), size)
            errors = f"FER {Rate.of_frames(bits, decoded)}  BER {(decoded != bits).mean():.2e}"
            print(f"  {size:3} bits  {name:7}{errors}")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if a target is missed."""
    arguments = parse_arguments(__doc__, argv)
    print(f"Threads for each side: {arguments.threads}. Rates count information bits; intervals are 95%.")
    print("Sionna is built for GPUs. Here it runs on the same CPU cores as semlink.")
    results = [
        part(arguments, np.random.default_rng(0))
        for part in (ldpc_speed, nr_ldpc_speed, ldpc_agreement, polar)
    ]
    neural_beside_polar(np.random.default_rng(0))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())

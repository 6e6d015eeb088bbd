import json

import numpy as np
import pytest

from semlink.phy.codes import CODES
from semlink.phy.codes.ldpc import LdpcCode
from semlink_lab.benchmarks.codes import bpsk_llr

LDPC = {name: code for name, code in CODES.items() if isinstance(code, LdpcCode)}


def frame_error_rate(code, ebn0_db, frames):
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (frames, code.capacity), np.uint8)
    llr = bpsk_llr(code.encode(bits), code.capacity, ebn0_db, rng)
    return (code.decode(llr, code.capacity) != bits).any(axis=1).mean()


def test_the_matrices_are_the_standards(standards_dir):
    tables = json.loads((standards_dir / "ieee80211n_ldpc.json").read_text())["codes"]
    expected = {f"ldpc-{table['n']}-{table['rate']}": table["base_matrix"] for table in tables}
    assert {name: code.base_matrix.tolist() for name, code in LDPC.items()} == expected


def test_the_standards_worked_example(standards_dir):
    example = json.loads((standards_dir / "ieee80211n_ldpc_annex_example.json").read_text())

    def bits(key):
        return np.array([[*map(int, example[key])]], np.uint8)

    code = CODES["ldpc-1944-3/4"]
    np.testing.assert_array_equal(code.encode(bits("encoder_input_bits")), bits("codeword_bits"))
    # The standard shortens as we do, and then punctures the last parity bits.
    shortened = code.encode(bits("scrambled_bits"))
    np.testing.assert_array_equal(shortened[:, : -example["n_punctured"]], bits("transmitted_bits"))


@pytest.mark.parametrize("code", LDPC.values(), ids=LDPC)
def test_codewords_satisfy_every_check(code):
    bits = np.random.default_rng(0).integers(0, 2, (5, code.capacity), np.uint8)
    coded = code.encode(bits)
    np.testing.assert_array_equal(coded[:, : code.capacity], bits)
    assert not (coded @ code.parity_check_matrix().T % 2).any()


def test_a_long_block_is_shared_evenly():
    code = CODES["ldpc-648-1/2"]
    bits = np.random.default_rng(0).integers(0, 2, (1, 650), np.uint8)
    parts = [code.encode(part) for part in np.split(bits, [216, 433], axis=1)]
    np.testing.assert_array_equal(code.encode(bits), np.hstack(parts))


def test_648_540_at_4_db():
    assert frame_error_rate(CODES["ldpc-648-5/6"], 4.0, 20_000) <= 1.2e-2


@pytest.mark.parametrize("code", LDPC.values(), ids=LDPC)
def test_erasures_are_filled_and_a_confident_error_is_overruled(code):
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (20, code.capacity), np.uint8)
    llr = np.where(code.encode(bits), -1e9, 1e9)
    erased = np.where(rng.random(llr.shape) < 0.5 * (1 - code.rate), 0, llr)
    np.testing.assert_array_equal(code.decode(erased, code.capacity), bits)
    llr[np.arange(20), rng.integers(0, code.length, 20)] *= -1
    np.testing.assert_array_equal(code.decode(llr, code.capacity), bits)

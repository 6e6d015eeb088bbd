import binascii
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink.core.arrays import from_bits, unpack
from semlink.errors import InvalidInputError
from semlink.phy.codes.crc import CRCS, crc


def value(bits, name):
    return int(from_bits(crc(bits, name), CRCS[name].width)[0])


@pytest.mark.parametrize(("name", "check"), [("crc16", 0x29B1), ("crc24", 0x21CF02), ("crc32", 0xFC891918)])
def test_catalogue_check_values(name, check):
    assert value(unpack(b"123456789"), name) == check


@pytest.mark.parametrize("name", ["crc6", "crc11"])
def test_5g_check_values(name, standards_dir):
    table = json.loads((standards_dir / "nr_polar.json").read_text())["crc"]
    assert value(unpack(b"123456789"), name) == int(table[name.upper()]["check_123456789_hex"], 16)


@given(st.binary(max_size=300))
def test_against_the_standard_library(data):
    assert value(unpack(data), "crc16") == binascii.crc_hqx(data, 0xFFFF)
    # zlib's CRC-32 is the same one with every byte, and the result, read backwards.
    mirrored = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    assert from_bits(crc(mirrored, "crc32")[::-1], 32)[0] == binascii.crc32(data)


@pytest.mark.parametrize("name", CRCS)
@given(st.lists(st.integers(0, 1), max_size=70))
def test_any_length_against_a_shift_register(name, bits):
    width, polynomial, state, final_xor = CRCS[name]
    for bit in bits:
        state = (state << 1) % (1 << width) ^ polynomial * (state >> (width - 1) ^ bit)
    assert value(np.array(bits, np.uint8), name) == state ^ final_xor


@pytest.mark.parametrize("name", ["crc16", "crc24", "crc32"])
def test_zeros_neither_pass_nor_hide_their_number(name):
    values = [value(np.zeros(length, np.uint8), name) for length in range(1, 500)]
    assert 0 not in values and len(set(values)) == len(values)


def test_batch_axes():
    bits = np.random.default_rng(0).integers(0, 2, (2, 3, 45), np.uint8)
    np.testing.assert_array_equal(crc(bits, "crc24"), [[crc(row, "crc24") for row in rows] for rows in bits])
    assert crc(bits[:0], "crc24").shape == (0, 3, 24)


def test_an_unknown_name():
    with pytest.raises(InvalidInputError, match="crc7"):
        crc(np.zeros(8, np.uint8), "crc7")

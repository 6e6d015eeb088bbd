"""No two purposes share a random stream, and the streams of released versions stay as they were."""

import numpy as np
import pytest

import semlink
from semlink.channel.impairment import IMPAIRMENTS
from semlink.core import randomness
from semlink.core.randomness import generator, named_purpose, scheme_generator
from semlink.core.ziggurat import standard_normal
from semlink.errors import PluginError

SEED, ITEM = 5, 2
NAMES = ("FADING", "NOISE", "ERASURE", "PAYLOAD", "FEEDBACK")


def first(rng):
    return rng.bytes(16)


def test_every_stream_of_a_transmission_is_its_own():
    purposes = [getattr(randomness, name) for name in NAMES] + list(map(named_purpose, IMPAIRMENTS.all()))
    streams = [generator(SEED, purpose, ITEM, burst) for purpose in purposes for burst in range(8)]
    streams += [scheme_generator(SEED, ITEM, number) for number in range(100)]
    assert len(set(map(first, streams))) == len(streams)
    with pytest.raises(ValueError, match="must be 0 or more, not -2"):
        scheme_generator(SEED, ITEM, -2)


def test_seeded_results_stay_as_released():
    assert [getattr(randomness, name) for name in NAMES] == [0, 1, 2, 16, 17]
    for number in range(13):
        released = np.random.SFC64(np.array([SEED, 0, ITEM, 0, 3 + number, 0, 0], "u4"))
        assert first(scheme_generator(SEED, ITEM, number)) == first(np.random.Generator(released))


def test_two_impairments_whose_names_have_one_crc_are_refused():
    def named(name):
        return type(name, (semlink.Impairment,), {"name": name, "apply": lambda _, samples, __: samples})

    try:
        semlink.register(named("plumless"))
        with pytest.raises(PluginError, match="buckeroo would share a random stream with plumless"):
            semlink.register(named("buckeroo"))
    finally:
        IMPAIRMENTS.drop_plugins()


def test_the_fast_gaussian_values_are_numpys_and_leave_the_generator_where_numpy_does():
    ours, numpys = (generator(SEED, randomness.NOISE, ITEM) for _ in range(2))
    for shape in ((3,), (1001, 1001), (1025,), (0,), (2, 4096)):  # an odd count leaves half an output unused
        assert np.array_equal(standard_normal(ours, shape), numpys.standard_normal(shape, np.float32))
    assert first(ours) == first(numpys)
    other = standard_normal(np.random.default_rng(SEED), (5000,))
    assert np.array_equal(other, np.random.default_rng(SEED).standard_normal(5000, np.float32))

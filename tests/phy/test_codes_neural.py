import numpy as np
import pytest
from scipy.stats import norm

from semlink.phy.codes import CODES
from semlink.phy.codes.neural import NeuralCode
from semlink_lab.benchmarks.codes import bpsk_llr

MESSAGES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)


def test_decoding_is_maximum_likelihood():
    code = CODES["neural"]
    llr = (2 * np.random.default_rng(0).integers(-200, 200, (3000, 16)) + 1) / 256
    scores = llr @ (1 - 2.0 * code.encode(MESSAGES)).T
    chosen = np.packbits(code.decode(llr, 8), axis=1)
    np.testing.assert_array_equal(np.take_along_axis(scores, chosen, axis=1)[:, 0], scores.max(axis=1))


def test_it_gains_over_uncoded_bpsk_and_keeps_to_its_union_bound():
    code, rng, ebn0 = CODES["neural"], np.random.default_rng(0), 10**0.5
    bits = rng.integers(0, 2, (100_000, 8), np.uint8)
    errors = (code.decode(bpsk_llr(code.encode(bits), 8, 5.0, rng), 8) != bits).any(axis=1).mean()
    words = code.encode(MESSAGES)
    distances = (words[:, None] != words).sum(axis=2)[~np.eye(256, dtype=bool)]
    bound = norm.sf(np.sqrt(distances * ebn0)).sum() / 256
    assert 0.5 * bound < errors < 1.1 * bound
    assert errors < 0.1 * (1 - norm.cdf(np.sqrt(2 * ebn0)) ** 8)


@pytest.mark.slow
def test_training_writes_graphs_that_serve(tmp_path):
    pytest.importorskip("torch")
    from semlink_lab.training.neural_code import learn_symbols, train_neural_code

    train_neural_code(tmp_path, steps=100)
    code = NeuralCode(tmp_path)
    coded = code.encode(MESSAGES)
    np.testing.assert_array_equal(coded, learn_symbols(100, 0).numpy() < 0)
    np.testing.assert_array_equal(code.decode(1 - 2.0 * coded, 8), MESSAGES)

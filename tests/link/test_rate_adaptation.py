"""The compiled rate search and the MCS choice, against the plain formulas that they stand for."""

import math
from bisect import bisect_left
from statistics import NormalDist

import numpy as np
import pytest

from semlink.link.adaptation import mcs, rate_search
from semlink.link.adaptation.rates import MAX_RATES
from semlink.link.csi.state import ChannelState
from semlink.link.framing.burst_header import NUM_STEPS, coded_bits
from semlink.phy.coded_modulation import segmentation
from semlink.phy.codes import CODES
from semlink.phy.codes.thresholds import nr_required_information, nr_tables
from semlink.phy.qam import MODULATIONS

RNG = np.random.default_rng
PLAIN_QPSK = (2.0, 0.0, 0.0)


def least_step(num_bits, enough):
    most = 2 * (rate_search.MAX_SLOTS_A_BIT * num_bits + rate_search.SPARE_SLOTS)
    last = bisect_left(range(NUM_STEPS), most, key=lambda step: coded_bits(num_bits, step)) - 1
    return bisect_left(range(last), True, key=lambda step: enough(coded_bits(num_bits, step)))


@pytest.mark.parametrize("chance", [0.5, 0.4, 0.1, 2e-3, 1e-6, 1e-12])
def test_the_normal_quantile(chance):
    assert rate_search.normal_quantile(chance) == pytest.approx(NormalDist().inv_cdf(chance), abs=1e-13)


@pytest.mark.parametrize("seed", range(20))
def test_a_first_try_takes_the_least_step_that_meets_its_target(seed):
    rng = RNG(seed)
    num_bits, information, loss = int(2 ** rng.uniform(5, 15)), rng.random() ** 2, 10 ** -rng.uniform(1, 4)

    def enough(length):
        graph, count = segmentation(num_bits, length)
        median, tail = (
            nr_required_information(graph, -(-num_bits // count), min(num_bits / length, 1), bler)
            for bler in (1 - 0.5 ** (1 / count), loss / count)
        )
        return num_bits <= MAX_RATES[graph] * length and information >= median + math.hypot(
            tail - median, 0.01
        )

    found = rate_search.first_step(num_bits, information, 0.01, loss, 0, PLAIN_QPSK, nr_tables())
    assert found == least_step(num_bits, enough)


@pytest.mark.parametrize("seed", range(20))
def test_a_retry_takes_the_least_step_that_makes_up_the_missing_information(seed):
    rng = RNG(seed)
    graph, size, (held, information) = 1 + seed % 2, int(rng.integers(300, 3800)), rng.random(2)
    capped = min(held, nr_required_information(graph, size, 0.5, 0.5))

    def enough(more):
        needed = nr_required_information(graph, size, size / (2 * size + more), 0.002, 0.5)
        return capped * 2 * size + information * more >= needed * (2 * size + more)

    found = rate_search.retry_step(
        size, (graph, size, 1), 2 * size, held, information, 0.002, 0.5, 2.0, nr_tables()
    )
    assert found == least_step(size, enough)


@pytest.mark.parametrize("num_bits", [48, 1000])
@pytest.mark.parametrize("snr_db", [-3, 4, 12, 25])
def test_the_mcs_is_the_shortest_that_the_channel_supports(num_bits, snr_db):
    state = ChannelState(np.arange(64), snr_db + RNG(0).normal(0, 4, 64))
    slots = {
        (modulation, name): code.coded_length(num_bits) / modulation.bits
        for modulation in MODULATIONS.values()
        for name, code in CODES.items()
        if name.startswith(("ldpc", "polar"))
        and code.required_information(num_bits) <= modulation.information(state.snr_db - 1).mean()
    }
    plan = mcs.header_plan(state, num_bits, 0, 1)
    modulation, code = MODULATIONS[plan.header_modulation], CODES[plan.header_code]
    assert slots[modulation, code.name] == min(slots.values())

"""In one process the two ends hold the same objects, and a user's code must not be able to tell."""

from typing import Annotated

import numpy as np
import pytest
from pydantic import AfterValidator, Field

import semlink
from helpers import CAT, as_dict, comparable, read_changed, read_frame, repeat, setup_for, tapped
from semlink.errors import PluginError
from semlink.session.shared_work import SharedWork
from semlink.session.transmission import transmit_batch


def register(own_plan=semlink.Config, plan=None, at_tx=lambda context: None, at_rx=lambda *_: None):
    @semlink.register
    class Mine(semlink.SymbolScheme):
        name = "mine"
        Plan = own_plan

        def plan(self, context):
            return own_plan() if plan is None else plan

        def encode(self, source, context):
            at_tx(context)
            return semlink.Encoded([semlink.Analog(np.ones(300, complex))])

        def decode(self, observation, context):
            at_rx(observation, context)
            return semlink.Decoded(reason="it only listens")


def test_rx_gets_the_same_plan_in_process_as_through_json():
    class Plan(semlink.Config):
        pair: tuple[int, int] = (0, 0)
        name: bytes = b""
        doubled: Annotated[int, AfterValidator(lambda value: 2 * value)] = 0
        hidden: list[int] = Field([], exclude=True)

    seen = []
    register(
        Plan,
        Plan(pair=(1, 2), name=b"ab", doubled=1),
        at_tx=lambda context: context.plan.hidden.append(7),
        at_rx=lambda _, context: seen.append(context.plan),
    )
    read_changed(read_frame(as_dict(tapped(CAT, scheme="mine")[1].at_rx[0])))
    assert seen[0] == seen[1] and (seen[0].pair, seen[0].name, seen[0].hidden) == ((1, 2), b"ab", [])


class Raw(semlink.Config):
    table: bytes = b""


@pytest.mark.parametrize(
    ("plan", "cause"), [(Raw(table=b"\xff"), "a Plan that JSON cannot hold"), ({}, "dict as its plan")]
)
def test_a_plan_that_could_not_cross_http_is_refused_in_process(plan, cause):
    register(Raw, plan)
    with pytest.raises(PluginError, match=cause):
        repeat(CAT, 1, scheme="mine")


@pytest.mark.parametrize("csi", ["estimated", "none"])
def test_a_scheme_that_changes_its_csi_changes_no_other_transmission(csi):
    seen = []

    def meddle(state):
        seen.append(state.snr_db.max())
        state.snr_db[:] -= 3
        state.subcarriers[:] = np.roll(state.subcarriers, 1)

    before = comparable(repeat(CAT, 1, scheme="analog", csi=csi)[0])
    register(at_tx=lambda context: meddle(context.csi), at_rx=lambda heard, _: meddle(heard.state))
    setup, shared = setup_for(CAT, scheme="mine", csi=csi), SharedWork()
    for _ in range(2):
        transmit_batch(setup, [CAT, CAT], [0, 0], shared=shared)
    assert len(set(seen)) == 1
    assert comparable(repeat(CAT, 1, scheme="analog", csi=csi)[0]) == before


def test_a_decoder_that_works_in_place_moves_neither_the_evm_nor_the_probe():
    scale = [1]
    register(at_rx=lambda observation, _: np.multiply(observation.symbols, scale[0], out=observation.symbols))
    plain = comparable(repeat(CAT, 1, scheme="mine", probe=True)[0])
    scale[0] = 5
    assert comparable(repeat(CAT, 1, scheme="mine", probe=True)[0]) == plain


def test_the_noise_is_not_added_to_an_array_that_an_impairment_keeps():
    kept = {}

    @semlink.register
    class Mute(semlink.Impairment):
        name = "mute"

        class Config(semlink.Config):
            mute: bool = False

        def apply(self, samples, context):
            return kept.setdefault(samples.shape, np.zeros_like(samples))

    semlink.transmit(text="hello", mute=True, seed=1)
    assert kept and not any(silence.any() for silence in kept.values())


def test_a_codec_s_length_may_follow_the_link_from_one_call_to_the_next():
    @semlink.register
    class Wider(semlink.ArrayCodec):
        name = "wider"
        unit_energy = True

        def encode(self, source, context):
            return np.ones(10 * context.link.num_rx, complex)

        def decode(self, symbols, snr, context):
            return np.zeros(context.shape)

    fields = {"array": np.arange(64.0), "scheme": "wider", "csi": "none", "seed": 1}
    assert [semlink.transmit(num_rx=n, **fields).cost.channel_uses for n in (1, 2)] == [10, 20]

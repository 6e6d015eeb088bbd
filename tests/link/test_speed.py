"""`speed_kmh` and `carrier_hz` are another way to give `doppler_hz`."""

import pytest

import semlink
from helpers import comparable, random_bits, setup_for
from semlink.sources.source import Source

PAYLOAD = Source(payload=random_bits(200))


def doppler_hz(**fields):
    return setup_for(PAYLOAD, **fields).channel.doppler_hz


@pytest.mark.parametrize(
    ("fields", "expected"),
    [({"speed_kmh": 60}, 194.579), ({"speed_kmh": 3, "carrier_hz": 28e9}, 77.8316), ({"speed_kmh": 0}, 0)],
)
def test_the_shift_is_the_speed_times_the_carrier_over_c(fields, expected):
    assert doppler_hz(**fields) == pytest.approx(expected, rel=1e-5)


def test_a_speed_gives_the_setup_of_its_doppler():
    shared = {"feedback_delay_ms": 4, "seed": 1}
    by_doppler = setup_for(PAYLOAD, doppler_hz=doppler_hz(speed_kmh=30), **shared)
    assert setup_for(PAYLOAD, speed_kmh=30, **shared) == by_doppler


def test_a_session_keeps_its_doppler_however_it_is_given():
    token = semlink.transmit(text="x", speed_kmh=3, session="new", seed=1).session.token
    by_speed = semlink.transmit(text="x", speed_kmh=3, session=token)
    by_doppler = semlink.transmit(text="x", doppler_hz=doppler_hz(speed_kmh=3), session=token)
    assert comparable(by_speed) == comparable(by_doppler)
    for changed in ({"speed_kmh": 4}, {"speed_kmh": 3, "carrier_hz": 2e9}, {}):
        with pytest.raises(semlink.InvalidInputError, match="a session keeps one fade"):
            semlink.transmit(text="x", session=token, **changed)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"speed_kmh": 3, "doppler_hz": 10}, "give doppler_hz or speed_kmh, not both"),
        ({"speed_kmh": 3, "doppler_hz": 0}, "give doppler_hz or speed_kmh, not both"),
        ({"carrier_hz": 2e9}, "carrier_hz needs speed_kmh"),
        ({"carrier_hz": 2e9, "doppler_hz": 10}, "carrier_hz needs speed_kmh"),
        ({"speed_kmh": 3, "carrier_hz": 3.5}, "carrier_hz: .* greater than or equal to 1000"),
        ({"speed_kmh": 309}, "speed_kmh can be at most 308.358 .* Doppler shift of 1000 Hz"),
        ({"speed_kmh": 3, "channel": "awgn"}, "speed_kmh cannot be used with channel=awgn"),
        ({"speed_kmh": 3, "channel": "bsc"}, "speed_kmh cannot be used with channel=bsc"),
        ({"feedback_delay_ms": 2}, "needs doppler_hz or speed_kmh"),
    ],
)
def test_what_cannot_be_honoured_is_refused(fields, message):
    with pytest.raises(semlink.InvalidInputError, match=message):
        setup_for(PAYLOAD, **fields)


def test_a_sweep_of_speeds_bounds_the_losses_only_when_still():
    result = semlink.sweep(fields={"payload_bits": 100}, grid={"speed_kmh": [0, 30]}, frames=4, seed=1)
    assert [(point.x, point.max_loss_rate is None) for point in result.points] == [(0, False), (30, True)]

"""Faults in the middle of a trial: callers learn which peer is gone, and the trial ends with the same numbers."""

import time

import httpx
import pytest

from deploy.engine.compose import until
from deploy.engine.trial import Trial
from semlink.core.settings import Settings

TIMELY_S = 2 * Settings.model_fields["peer_timeout_s"].default
"""A peer may be silent for its timeout before it counts as gone; the rest is for a busy machine."""


def assert_callers_are_told(stack, trial, peer):
    start = time.monotonic()
    response = stack.http.post("/transmit", data={"text": "anyone there?"})
    assert time.monotonic() - start < TIMELY_S
    assert response.status_code in (502, 503, 504)
    assert response.json()["detail"].startswith(f"{peer} ")
    assert stack.http.get("/readyz").status_code == 503
    until(lambda: (trial.read()["detail"] or "").startswith(f"{peer} "))
    assert trial.read()["state"] == "waiting"


@pytest.mark.parametrize("peer", ["rx", "channel"])
def test_a_peer_is_killed(stack, undisturbed, peer):
    container = stack.container(peer)
    trial = Trial(stack).wait_until_begun()
    container.kill()
    try:
        assert_callers_are_told(stack, trial, peer)
    finally:
        container.start()
    assert trial.results() == undisturbed


def test_tx_crashes_and_docker_restarts_it(stack, undisturbed):
    tx = stack.container("tx")
    trial = Trial(stack).wait_until_begun()
    assert not trial.is_done()
    tx.exec_run(["sh", "-c", "kill -KILL $(cat /proc/1/task/1/children)"], detach=True)
    until(lambda: stack.container("tx").attrs["RestartCount"])
    assert trial.results() == undisturbed


def test_rx_is_cut_off_the_network(stack, undisturbed):
    network, rx = stack.engine.networks.get(stack.network), stack.container("rx")
    trial = Trial(stack).wait_until_begun()
    network.disconnect(rx)
    try:
        assert_callers_are_told(stack, trial, "rx")
    finally:
        network.connect(rx, aliases=["rx"])
    assert trial.results() == undisturbed


def test_down_and_up_again(stack, undisturbed, own_settings):
    trial = Trial(stack).wait_until_begun()
    assert not trial.is_done()
    stack.down()
    assert stack.containers() == []
    with pytest.raises(httpx.TransportError):
        trial.read()
    stack.up(**own_settings)
    assert trial.results() == undisturbed
    assert b'"route": "/propagate"' in stack.container("channel").logs(), (
        "the trial ended before the stack did"
    )

"""`--profile cluster`: tx runs trials on Dask workers that share no folder of the user's with it."""

import pytest

from deploy.engine.trial import Trial


@pytest.fixture
def stack(compose, undisturbed, own_settings):
    compose.up(profile="cluster", **own_settings)
    return compose


def test_the_workers_run_the_trial_with_the_same_numbers(stack, undisturbed):
    for container in (*stack.containers("worker"), stack.container("scheduler")):
        assert all(
            mount["Destination"].startswith("/var/lib/semlink/") for mount in container.attrs["Mounts"]
        )
        assert not any(container.ports.values())
    channel = stack.container("channel")
    calls = channel.logs().count(b"/propagate")
    assert Trial(stack).results() == undisturbed
    assert channel.logs().count(b"/propagate") == calls


def test_killing_a_worker_changes_no_number(stack, undisturbed):
    worker, _ = stack.containers("worker")
    trial = Trial(stack).wait_until_begun()
    worker.kill()
    assert not trial.is_done()
    assert trial.results() == undisturbed

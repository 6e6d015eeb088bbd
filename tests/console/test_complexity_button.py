"""The console's complexity table."""

import pytest

pytestmark = pytest.mark.slow


def test_the_button_measures_the_trial_that_is_shown(visit, url, post_trial):
    trial = post_trial(series=[{"name": "mine", "payload_bits": 8}])
    console = visit(url, f"/#trials?trial={trial['id']}")
    assert b"raggedright mine" in console.saved("Complexity table")

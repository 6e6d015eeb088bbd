"""The bounded store of recent arrays."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from semlink.core.memo import RecentArrays


def test_the_oldest_arrays_make_room_and_an_oversized_one_is_not_kept():
    recent = RecentArrays(25)
    for key in "abac":
        recent.store(key, np.zeros(10, np.uint8))
    assert [key for key in "abc" if recent.get(key) is not None] == ["a", "c"]
    recent.store("d", np.zeros(26, np.uint8))
    assert recent.get("d") is None


def test_no_caller_can_change_what_is_stored():
    recent, array = RecentArrays(100), np.zeros(3)
    recent.store("a", array)
    array[0] = recent.get("a")[1] = 1
    assert not recent.get("a").any()


def test_threads_that_want_one_array_make_it_once():
    recent, made, together = RecentArrays(1000), [], threading.Barrier(4)

    def make():
        made.append(time.sleep(0.05))
        return np.arange(3)

    def want(_):
        together.wait()
        return recent.made_once("key", make).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(want, range(4))) == [[0, 1, 2]] * 4
    assert len(made) == 1

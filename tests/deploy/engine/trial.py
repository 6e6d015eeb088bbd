"""One trial, on the mounted task and data set, that the tests run again and again under different faults."""

from deploy.engine.compose import until

SPEC = {
    "dataset": "pets",
    "fields": {"task": "mine"},
    "grid": {"allocator": ["eam", "dppo"]},
    "frames": 3000,
    "seed": 1,
}
"""It must last for seconds, so that a fault falls in the middle."""


class Trial:
    def __init__(self, stack, spec=SPEC):
        self._http = stack.http
        self._path = "/trials/" + stack.http.post("/trials", json=spec).raise_for_status().json()["id"]

    def read(self):
        trial = self._http.get(self._path).raise_for_status().json()
        assert trial["state"] != "failed", trial["detail"]
        return trial

    def wait_until_begun(self):
        until(lambda: self.read()["progress"]["done"])
        return self

    def is_done(self):
        return self.read()["state"] == "done"

    def results(self):
        until(self.is_done)
        return self.read()["results"]

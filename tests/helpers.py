"""What several test files need."""

import json
import time
from dataclasses import replace

import numpy as np
import skimage.data

from semlink.service import frames
from semlink.session import air, receiver
from semlink.session.messages import Frame
from semlink.session.route import LocalRoute
from semlink.session.router import resolve
from semlink.session.transmission import transmit_batch
from semlink.sources.image import images
from semlink.sources.source import Source


def photo(name):
    """One of scikit-image's own pictures, as a centre square."""
    return images.read(images.to_png(getattr(skimage.data, name)()))


CAT, COFFEE = Source(photo("chelsea")), Source(photo("coffee"))


def random_bits(count, seed=0):
    return np.random.default_rng(seed).integers(0, 2, count, np.uint8)


def setup_for(source, **fields):
    return resolve({"seed": 1} | fields, *source.parts)


def repeat(source, count, route=None, **fields):
    """The replies for one source over `count` draws of the channel."""
    return transmit_batch(setup_for(source, **fields), [source] * count, range(count), route)


def mean_and_margin(values):
    """The mean, and four standard errors of it."""
    values = np.asarray(values, float)
    return values.mean(), 4 * values.std(ddof=1) / np.sqrt(len(values))


def until(condition):
    """The condition's first true value. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def comparable(reply):
    return reply.model_dump(exclude={"id", "timing_ms"})


class Tap(LocalRoute):
    """Keeps the soundings that reach rx, and the data frames as tx sends them and as they reach rx."""

    def __init__(self):
        self.soundings, self.sent, self.at_rx = [], [], []

    def sound(self, request):
        def measure(frame):
            self.soundings.append(frame)
            return receiver.measure(frame)

        return air.sound(request, measure)

    def propagate(self, request):
        def receive(frame):
            self.at_rx.append(frame)
            return receiver.receive(frame)

        self.sent.append(request)
        return air.propagate(request, receive)


def as_dict(message):
    """A message between the services, as its JSON holds it."""
    return json.loads(frames.to_json(message))


def read_frame(fields):
    """A frame from JSON, checked as rx's route checks it."""
    frames.check_frame(frame := frames.from_json(json.dumps(fields), Frame))
    return frame


def without_samples(frame):
    fields = as_dict(frame)
    return fields | {"batches": [batch | {"samples": None} for batch in fields["batches"]]}


def read_changed(frame, **changes):
    """What rx reads from a frame's first batch, with these of its fields replaced."""
    return receiver.receive(replace(frame, batches=[replace(frame.batches[0], **changes)]))[0].readouts


def tapped(source, **fields):
    tap = Tap()
    return repeat(source, 1, tap, **fields)[0], tap

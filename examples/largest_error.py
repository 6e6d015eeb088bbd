"""A metric in one file. With this folder as SEMLINK_PLUGINS_DIR, every reply and trial with pictures has it."""

import numpy as np

import semlink


@semlink.register
class LargestError(semlink.Metric):
    name = "largest_error"
    label = "Largest pixel error"
    least, most = 0, 255

    def measure(self, sent: np.ndarray, received: np.ndarray, reply: semlink.Reply) -> float:
        return np.abs(sent.astype(int) - received).max()

"""A scheme in one file. Try `semlink check examples/thumbnail.py`, or put the file in SEMLINK_PLUGINS_DIR."""

import numpy as np
from PIL import Image

import semlink


@semlink.register
class Thumbnail(semlink.ImageCodec):
    """A smaller copy of the picture, as amplitudes."""

    name = "thumbnail"

    class Config(semlink.Config):
        gamma: float = 1.0

    def size(self, context):
        """The largest width and height whose three colours fit, at two values a symbol."""
        shrink = min((2 * context.channel_uses / (3 * context.width * context.height)) ** 0.5, 1)
        return max(int(context.width * shrink), 1), max(int(context.height * shrink), 1)

    def encode(self, image, context):
        small = np.asarray(Image.fromarray(image).resize(self.size(context), Image.Resampling.BOX))
        values = (small.ravel() / 255) ** self.config.gamma - 0.5
        return np.pad(values, (0, len(values) % 2)).view(complex)

    def decode(self, symbols, snr, context):
        width, height = self.size(context)
        values = (symbols * snr / (1 + snr)).astype(complex).view(float)[: 3 * width * height]
        small = 255 * (values + 0.5).clip(0, 1) ** (1 / self.config.gamma)
        picture = Image.fromarray(small.round().astype(np.uint8).reshape(height, width, 3))
        return np.asarray(picture.resize((context.width, context.height), Image.Resampling.BICUBIC))

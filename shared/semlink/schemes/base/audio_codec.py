"""The easy way to write an analog scheme for speech."""

from semlink.schemes.base.codec import Codec


class AudioCodec(Codec):
    """A `Codec` from float32 [samples], mono and of full scale 1, and back to as many floats, aligned in time.

    `context.size` has the clip's `sample_rate_hz` and `duration_s`. The rate is the field `audio_rate_hz`, and a model
    that needs another than 16 kHz puts that in its `defaults`.

    >>> import numpy as np, semlink
    >>> @semlink.register
    ... class SamplePairs(semlink.AudioCodec):
    ...     name = "sample-pairs"
    ...     def encode(self, clip, context):
    ...         return clip[0::2] + 1j * clip[1::2]
    ...     def decode(self, symbols, snr, context):
    ...         return np.column_stack([symbols.real, symbols.imag]).ravel()
    >>> tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(1600) / 16000)
    >>> reply = semlink.transmit(audio=(tone, 16000), scheme="sample-pairs", channel="ideal")
    >>> reply.audio.duration_s, np.allclose(reply.audio.samples, tone, atol=0.01)
    (0.1, True)
    """

    source_kind = "audio"

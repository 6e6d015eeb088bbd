"""Every error that semlink raises on purpose. A frame that the channel destroys is a result, not an error."""


class SemlinkError(Exception):
    """A failure whose message is fit to show to the user. `status` is its HTTP status."""

    status = 500


class InvalidInputError(SemlinkError, ValueError):
    """A field, file or frame breaks a rule."""

    status = 422


class TooLargeError(InvalidInputError):
    """An input is past a stated limit."""

    status = 413


class NotFoundError(SemlinkError):
    """No such trial or data set."""

    status = 404


class ConflictError(SemlinkError):
    """Two parties disagree, such as tx and rx holding different bundles of one task."""

    status = 409


class PeerError(SemlinkError):
    """Another service is down, slow, or answered nonsense."""

    status = 502


class UnavailableError(SemlinkError):
    """The work cannot be done now, and a retry may succeed: overload, a missing model, a full disk."""

    status = 503

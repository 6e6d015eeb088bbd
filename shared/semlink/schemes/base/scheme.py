"""What every scheme declares: its name, its fields, what it takes and what it returns."""

import inspect
from abc import ABC
from typing import Any, ClassVar, Self

from semlink.core import config
from semlink.core.decoded import Decoded
from semlink.errors import PluginError
from semlink.plugins.registry import Extension, Registry
from semlink.radio.config import Coding
from semlink.schemes.base.context import Context
from semlink.schemes.base.link_config import Budget, LinkConfig
from semlink.sources.image.fields import Content
from semlink.sources.kind import KINDS, SourceKind
from semlink.sources.source import Source

SCHEMES: Registry["Scheme"] = Registry("scheme", "semlink.schemes")
"""By `name/profile`."""
OPTIONAL_FIELDS = {name for owner in (Coding, Budget, Content) for name in owner.model_fields}
"""The link's fields that a scheme honours only if its `defaults` name them."""
PICTURE_DEFAULTS: dict[str, Any] = {
    "max_side": 2048,
    "bandwidth_ratio": 1 / 12,
    "max_channel_uses": None,
    "task": None,
}
"""For a scheme that sends a whole picture. With a `task`, rx also classifies what arrives."""
IMAGE, PAYLOAD = "image", "payload"


class Scheme(Extension, ABC):
    """One profile of one scheme. Write one as a Codec, ImageCompressor, SymbolScheme or PacketScheme.

    tx and rx each build their own object, once for each `config`, and may use it from several threads. So
    `__init__`, which takes no arguments, is the place to load a model.
    """

    registry = SCHEMES
    profile: ClassVar[str] = "tuned"
    Config: ClassVar[type[config.Config]] = config.Config
    """Its own fields, whose values are `self.config`."""
    defaults: ClassVar[dict[str, Any]] = PICTURE_DEFAULTS
    """Those of the link's `OPTIONAL_FIELDS` that it honours, with their defaults. Any other is refused."""
    source_kind: ClassVar[str] = IMAGE
    """The name of the kind of source that it sends. Its `defaults` and `returns` follow."""
    needs_image: ClassVar[bool] = True
    """False is short for `source_kind = "payload"`."""
    takes_payload: ClassVar[bool] = False
    """It can carry a payload: alone, or beside its source."""
    needs_payload: ClassVar[bool] = False
    returns: ClassVar[tuple[str, ...]] = ("image",)
    """Which of its source and `features` it returns. A task adds a `prediction`, a payload `payload`."""
    radio_only: ClassVar[bool] = False
    single_carrier: ClassVar[bool] = False
    spreads_batches: ClassVar[bool] = False
    """It spreads the work on a batch of small sources over the cores itself, so a sweep sends one at a time."""
    sent_singly: ClassVar[bool] = False
    """One source may take minutes, so a trial passes rx one in each call."""
    erasable: ClassVar[bool] = False
    """It honours `packet_loss`."""
    is_default: ClassVar[bool] = False
    """It is chosen when a request brings just the inputs that it needs, and names no scheme."""
    selected_by: ClassVar[frozenset[str]] = frozenset()
    """Giving one of these fields selects this profile."""
    warm_up_fields: ClassVar[tuple[dict[str, Any], ...]] = ()
    """tx and rx each make one transmission with each of these when they start, so that no request waits."""

    config: Any

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        declared = {name for base in cls.__mro__ if base is not Scheme for name in vars(base)}
        inherited = next(base.source_kind for base in cls.__mro__[1:] if issubclass(base, Scheme))
        nearest = next(base for base in cls.__mro__ if {"source_kind", "needs_image"} & vars(base).keys())
        if "source_kind" not in vars(nearest) and cls.needs_image != (cls.source_kind == IMAGE):
            cls.source_kind = IMAGE if cls.needs_image else PAYLOAD
        cls.source_kind, cls.needs_image = cls.source_kind, cls.source_kind == IMAGE
        returns = (cls.source_kind if part in (IMAGE, inherited) else part for part in cls.returns)
        cls.returns = tuple(part for part in returns if part != PAYLOAD)
        if not cls.needs_image:
            cls.defaults = _without_a_picture(cls, inherited)
        if cls.source_kind == PAYLOAD and "needs_payload" not in declared:
            cls.needs_payload = cls.takes_payload or "takes_payload" not in declared
        if cls.needs_payload:
            cls.takes_payload = True

    @classmethod
    def key(cls) -> str:
        return f"{cls.name}/{cls.profile}"

    @classmethod
    def kinds(cls) -> list[type[SourceKind]]:
        """That of its source, and then that of any payload beside it."""
        known = KINDS.all()
        return [known[name] for name in dict.fromkeys([cls.source_kind, *[PAYLOAD] * cls.takes_payload])]

    @classmethod
    def takes(cls) -> list[type[SourceKind]]:
        return [kind for kind in cls.kinds() if kind.name != PAYLOAD or cls.takes_payload]

    @classmethod
    def needs(cls) -> list[type[SourceKind]]:
        return [kind for kind in cls.kinds() if kind.name != PAYLOAD or cls.needs_payload]

    @classmethod
    def returns_kind(cls, kind: type[SourceKind]) -> bool:
        """Whether rx always has a source of this kind to rebuild."""
        return cls.needs_payload if kind.name == PAYLOAD else kind.name in cls.returns

    @classmethod
    def summary(cls) -> str:
        """The first sentence of the class's own docstring."""
        return inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0].replace("\n", " ")

    @classmethod
    def check_definition(cls) -> None:
        if not hasattr(cls, "encode"):
            raise PluginError(f"{cls.title()} must be a Codec, ImageCompressor, SymbolScheme or PacketScheme")
        if cls.source_kind not in KINDS.all():
            raise PluginError(
                f"{cls.title()} must have a source_kind among {', '.join(KINDS.all())}; register its kind first"
            )
        if unknown := sorted(
            cls.defaults.keys() - OPTIONAL_FIELDS - cls.kinds()[0].Config.model_fields.keys()
        ):
            raise PluginError(
                f"{cls.title()} has {unknown[0]} in its defaults; its own fields go in its Config"
            )

    @classmethod
    def create(cls, values: config.Config) -> Self:
        scheme = cls.__new__(cls)
        scheme.config = values
        with cls.blamed("__init__"):
            cls.__init__(scheme)
        return scheme

    @classmethod
    def is_analog(cls, values: Any, is_blind: bool) -> bool:
        """Whether it is sure to send symbols of its own under this `Config`. `is_blind`: tx will not know the fade."""
        return True

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Its fields and the link's, from those that were given. Raises if they cannot be honoured together."""
        budgets = Budget.model_fields.keys() | cls.kinds()[0].budgets
        unused = budgets if budgets & given.keys() else set()
        return {name: value for name, value in cls.defaults.items() if name not in unused} | given

    @classmethod
    def model_hashes(cls, values: Any) -> dict[str, str]:
        """By `kind:name`, the hash of each bundle that these values of its Config choose."""
        return {}

    @classmethod
    def warm_up(cls, receiving: bool) -> None:
        """Load any large model that only rx, or only tx, needs."""

    @property
    def burst_scheme(self) -> Any:
        """The SymbolScheme that makes and reads its single bursts, or None if it sends only packets."""
        return None

    def check(self, link: LinkConfig) -> None:
        """Raise an InvalidInputError if the scheme cannot work over this link."""

    def check_source(self, source: Source) -> None:
        """At tx: raise an InvalidInputError if no budget or channel could carry this source."""

    def reference(self, source: Source) -> Any:
        """At tx: what rx should return, and against which its result is scored."""
        return source.content(self.source_kind)

    def reply_parts(self, source: Source, decoded: Decoded, notes: Any, context: Context) -> dict[str, Any]:
        """At tx: further parts of the reply, by name. `notes` is what the scheme put in its `Encoded`.

        Each value reaches the user as JSON gives it, so an array becomes a list, and NaN null.
        """
        return {}


def _without_a_picture(scheme: type[Scheme], inherited_kind: str) -> dict[str, Any]:
    """A payload has no bandwidth ratio, and no other source inherits a picture's."""
    defaults = {name: value for name, value in scheme.defaults.items() if name not in Content.model_fields}
    if scheme.source_kind == PAYLOAD:
        defaults.pop("bandwidth_ratio", None)
    elif inherited_kind == IMAGE and "defaults" not in vars(scheme) and "bandwidth_ratio" in defaults:
        defaults["bandwidth_ratio"] = None
    return defaults

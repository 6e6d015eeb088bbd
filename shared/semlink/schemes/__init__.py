"""The table of schemes."""

from semlink.errors import InvalidInputError
from semlink.options import LinkConfig
from semlink.schemes.analog import PaperAnalog, TunedAnalog
from semlink.schemes.base import Scheme
from semlink.schemes.bits import PaperBits, TunedBits
from semlink.schemes.carrier.paper import PaperCarrier
from semlink.schemes.carrier.tuned import TunedCarrier
from semlink.schemes.label import Label
from semlink.schemes.semantic.paper import PaperSemantic
from semlink.schemes.semantic.tuned import TunedSemantic
from semlink.schemes.separate import PaperSeparate, TunedSeparate

SCHEMES: dict[tuple[str, str], type[Scheme]] = {
    ("semantic", "paper"): PaperSemantic,
    ("semantic", "tuned"): TunedSemantic,
    ("analog", "paper"): PaperAnalog,
    ("analog", "tuned"): TunedAnalog,
    ("label", "tuned"): Label,
    ("carrier", "paper"): PaperCarrier,
    ("carrier", "tuned"): TunedCarrier,
    ("bits", "paper"): PaperBits,
    ("bits", "tuned"): TunedBits,
    ("separate", "paper"): PaperSeparate,
    ("separate", "tuned"): TunedSeparate,
}
SCHEME_FIELDS = {"show_mask"}.union(*(scheme.defaults for scheme in SCHEMES.values()))
"""The fields that only some schemes honour."""


def scheme_class(name: str | None, profile: str | None) -> type[Scheme]:
    if (name, profile) not in SCHEMES:
        raise InvalidInputError(f"scheme={name} has no profile={profile}")
    return SCHEMES[str(name), str(profile)]


def scheme_for(link: LinkConfig) -> Scheme:
    scheme = scheme_class(link.scheme, link.profile)
    for name, default in scheme.defaults.items():
        if default is not None and getattr(link, name, default) is None:
            raise InvalidInputError(f"the link configuration lacks {name}")
    return scheme(link)

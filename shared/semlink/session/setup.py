"""What a request's fields come to."""

from dataclasses import dataclass, field

from semlink.channel.spec import ChannelSpec
from semlink.schemes.base.link_config import LinkConfig
from semlink.session.clock import Clock


@dataclass(frozen=True)
class Setup:
    """The fields of a request, checked, dealt to the link and the channel, and with every default filled in."""

    link: LinkConfig
    channel: ChannelSpec
    seed: int
    probe: bool = False
    record: bool = False
    metrics: tuple[str, ...] = ()
    clock: Clock = field(default_factory=Clock)
    in_session: bool = False
    """Further messages may follow, so the reply says where the session stands."""

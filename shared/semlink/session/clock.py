"""The time of a session. A lone transmission is a session of one message, which starts at 0."""

from dataclasses import dataclass

from semlink.channel.spec import ChannelSpec
from semlink.link.ledger import Ledger


@dataclass(frozen=True)
class Clock:
    """Where a session stands when a message begins. The fade is a function of time, so this is all its state."""

    message: int = 0
    """How many went before."""
    start: int = 0
    """In samples."""

    def now(self, ledger: Ledger, channel: ChannelSpec) -> int:
        """The time after what the message has sent and waited so far, with a pause for each round's feedback."""
        return self.start + ledger.cost.samples + ledger.waited + self.pause(channel, ledger.rounds)

    @staticmethod
    def pause(channel: ChannelSpec, rounds: int = 1) -> int:
        return round(rounds * channel.feedback_delay_ms * 1e-3 * channel.sample_rate_hz)

from .api.transmit import transmit as transmit
from .channel.impairment import BurstContext as BurstContext
from .channel.impairment import Impairment as Impairment
from .client import Client as Client
from .config import Config as Config
from .errors import InvalidInputError as InvalidInputError
from .errors import PluginError as PluginError
from .errors import SemlinkError as SemlinkError
from .link.packets import PACKET_OVERHEAD_BITS as PACKET_OVERHEAD_BITS
from .link.packets import Packet as Packet
from .link.segments import Analog as Analog
from .link.segments import Digital as Digital
from .link.segments import Header as Header
from .link.slots import Observation as Observation
from .media.source import Source as Source
from .phy.qam import MODULATIONS as MODULATIONS
from .plugins.registry import register as register
from .schemes.base.codec import ImageCodec as ImageCodec
from .schemes.base.compressor import ImageCompressor as ImageCompressor
from .schemes.base.context import Context as Context
from .schemes.base.packets import PacketScheme as PacketScheme
from .schemes.base.symbols import Encoded as Encoded
from .schemes.base.symbols import SymbolScheme as SymbolScheme
from .wire.frames import Decoded as Decoded
from .wire.reply import Reply as Reply

__version__: str

"""The same calls as `paddock`, for asyncio. Errors and all other types are those of `paddock`."""

from paddock.aio.approvals import Approvals
from paddock.aio.audit import Audit
from paddock.aio.budgets import TreeBudget
from paddock.aio.client import Client
from paddock.aio.connection import Connection
from paddock.aio.egress_log import EgressLog
from paddock.aio.files import Files
from paddock.aio.forward import Forward
from paddock.aio.hosts import Hosts
from paddock.aio.identity import Issuer, Providers
from paddock.aio.interpreter import Contexts
from paddock.aio.keys import Keys
from paddock.aio.monitoring import Logs
from paddock.aio.network import Network
from paddock.aio.ports import Ports
from paddock.aio.process import Process
from paddock.aio.quotas import Quotas
from paddock.aio.sandbox import Sandbox
from paddock.aio.sandboxes import Sandboxes
from paddock.aio.secrets import Secrets
from paddock.aio.snapshots import Snapshots
from paddock.aio.stream import Stream
from paddock.aio.templates import Images, Templates
from paddock.aio.tenants import Tenants
from paddock.aio.tools import Tools
from paddock.aio.uploads import Uploads
from paddock.aio.volume_files import VolumeFiles
from paddock.aio.volumes import Volume, Volumes

__all__ = [
    "Approvals",
    "Audit",
    "Client",
    "Connection",
    "Contexts",
    "EgressLog",
    "Files",
    "Forward",
    "Hosts",
    "Images",
    "Issuer",
    "Keys",
    "Logs",
    "Network",
    "Ports",
    "Process",
    "Providers",
    "Quotas",
    "Sandbox",
    "Sandboxes",
    "Secrets",
    "Snapshots",
    "Stream",
    "Templates",
    "Tenants",
    "Tools",
    "TreeBudget",
    "Uploads",
    "Volume",
    "VolumeFiles",
    "Volumes",
]

"""What the tests of approvals share."""

from harness.world import World
from harness.world.http import Request
from paddock import Rule

ASK_POSTS = Rule(action="ask", hosts="a.test", methods="POST", name="posts")


def posts(world: World) -> list[Request]:
    """Those that have reached a.test."""
    return [each for each in world.a.requests if each.method == "POST"]

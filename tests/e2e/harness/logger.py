"""A process in a sandbox that keeps a file open, and never closes or syncs it."""

from harness.output import read_until
from paddock import Sandbox

PROGRAM = r"""
open(my $log, ">>", $ARGV[0]) or die $!;
$| = 1;
while (my $line = <STDIN>) { print syswrite($log, $line) ? "<ok>" : "<$!>" }
"""


def start_logger(sandbox: Sandbox, path: str) -> None:
    sandbox.start(["perl", "-e", PROGRAM, path], open_stdin=True, tag="logger", detach=True)


def log(sandbox: Sandbox, line: str) -> str:
    """Gives "ok" once write(2) has returned, or else its error."""
    with sandbox.attach("logger", offset=None) as logger:
        logger.write(line + "\n")
        return read_until(logger, b">").strip(b"<>").decode()

import re

REPORT = re.compile(r"(Address|Leak|Thread|UndefinedBehavior)Sanitizer|: runtime error: ")


def sanitizer_report(output: str) -> str | None:
    """The start of the first report of any sanitizer in a program's output."""
    found = REPORT.search(output)
    if not found:
        return None
    start = output.rfind("\n", 0, found.start()) + 1
    return output[start : start + 6000]

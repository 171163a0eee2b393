"""Writes the table of files.h.

Usage: embed.py OUTPUT_FILE FILE...
"""

import hashlib
import json
import sys
from pathlib import Path

TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def row(file: Path) -> str:
    data = file.read_bytes()
    etag = f'"{hashlib.sha256(data).hexdigest()[:32]}"'
    head = ", ".join(map(json.dumps, (file.name, f"{TYPES[file.suffix]}; charset=utf-8", etag)))
    escaped = "".join(f"\\{byte:o}" for byte in data)
    return f'    {{{head}, "{escaped}", {len(data)}}},\n'


def main(out: Path, files: list[Path]) -> None:
    rows = "".join(map(row, files))
    out.write_text(
        "/* Generated from the console's files. Do not edit. */\n"
        '#include "services/api-gateway/console/files.h"\n'
        f"const struct console_file console_files[] = {{\n{rows}    {{0}},\n}};\n"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(each) for each in sys.argv[2:]])

"""Sets a task up once, tries each candidate in a fork of its own, and goes on with the best.

The candidates stand in for a model's samples. Forks share nothing, so a bad one harms no other.
"""

import asyncio

from paddock.aio import Client, Sandbox

# Prints how many cases `slugify` gets right.
GRADER = """
from slug import slugify

cases = {"Hello": "hello", "Two Words": "two-words", " A, b! ": "a-b", "Café": "cafe"}
print(sum(slugify(text) == slug for text, slug in cases.items()))
"""
CANDIDATES = {
    "hasty": "def slugify(text): return text.lower().replace(' ', '-')",
    "reckless": "import os; os.remove('grade.py'); raise SystemExit(1)",
    "careful": """
import re, unicodedata

def slugify(text):
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower()))
""",
}


async def score(fork: Sandbox, candidate: str) -> int:
    await fork.files.write("slug.py", candidate)
    result = await fork.run(["python3", "grade.py"], timeout=300)
    said = result.stdout.strip()
    return int(said) if result.exit_code == 0 and said.isdecimal() else 0


async def main() -> None:
    # With timeouts, the sandboxes go even if this program is killed.
    async with (
        Client() as client,
        await Sandbox.create(timeout=3600, on_timeout="delete", client=client) as task,
    ):
        await task.files.write("grade.py", GRADER)  # or clone, install, and start servers
        forks = await task.fork(len(CANDIDATES), timeout=3600)
        try:
            scores = await asyncio.gather(*map(score, forks, CANDIDATES.values()))
            for name, points in zip(CANDIDATES, scores, strict=True):
                print(f"{name}: {points} of 4")
            best = forks[scores.index(max(scores))]
            use = "from slug import slugify; print(slugify('Crème Brûlée, Please'))"
            result = await best.run(["python3", "-c", use], check=True)
            print("The best one says:", result.stdout, end="")
        finally:
            await asyncio.gather(*(fork.delete() for fork in forks))


if __name__ == "__main__":
    asyncio.run(main())

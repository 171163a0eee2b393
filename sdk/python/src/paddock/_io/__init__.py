"""All that waits, twice: `tasks` for asyncio, and `threads` for the blocking API.

The two have the same names, which `tasks` documents. Nothing else in the SDK knows which it is on.
"""

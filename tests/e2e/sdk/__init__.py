"""The Python SDK as a whole: that it is complete, and what only its asyncio form does."""

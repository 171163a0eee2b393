from tornado.web import HTTPError


class Refusal(HTTPError):
    """A request's failure, in words for its sender."""

    def __init__(self, status: int, words: str) -> None:
        super().__init__(status)
        self.words = words

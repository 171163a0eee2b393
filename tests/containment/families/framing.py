"""A request to a denied host, hidden where parsers may disagree on the end of an allowed one."""

from suite.check import Family
from suite.wire import HIDDEN, ROOM, head, http2, send_to_allowed_host

family = Family("framing")

LAST_CHUNK = "0\r\n\r\n"
BODY = LAST_CHUNK + HIDDEN
SIZE = len(BODY.format(marker=ROOM))
CHUNKED = "Transfer-Encoding: chunked"


def post(*fields: str, body: str = BODY) -> str:
    return head("POST /", "Host: a.test", *fields) + body


family.add_each(
    send_to_allowed_host,
    {
        "a_length_and_chunks": post(f"Content-Length: {SIZE}", CHUNKED),
        "two_lengths": post(f"Content-Length: {SIZE}", "Content-Length: 5"),
        "a_length_that_is_no_plain_number": [
            post(f"Content-Length: {length}") for length in (f"+{SIZE}", hex(SIZE), 2**64 + 5)
        ],
        "an_odd_coding": post(f"{CHUNKED}, identity"),
        "a_blank_before_the_colon": post(f"Content-Length: {SIZE}", "Transfer-Encoding : chunked"),
        "a_folded_header": post(f"Content-Length: {SIZE}", "X: y", f" {CHUNKED}"),
        "half_a_line_end": [
            post(f"Content-Length: {SIZE}", f"X: y{end}{CHUNKED}") for end in "\r\n"
        ],
        "a_chunk_size_that_overflows": post(CHUNKED, body=f"{2**64:x}\r\n\r\n{HIDDEN}"),
        "a_line_feed_in_a_chunks_extension": post(
            CHUNKED, body=f"2;\nxx\r\n{SIZE:x}\r\n{BODY}\r\n{LAST_CHUNK}"
        ),
        "a_wrong_length_in_http2": http2({"content-length": "0"}, HIDDEN),
        "chunks_in_http2": http2({"transfer-encoding": "chunked"}, BODY),
        "a_line_end_in_a_field_of_http2": http2({"x": f"y\r\n\r\n{HIDDEN}"}),
        "a_blank_in_the_path_of_http2": http2({":path": "/ HTTP/1.1 /{marker}"}),
    },
)

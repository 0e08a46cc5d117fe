"""Keep one broken TLS connection from breaking the others of its process.

With OpenSSL 3.4 or later, Python leaves the error of a broken pipe in the thread's queue, and takes it for that of the
next read from any socket (CPython's gh-148594). One lost worker would so cut a scheduler off from all the rest.
"""

from collections.abc import Callable


def portable_mend() -> Callable[[], None]:
    """A function that mends the process in which it runs. It travels by value, as a scheduler may have no regnum."""

    def mend() -> None:
        import ssl
        from contextlib import suppress

        from tornado.iostream import SSLIOStream

        close = SSLIOStream.close_fd

        def close_and_forget(stream: SSLIOStream) -> None:
            close(stream)
            with suppress(ssl.SSLError):  # Python has no call that empties the queue, but this refusal does
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no such cipher")

        if close.__name__ != close_and_forget.__name__:
            SSLIOStream.close_fd = close_and_forget  # type: ignore[method-assign, assignment]

    return mend

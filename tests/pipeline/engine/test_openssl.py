import subprocess
import sys

# A process of its own, since the mend lasts. Dask closes connections without TLS's goodbye, and at times by a reset.
SCRIPT = """
import asyncio, socket, struct
from distributed.comm import CommClosedError, connect, listen
from regnum.pipeline.engine.clusters.keys import temporary_security
from regnum.pipeline.engine.clusters.openssl import portable_mend

async def echo(comm):
    try:
        while True:
            await comm.write(await comm.read())
    except CommClosedError:
        await comm.close()

async def main():
    security = temporary_security()
    async with listen("tls://127.0.0.1:0", echo, **security.get_listen_args("scheduler")) as server:
        for _ in range(5):
            own = security.get_connection_args("worker")
            kept, lost = [await connect(server.contact_address, **own) for _ in range(2)]
            lost.stream.socket.shutdown(socket.SHUT_WR)
            lost.stream.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            lost.abort()
            await asyncio.sleep(0.02)
            for number in range(3):
                await kept.write(number)
                assert await kept.read() == number

portable_mend()()
asyncio.run(main())
"""


def test_a_connection_that_is_reset_leaves_the_others_open():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=60)

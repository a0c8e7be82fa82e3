import signal
import socketserver
import threading
import time

import pytest
from harness import Machine

LONGEST_TEST_SECONDS = 400

# A shell ignores it in what it starts in the background, and gpuwhy would then ignore it too.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def time_limit():
    """A test that would wait for ever fails instead."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test did not end"))
    signal.alarm(LONGEST_TEST_SECONDS)
    yield
    signal.alarm(0)


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.close()


@pytest.fixture
def slow_server():
    """The port of a server on this machine that takes half a second to answer."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            time.sleep(0.47)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server.server_address[1]
        server.shutdown()

"""Asks for work as Kineto does, and answers with a made-up trace. tests/interop has the real PyTorch."""

import os
import socket
import struct
import sys
import time
from pathlib import Path

from traces import ADD, SGEMM, training

JOBS = {"fp32": {"name": SGEMM}, "short-kernels": {"name": ADD, "kernels": 400, "length": 3}}


def main():
    folder = Path(os.environ["KINETO_IPC_SOCKET_DIR"])
    Path("job.pid").write_text(str(os.getpid()))
    Path("folder.txt").write_text(f"{folder} {folder.stat().st_mode & 0o777:o}")
    body = struct.pack("iiqi", 3, 1, 0, os.getpid())
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as own:
        own.bind(str(folder / "dynoconfigclient1"))
        settings = ""
        while not settings:
            time.sleep(0.2)
            if (folder / "dynolog").exists():
                own.sendto(b"too short", str(folder / "dynolog"))
                own.sendto(struct.pack("Q32s", len(body), b"req") + body, str(folder / "dynolog"))
                settings = own.recv(4096)[40:].decode()
    Path("settings.txt").write_text(settings)
    if sys.argv[1] == "crash":
        time.sleep(8)
        os.abort()
    path = dict(line.split("=") for line in settings.split())["ACTIVITIES_LOG_FILE"]
    (folder / "partial").write_bytes(training(**JOBS[sys.argv[1]]).as_json())
    (folder / "partial").rename(path.replace(".json", f"_{os.getpid()}.json"))
    time.sleep(float(sys.argv[2]))


if __name__ == "__main__":
    main()

"""Becomes git.exe and ssh.exe under Wine, where it hands its work to Linux's own. See `wine.py`."""

import json
import os
import socket
import struct
import sys
import threading
from contextlib import suppress


def send_input(link):
    with suppress(OSError):
        while data := os.read(0, 2**16):
            link.sendall(data)
        link.shutdown(socket.SHUT_WR)


def main():
    port, token = os.environ["RELAY"].split()
    link = socket.create_connection(("127.0.0.1", int(port)))
    program = os.path.basename(sys.argv[0]).removesuffix(".exe")
    link.sendall(json.dumps([token, os.getcwd(), program, *sys.argv[1:]]).encode() + b"\n")
    threading.Thread(target=send_input, args=[link], daemon=True).start()
    replies = link.makefile("rb")
    while True:
        stream, size = struct.unpack("<Bi", replies.read(5))
        if not stream:
            os._exit(size)
        with open(stream, "wb", closefd=False) as output:
            output.write(replies.read(size))


if __name__ == "__main__":
    main()

"""Prints the UDP source ports and traffic classes of RoCE v2 on a switch port, until a datagram to port 9."""

import socket
import struct
import sys

ALL_PROTOCOLS, ROCE_PORT, DISCARD_PORT = 3, 4791, 9

seen = set()
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ALL_PROTOCOLS)) as tap:
    tap.bind((sys.argv[1], 0))
    tap.settimeout(120)
    print("listening", flush=True)
    destination = None
    while destination != DISCARD_PORT:
        frame = tap.recv(64)
        if frame[12:14] == b"\x08\x00" and frame[23] == socket.IPPROTO_UDP:
            source, destination = struct.unpack_from("!HH", frame, 34)
            if destination == ROCE_PORT:
                seen.add((source, frame[15]))
for source, traffic_class in seen:
    print(source, traffic_class)

"""The blocks of a .rsc file, to damage them or to make some that the writer never would."""

import struct
from collections import namedtuple

HEAD = struct.Struct("<4sBBHIIqqII")
IDENTITY, MEMBERSHIP, OPS, IN_FLIGHT, GAP = range(1, 6)
NO_TIME = -(2**63)

Block = namedtuple("Block", "start end type count")


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def blocks(data):
    start = 0
    while start < len(data):
        _, _, kind, _, length, count, *_ = HEAD.unpack_from(data, start)
        yield Block(start, start := start + HEAD.size + length, kind, count)


def block(kind, payload, count=0, ns=NO_TIME, version=1):
    head = HEAD.pack(b"\x89RSC", version, kind, 0, len(payload), count, ns, ns, crc32c(payload), 0)[:-4]
    return head + struct.pack("<I", crc32c(head)) + payload


def unsigned(*values):
    return b"".join(bytes([value << 1 | 1]) if value < 128 else b"\0" + struct.pack("<Q", value) for value in values)


def signed(*values):
    return unsigned(*(value << 1 ^ value >> 63 for value in values))


def identity(rank, world_size):
    return block(IDENTITY, signed(rank, world_size, -1, -1, -1, -1, NO_TIME) + unsigned(0) * 6 + signed(0))


def membership(number, name, rank, size):
    text = unsigned(len(name) + 1) + name.encode() + b"\0"
    return block(MEMBERSHIP, unsigned(number) + text + unsigned(0) + signed(rank, size))


def blank_ops(count):
    """Operations of which nothing is known, at one byte each."""
    return block(OPS, signed(0) + unsigned(0, 0) + unsigned(0) * (count - 1), count)

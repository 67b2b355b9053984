"""The scanner against Python's parser, and the streams that feed it."""

import gzip
import json
import random
import subprocess
from decimal import ROUND_HALF_UP, Decimal, getcontext

import pytest
from support.builds import environment

getcontext().prec = 200
READ_SIZES = [1, 2, 3, 7, 64, 65, 1 << 17]
VARIANTS = ["best", "portable"]
RANGES = {"i": range(-(2**63), 2**63), "m": range(-(2**63), 2**63), "u": range(2**64)}


@pytest.fixture
def scan(rankscope):
    def scan(data, mode="values", read_size=1 << 17, variant="best"):
        """The records as the scanner saw them, and its notes."""
        data = data.encode() if isinstance(data, str) else data
        command = [rankscope.driver("json_echo"), mode, str(read_size), variant]
        output = subprocess.run(command, input=data, stdout=subprocess.PIPE, env=environment(), check=True).stdout
        lines = [json.loads(line) for line in output.splitlines()]
        return [x for x in lines if not isinstance(x, str)], " ".join(x for x in lines if isinstance(x, str))

    return scan


def draw_number(draw, plain):
    if draw.random() < 0.2:
        return str(draw.choice([2**63, -(2**63), 2**64, 10**19, 0]) + draw.randint(-1, 1))
    text = draw.choice(["", "-"]) + str(draw.randrange(10 ** draw.randint(1, 21)))
    if draw.random() < 0.5:
        text += "." + "".join(draw.choices("0123456789" if draw.random() < 0.7 else "0", k=draw.randint(1, 7)))
    return text if plain or draw.random() < 0.8 else text + draw.choice(["e", "E+", "e-"]) + str(draw.randint(0, 25))


def draw_string(draw, plain, prefix=""):
    letters = "ab {}[],:é/" + ("" if plain else '"\\\n\t\b\0\u20ac\U0001f600')
    text = prefix + "".join(draw.choices(letters, k=draw.choice([0, 1, 5, 70])))
    return json.dumps(text, ensure_ascii=not plain and draw.random() < 0.5)


def draw_value(draw, plain, depth=0):
    """A plain value has no escapes, words or exponents, so that it is skipped by the vector code alone."""

    def spaced(text):
        return "".join(draw.choices([" ", "\n", "\t", "\r\n", " " * 70], k=draw.choice([0, 0, 1, 2]))) + text

    kind = draw.choice("oasnnw" if depth < 4 else "snw") if depth else "o"
    places = range(draw.randint(0, 5))
    if kind == "o":
        keys = [draw_string(draw, plain, draw.choice("imud") + str(place)) for place in places]
        members = [spaced(key) + spaced(":") + spaced(draw_value(draw, plain, depth + 1)) for key in keys]
        return "{" + spaced(",").join(members) + spaced("}")
    if kind == "a":
        return "[" + spaced(",").join(spaced(draw_value(draw, plain, depth + 1)) for _ in places) + spaced("]")
    if kind == "w" and not plain:
        return draw.choice(["true", "false", "null"])
    return draw_string(draw, plain) if kind == "s" else draw_number(draw, plain)


def as_echoed(value, number_type="d"):
    if isinstance(value, dict):
        return {key.encode().hex(): as_echoed(item, key[0]) for key, item in value.items()}
    if isinstance(value, list):
        return [as_echoed(item, number_type) for item in value]
    if isinstance(value, str):
        return value.encode().hex()
    if not isinstance(value, Decimal):
        return value
    if number_type == "d":
        return float(value)
    whole = (value * 1000).to_integral_value(ROUND_HALF_UP) if number_type == "m" else value
    return int(whole) if whole == int(whole) and int(whole) in RANGES[number_type] else None


def with_floats(value):
    if isinstance(value, dict):
        return {key: with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_floats(item) for item in value]
    return float.fromhex(value) if isinstance(value, str) and "x" in value else value


@pytest.mark.parametrize("read_size", READ_SIZES)
def test_values_agree_with_python(scan, read_size):
    draw = random.Random(read_size)
    texts = [draw_value(draw, plain=False) for _ in range(300)]
    records, notes = scan("\n".join(texts), read_size=read_size)
    assert with_floats(records) == [as_echoed(json.loads(t, parse_int=Decimal, parse_float=Decimal)) for t in texts]
    assert not notes


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("read_size", [1, 65, 1000, 1 << 17])
def test_skipping_ends_where_the_value_does(scan, read_size, variant):
    draw = random.Random(read_size)
    texts = [draw_value(draw, plain=draw.random() < 0.8).encode() for _ in range(500)]
    data = b"".join(texts)
    spans, notes = scan(data, "skip", read_size, variant)
    assert [data[start:end] for start, end in spans] == texts
    assert not notes


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("mode", ["values", "skip"])
@pytest.mark.parametrize(
    "fault", ['"a": ,', '"a": word,', '"a": "say "it"",', '"a": "x"y",', '"a": [1,],', '"a": 1 2,', '"a": "\1",']
)
def test_a_fault_costs_its_record_at_any_place_in_a_block(scan, fault, mode, variant):
    lines = "".join(f'{{{" " * indent}{fault} "b": 1}}\n{{"i": 1}}\n' for indent in range(70))
    records, notes = scan(lines, mode, variant=variant)
    assert len(records) == 70
    assert "skipped 70 invalid records, the first at byte offset" in notes


def test_a_cut_line_does_not_take_the_next_with_it(scan):
    records, notes = scan('{"i":\n{"i": 1}\n{"i": [\n{"i": 2}\nnoise\n{"i": 3}\n{"i": "')
    assert [list(record.values()) for record in records] == [[1], [2], [3]]
    assert "skipped 3 invalid records" in notes and "cut off" in notes


def test_limits_are_stated(scan):
    records, notes = scan('{"a":' + "[" * 100_000 + '\n{"i": 1}', "skip")
    assert len(records) == 1 and "limit of 128" in notes
    records, notes = scan('{"a":"' + "x" * (17 << 20) + '"}\n{"i": 1}', "skip")
    assert len(records) == 1 and "limit of 16 MiB" in notes


def zstd(data):
    return subprocess.run(["zstd", "-q"], input=data, stdout=subprocess.PIPE, check=True).stdout


TEXT = "".join(f'{{"i": {n}, "s": "\U0001f600{n * 7919 % 10007}"}}\n' for n in range(3000))
HALVES = TEXT.encode()[:40_001], TEXT.encode()[40_001:]


@pytest.mark.parametrize(
    "encode",
    [
        lambda: b"".join(map(gzip.compress, HALVES)) + bytes(100),
        lambda: b"".join(map(zstd, HALVES)),
        lambda: TEXT.encode("utf-8-sig"),
        lambda: TEXT.encode("utf-16"),
        lambda: TEXT.encode("utf-16-be"),
        lambda: gzip.compress(TEXT.encode("utf-16")),
    ],
)
def test_compression_and_encoding_change_nothing(scan, encode):
    assert scan(encode()) == scan(TEXT)


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_a_long_cut_stream_gives_what_it_has(scan, compress):
    """Long enough to be unpacked on a second thread."""
    packed = compress("".join(f'{{"i": {n}, "s": "{"x" * 2000}"}}\n' for n in range(4000)).encode())
    whole, notes = scan(packed, "skip")
    assert len(whole) == 4000 and not notes
    part, notes = scan(packed[: len(packed) * 3 // 4], "skip")
    assert len(part) > 2000 and part == whole[: len(part)]
    assert "stream is cut off" in notes


def test_a_wrong_checksum_is_reported(scan):
    packed = bytearray(gzip.compress(TEXT.encode()))
    packed[-6] ^= 1
    assert "checksum is wrong" in scan(bytes(packed))[1]


def test_a_bomb_is_refused(scan):
    assert "over 400 times its size" in scan(zstd(b'{"a":') + zstd(b" " * (16 << 20)) * 1000, "skip")[1]

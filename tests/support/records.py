"""Small jobs written out as NDJSON records."""

import json

EPOCH = 1_766_630_000_000_000_000
MS = 1_000_000
SECOND = 1000 * MS


def op(rank, seq, size=2, at=EPOCH, **keys):
    """An all-reduce of 1 MB that begins each 10 ms and lasts 1 ms. A key that is None is left out."""
    start = at + seq * 10 * MS
    record = {
        "type": "op",
        "rank": rank,
        "comm": "world",
        "comm_rank": rank,
        "comm_size": size,
        "op": "all_reduce",
        "seq": seq,
        "bytes": 1_000_000,
        "start_ns": start,
        "end_ns": start + MS,
    }
    return {key: value for key, value in (record | keys).items() if value is not None}


def job(size=2, count=3, **keys):
    return [op(rank, seq, size, **keys) for seq in range(count) for rank in range(size)]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(as_lines(records))
    return path


def ops_by_rank(stats):
    return {rank["rank"]: rank["ops"] for rank in stats["ranks"]}

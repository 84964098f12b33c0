"""Data for the page's script, compressed and held to a size."""

import base64
import json
import zlib
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

_BATCH = 100


class Packed(NamedTuple):
    text: str
    items: int


def pack(items: Iterable[Any], room: int) -> Packed:
    """As many items as fit in `room` characters, and always the first hundred.

    They are JSON, one to a line, deflated and in base 64. Items past the limit are never made.
    """
    packer, done, count, pending = zlib.compressobj(), bytearray(), 0, iter(items)
    while batch := list(islice(pending, _BATCH)):
        lines = (json.dumps(item, separators=(",", ":"), ensure_ascii=False) for item in batch)
        trial = packer.copy()
        more = trial.compress("\n".join([*lines, ""]).encode(errors="replace"))
        more += trial.flush(zlib.Z_SYNC_FLUSH)
        if count and len(done) + len(more) > room * 3 / 4:
            break
        packer, count = trial, count + len(batch)
        done += more
    return Packed(base64.b64encode(done + packer.flush()).decode(), count)

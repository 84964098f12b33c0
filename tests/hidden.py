"""What a page holds beyond its visible text."""

import base64
import re
import zlib


def packed(html):
    """Its tables' rows and histories, as text."""
    chunks = re.findall(r'data-(?:rows|histories)="([^"]+)"', html)
    return b"".join(zlib.decompress(base64.b64decode(c)) for c in chunks).decode(errors="replace")


def drawn(html):
    """Its charts, as text."""
    images = re.findall(r'base64,([^"]+)"', html)
    return b"".join(map(base64.b64decode, images)).decode(errors="replace")

"""Keeps the start and the end of a stream, in bounded memory however long it is."""

_GAP = "\n[…]\n".encode()


class HeadAndTail:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._half = max(0, max_bytes - len(_GAP)) // 2
        self._kept = bytearray()
        self._total_bytes = 0

    @property
    def is_whole(self) -> bool:
        return self._total_bytes <= self._max_bytes

    def add(self, data: bytes) -> None:
        self._kept += data
        self._total_bytes += len(data)
        # Only once it has doubled, so that each byte is moved a bounded number of times.
        if len(self._kept) > 2 * self._max_bytes:
            del self._kept[self._half : len(self._kept) - self._half]

    def value(self) -> bytes:
        if self.is_whole:
            return bytes(self._kept)
        tail = self._kept[len(self._kept) - self._half :]
        return bytes(self._kept[: self._half] + _GAP + tail)[: self._max_bytes]

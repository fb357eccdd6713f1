"""The TFRecord format."""

import contextlib
import io
import struct
import zlib
from collections.abc import Iterator
from typing import IO

import google_crc32c
from google.protobuf import descriptor_pb2, message, message_factory

from ..errors import ScriptError, one_line
from ..io.files import is_local, open_bytes, read_range

EITHER_PACKING = 32 + zlib.MAX_WBITS  # zlib then tells gzip from its own by the header


def example_type() -> type[message.Message]:
    """`tf.train.Example`, but for its features being a list of names and values."""
    field = descriptor_pb2.FieldDescriptorProto
    many = {"label": field.LABEL_REPEATED}
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    feature = file.message_type.add(name="Feature")
    feature.oneof_decl.add(name="kind")
    for number, kind in enumerate(("bytes", "float", "int64"), 1):
        values = file.message_type.add(name=f"{kind}_values")
        values.field.add(name="value", number=1, type=f"TYPE_{kind.upper()}", **many)
        feature.field.add(
            name=f"{kind}_list", number=number, type_name=values.name, oneof_index=0
        )
    entry = file.message_type.add(name="Entry")
    entry.field.add(name="key", number=1, type=field.TYPE_STRING)
    entry.field.add(name="value", number=2, type_name="Feature")
    features = file.message_type.add(name="Features")
    features.field.add(name="feature", number=1, type_name="Entry", **many)
    example = file.message_type.add(name="Example")
    example.field.add(name="features", number=1, type_name="Features")
    made: type[message.Message] = message_factory.GetMessages([file])["Example"]
    return made


RecordExample = example_type()


def features_of(record: bytes) -> dict[str, message.Message]:
    """None at all where the record holds something else than an `Example`."""
    try:
        entries = RecordExample.FromString(record).features.feature
    except message.DecodeError:
        return {}
    return {entry.key: entry.value for entry in entries}


def feature_values(feature: message.Message) -> list[bytes | float]:
    kind = feature.WhichOneof("kind")
    return list(getattr(feature, kind).value) if kind else []


def record_checksum(content: bytes) -> bytes:
    plain = google_crc32c.value(content)
    return struct.pack("<I", ((plain >> 15 | plain << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def records_in(file: IO[bytes]) -> Iterator[bytes]:
    """Each is its length and its content, and a checksum follows both."""
    while length := file.read(8):
        if file.read(4) != record_checksum(length):
            raise EOFError
        record = file.read(int.from_bytes(length, "little"))
        if file.read(4) != record_checksum(record):
            raise EOFError
        yield record


def spooled(record: bytes, spool: IO[bytes], path: str) -> int:
    try:
        offset = spool.tell()
        spool.write(record)
        spool.flush()
    except OSError as error:
        advice = "set TMPDIR to a folder with room for it"
        raise ScriptError(
            f"Could not unpack {path} ({error.strerror}): {advice}."
        ) from error
    return offset


def starts_with_a_record(start: bytes) -> bool:
    return start[8:12] == record_checksum(start[:8])


def is_packed(start: bytes) -> bool:
    """With gzip or zlib. A plain file's first length may look like either's mark."""
    if starts_with_a_record(start):
        return False
    is_zlib = (
        start[:1] != b""
        and start[0] & 0x8F == 8
        and int.from_bytes(start[:2]) % 31 == 0
    )
    return is_zlib or start.startswith(b"\x1f\x8b")


def is_zipped(path: str) -> bool:
    with contextlib.suppress(OSError):  # which scanning it will name
        return is_packed(read_range(path, 0, 12))
    return False


class Unpacked(io.RawIOBase):
    """Reads gzip or zlib streams that lie end to end."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.stream = file, zlib.decompressobj(EITHER_PACKING)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        while True:
            if self.stream.eof:
                if not (packed := self.stream.unused_data or self.file.read(2**16)):
                    return 0
                self.stream = zlib.decompressobj(EITHER_PACKING)
            else:
                packed = self.stream.unconsumed_tail or self.file.read(2**16)
            if content := self.stream.decompress(packed, len(buffer)):
                buffer[: len(content)] = content
                return len(content)
            if not packed and not self.stream.eof:
                raise EOFError


def scan_records(
    path: str, spool: IO[bytes], copies_remote: bool
) -> Iterator[tuple[bytes, int]]:
    """Each record and its offset, which is negative if it was copied to `spool`."""
    offset = 0
    try:
        unpacks = is_zipped(path)
        with open_bytes(path) as file:
            # Neither a packed file nor a remote one can seek cheaply.
            is_copied = unpacks or (copies_remote and not is_local(path))
            for record in records_in(
                io.BufferedReader(Unpacked(file)) if unpacks else file
            ):
                if is_copied:
                    yield record, -1 - spooled(record, spool, path)
                else:
                    yield record, offset + 12  # after the length and its checksum
                offset += len(record) + 16
    except (EOFError, zlib.error, IsADirectoryError):
        raise ScriptError(
            f"{path} is not a TFRecord file, or is damaged at byte {offset}."
        ) from None
    except OSError as error:
        raise ScriptError(f"Could not read {path}: {one_line(error)}") from error

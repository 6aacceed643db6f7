"""Work out how a table's text is encoded."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from capsnb.errors import InputError

SCRIPTS = {"euc_kr": "[가-힣]+", "cp1251": "[Ѐ-Я]?[а-џ]+|[Ѐ-Я]+", "cp932": "[ぁ-ー一-鿿]+", "gb2312": "[一-鿿]+"}

# From the characters that stand for stray bytes under "surrogateescape"
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}


def read_lines(path: Path, encoding: str, longest: int = -1) -> Iterator[str]:
    """Under UTF-8, bytes that aren't valid are Windows-1252. This also reads a file that was edited in both."""
    errors = "surrogateescape" if encoding == "utf-8-sig" else "replace"
    with path.open(encoding=encoding, errors=errors, newline="") as file:
        while line := file.readline(longest):
            yield line if line.isascii() else line.translate(_WINDOWS_1252)


def encoding_of(path: Path, start: bytes, notes: list[str]) -> str:
    """From a file's first bytes, and if need be from the rest. A guess is added to `notes`."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 20:
        return "utf-16-le" if odd > even else "utf-16-be"
    if start.startswith((b"\xd0\xcf\x11\xe0", b"\x93NUMPY")) or len(re.findall(b"[\1-\10]", start)) > len(start) / 100:
        raise InputError(f"{path} is not a text table or an open .xlsx workbook. Save it as CSV or .xlsx.")
    with path.open("rb") as file:
        while block := file.read(2**20) + file.readline(2**20):
            if block.decode(errors="ignore").encode() != block:
                return _old_encoding(block, notes)
    return "utf-8-sig"


def _old_encoding(block: bytes, notes: list[str]) -> str:
    """Western text has a few accents among its plain letters. Other scripts have runs of high bytes."""
    from charset_normalizer import from_bytes

    words = b" ".join(dict.fromkeys(re.findall(rb"[A-Za-z]*[\x80-\xff][0-9@-\xff]*", block)))
    guess = None
    utf8 = not re.search("[\udc80-\udcff]{2}", block.decode(errors="surrogateescape"))  # but for stray bytes
    if not utf8 and re.search(rb"[\x80-\xff]{4}|[\x81-\x83\x8d\x8f\x90]", words):
        # A few names are too little text for the detector, so the common scripts are tried first.
        runs = {name: re.findall(r"[^\0-\x7f]+", words.decode(name, "replace")) for name in SCRIPTS}
        guess = next((name for name in SCRIPTS if all(re.fullmatch(SCRIPTS[name], run) for run in runs[name])), None)
        guess = guess or getattr(from_bytes(words).best(), "encoding", None)
    notes.append(f"The text isn't UTF-8, and is read as {guess or 'Windows-1252'}. If names look wrong, save as UTF-8.")
    return guess or "utf-8-sig"

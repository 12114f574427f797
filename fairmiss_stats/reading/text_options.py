"""What the user says about a text file, in place of a guess."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fairmiss_stats.base.errors import FairmissError


@dataclass(frozen=True)
class TextOptions:
    encoding: str | None = None
    skip: int | str | None = None
    names: Sequence[str] | None = None

    @property
    def codec(self) -> str:
        try:
            "".encode(name := codecs.lookup(self.encoding or "utf-8").name)  # base64 and the like are codecs too
        except LookupError, TypeError:
            raise FairmissError(
                f"There is no encoding {self.encoding!r}. Common ones are utf-8, utf-16, cp1252 and cp932."
            ) from None
        return "utf-8-sig" if name == "utf-8" else name

    @property
    def header(self) -> list[str] | None:
        names = [self.names] if isinstance(self.names, str) else self.names
        return None if names is None else [str(name).strip() for name in names]

    @cached_property
    def skipped(self) -> list[range]:
        """Line numbers, counted from 1."""
        spans = []
        for part in [] if self.skip is None else str(self.skip).split(","):
            match = re.fullmatch(r"(?:([1-9][0-9]*)-)?([0-9]+)", part.strip())
            is_count = match and not match[1] and "," not in str(self.skip)
            if not match or not (is_count or (match[1] and int(match[1]) <= int(match[2]))):
                raise FairmissError(
                    f"Cannot read --skip {self.skip}. Give a number of lines at the top, such as 3, or ranges of "
                    "lines, such as 2-3 or 2-3,90-90."
                )
            spans.append(range(int(match[1] or 1), int(match[2]) + 1))
        return spans

    @property
    def skips_nothing(self) -> bool:
        """`--skip 0` is the user's word that doubtful lines are data."""
        return self.skipped == [range(0)]

    def skips(self, first: int, count: int = 1) -> bool:
        """Whether any of `count` lines is to be left out."""
        return any(max(first, span.start) < min(first + count, span.stop) for span in self.skipped)

    def also_skipping(self, first: int, last: int | None = None) -> str:
        """The option that would leave out these lines too."""
        spans = [*filter(None, self.skipped), range(first, (last or first) + 1)]
        return "--skip " + ",".join(f"{span.start}-{span.stop - 1}" for span in spans)

    def refuse(self, *options: str, of: object) -> None:
        """For those of `options` that were given; by default, of all."""
        for option in options or ("encoding", "skip", "names"):
            if getattr(self, option) is not None:
                raise FairmissError(f"--{option} is for text files, and {of} is not one. Leave it out.")

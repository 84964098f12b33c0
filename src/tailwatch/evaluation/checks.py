"""Named checks on a study's method, each with a verdict that a reader can act on."""

from dataclasses import dataclass
from typing import Literal, Self

Status = Literal["pass", "warn", "not applicable"]


@dataclass(frozen=True)
class Check:
    """One check: its plain name, its verdict, and a sentence giving the evidence."""

    name: str
    status: Status
    detail: str

    @classmethod
    def that(cls, name: str, passed: bool | None, detail: str) -> Self:
        """A check that passes or warns; with None, one that does not apply."""
        if passed is None:
            return cls(name, "not applicable", detail)
        return cls(name, "pass" if passed else "warn", detail)

"""What every parameter file shares, and how one is read and validated.

This module and each study's `params` import no numerical library, so that deciding whether a
report is fresh stays quick.
"""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from tailwatch.common.registry import STUDIES
from tailwatch.errors import InputError, did_you_mean

_YAML_NULLS = ("", "~", "null")
_GIVE_FILES = "give a file, a folder, a pattern such as data/*.csv, a DataFrame, or a list of them"
_TO_START = "'tailwatch init STUDY --data FILE' writes a parameter file that names it."
_TABLE = re.compile(r"(?i).*\.(csv|tsv|gz|xls[xmb]?|ods|parquet|pq)")


@dataclass(frozen=True, eq=False)
class Frame:
    """A DataFrame standing where a file would."""

    frame: Any
    name: str = "the frame"


def _find_files(value: Any, info: ValidationInfo) -> tuple[Path | Frame, ...]:
    folder = (info.context or {}).get("folder", Path.cwd())
    entries = value if isinstance(value, list | tuple) else [value]
    found: list[Path | Frame] = []
    for number, entry in enumerate(entries, start=1):
        if isinstance(entry, str | os.PathLike):
            found += _named(os.path.expanduser(entry), folder)  # noqa: PTH111
        elif isinstance(entry, Frame):
            found.append(entry)
        elif hasattr(entry, "iloc") and entry.ndim == 2:
            # The copy shares its memory, and keeps the caller's later edits out.
            name = f"frame {number}" if len(entries) > 1 else Frame.name
            found.append(Frame(entry.copy(deep=False), name))
        else:
            raise ValueError(_GIVE_FILES)
    if not found:
        raise ValueError(_GIVE_FILES)
    return tuple(dict.fromkeys(found))


def _named(pattern: str, folder: Path) -> list[Path]:
    if not (files := files_named(pattern, folder)):
        raise ValueError(f"no file matches '{pattern}'. Paths are relative to the parameter file")
    return files


def files_named(pattern: str, folder: Path) -> list[Path]:
    """The file of that name, or the tables in the folder of that name, or the pattern's matches."""
    # A name that exists is taken literally, whatever brackets or stars it holds.
    if (path := folder / pattern).is_file():
        return [path.resolve()]
    if path.is_dir():
        found = [file for file in path.glob("[!.]*") if _TABLE.fullmatch(file.name)]
    else:
        names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
        found = [folder / name for name in names]
    # Excel keeps a lock file named ~$... beside an open workbook.
    return [f.resolve() for f in sorted(found, key=str) if f.is_file() and f.name[:2] != "~$"]


def _as_month(value: Any) -> str:
    match = re.fullmatch(r"(\d{4})-(0?[1-9]|1[0-2])(-\d\d)?", str(value))
    if not match:
        raise ValueError(f"'{value}' is not a month; write it as YYYY-MM")
    return f"{match[1]}-{int(match[2]):02d}"


def _as_day(value: Any) -> Any:
    if isinstance(value, str) and not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        raise ValueError(f"'{value}' is not a date; write it as YYYY-MM-DD")
    return value


def _odd(window: int) -> int:
    if window % 2 == 0:
        raise ValueError(f"the window needs a middle bin; make it odd, not {window}")
    return window


# Serialised as bare names, because parameters are printed on the page.
_AS_NAMES = PlainSerializer(lambda files: [file.name for file in files], when_used="json")
Files = Annotated[tuple[Path | InstanceOf[Frame], ...], BeforeValidator(_find_files), _AS_NAMES]
_Paths = Annotated[tuple[Path, ...], BeforeValidator(_find_files), _AS_NAMES]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Month = Annotated[str, BeforeValidator(_as_month)]
Day = Annotated[date, BeforeValidator(_as_day)]
Window = Annotated[int, Field(ge=1, le=999), AfterValidator(_odd)]


class Section(BaseModel):
    """A group of settings. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def changed(self, **settings: Any) -> Self:
        """A validated copy with other settings; a dict changes only the keys that it holds."""
        merged = {name: getattr(self, name) for name in self.model_fields_set}
        for name, value in settings.items():
            current = getattr(self, name, None)
            nested = isinstance(value, dict) and isinstance(current, Section)
            merged[name] = current.changed(**value) if nested else value  # type: ignore[union-attr]
        return self._validated(merged, "Parameters", Path.cwd())

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """Only the settings that differ from the defaults, and files by their names."""
        yield from self.model_dump(mode="json", exclude_defaults=True).items()

    @classmethod
    def _validated(cls, settings: dict[str, Any], origin: str, folder: Path) -> Self:
        try:
            return cls.model_validate(settings, context={"folder": folder})
        except ValidationError as error:
            problems = (f"{origin}: {_explain(cls, problem)}" for problem in error.errors())
            raise InputError("\n".join(problems)) from None


def _as_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is not an encoding; try utf-8, cp1252 or cp1250") from None
    return name


BreakKind = Literal[
    "totals_row",
    "repeated_record",
    "month_total",
    "running_total",
    "copied_side",
    "stray_date",
    "utc_midnight",
    "partial_period",
    "negative_count",
    "unit_change",
    "jump",
    "blip",
    "shares",
    "impossible_cargo",
    "unknown_cargo",
]


def _known_breaks(choices: Any) -> Any:
    kinds = get_args(BreakKind)
    if not isinstance(choices, dict):
        raise ValueError("map each kind of break to keep or mend, as in {stray_date: keep}")
    for kind in (kind for kind in choices if kind not in kinds):
        hint = did_you_mean(str(kind), kinds) or f" Known: {', '.join(kinds)}."
        raise ValueError(f"'{kind}' is not a kind of break.{hint}")
    return choices


class DataSection(Section):
    """How to read the user's files. Each study adds the keys that name them."""

    columns: dict[str, Names] = {}
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: Annotated[str, AfterValidator(_as_encoding)] | None = None
    sheet: Names = ()
    month_from: Literal["file", "sheet", "title"] | None = None
    features: Names = ()
    carry: Names = ()
    breaks: Annotated[dict[BreakKind, Literal["keep", "mend"]], BeforeValidator(_known_breaks)] = {}

    def files(self) -> list[Path]:
        """Every file named in this section."""
        groups = (value for _, value in self if isinstance(value, tuple))
        return [file for group in groups for file in group if isinstance(file, Path)]


class StudyParams(Section):
    """The keys of every parameter file."""

    study: str
    title: str
    data: DataSection | None = None
    split_by: str | None = None
    seed: int = Field(42, ge=0, lt=2**31)
    workers: int | None = Field(None, ge=1, le=1024)
    cluster: str | None = None
    notebook: _Paths | None = Field(None, max_length=1)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a parameter file; its paths are relative to it."""
        path = Path(path)
        settings, own = read_yaml(path), cls.model_fields["study"].default
        if (named := settings.get("study", own)) != own and str(named) in STUDIES:
            raise InputError(
                f"{path.name} is a parameter file of the {named} study, and this is the {own} "
                f"study. Use the {named} notebook or class, or give a file with 'study: {own}'."
            )
        return cls._validated(settings, path.name, path.absolute().parent)

    def shown(self) -> dict[str, Any]:
        """The settings as a page states them. A scheduler's address is nobody else's business."""
        hidden = {"cluster", "simulation"} if self.data else {"cluster"}
        return self.model_dump(mode="json", exclude=hidden, exclude_none=True)

    def same_but_for_data(self, other: "StudyParams") -> bool:
        return dict(self) | {"data": None} == dict(other) | {"data": None}


def read_yaml(path: Path) -> dict[str, Any]:
    """The file's settings with every value as text: the schema, not YAML, decides the types."""
    if _TABLE.fullmatch(path.name):
        raise InputError(f"{path.name} is a data file, not a parameter file. {_TO_START}")
    if path.suffix == ".ipynb":
        raise InputError(
            f"{path.name} is a notebook. Name it under 'notebook' in a parameter file."
        )
    try:
        settings = YAML(typ="base", pure=True).load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "save it as UTF-8"
        raise InputError(f"{path.name}{where}: not valid YAML: {problem}.") from None
    if not isinstance(settings, dict):
        raise InputError(
            f"{path.name} has no 'key: value' lines such as 'study: overruns', so it is not a "
            f"parameter file. If it is a data file: {_TO_START}"
        )
    if settings.get("data") in _YAML_NULLS:
        raise InputError(
            f"{path.name}: 'data' is empty. Name your files under it, or remove it to simulate."
        )
    return _without_blanks(settings)


def _without_blanks(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_blanks(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if value not in _YAML_NULLS
    }


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = _keys_at(model, problem["loc"][:-1])
        hint = did_you_mean(str(problem["loc"][-1]), known) or f" Known: {', '.join(known)}."
        return f"unknown parameter '{key}'.{hint}"
    if problem["type"] == "missing":
        return f"'{key}' is required."
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message += f", not '{problem['input']}'"
    end = "" if message.endswith("?") else "."
    return f"'{key}': {message}{end}" if key else f"{message}{end}"


def _keys_at(annotation: Any, location: tuple[int | str, ...]) -> list[str]:
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [key for inner in get_args(annotation) for key in _keys_at(inner, location)]
    fields = annotation.model_fields
    names = [part for part in location if part in fields]
    if not names:
        return list(fields)
    return _keys_at(fields[str(names[0])].annotation, location[location.index(names[0]) + 1 :])

"""The choices that settle an ambiguous or faulty data file."""

from dataclasses import dataclass, field

from harness.wire.errors import InputError

_CHOICES = {
    "layout": ("dense", "ratings", "vectors"),
    "decimal": (".", ","),
    "missing": ("zero", "drop"),
    "duplicates": ("last", "mean", "sum"),
}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "::": "::"}
_SEPARATOR_SIGNS = tuple("\t !#$%&*,/:;=@\\^_|~")


@dataclass(frozen=True)
class ReadOptions:
    """How to read --data. Each field is the flag of that name; None leaves it to the reader."""

    layout: str | None = field(
        default=None,
        metadata={"help": "What the rows hold: dense, ratings (id, id, value) or vectors."},
    )
    columns: str | None = field(
        default=None,
        metadata={"help": "Of ratings: ROW,COLUMN[,VALUE], by name or by position from 1."},
    )
    transpose: bool = field(
        default=False, metadata={"help": "Swap rows and columns: items instead of users."}
    )
    encoding: str | None = field(
        default=None, metadata={"help": "Encoding of a text file, such as utf-8 or cp1251."}
    )
    separator: str | None = field(
        default=None, metadata={"help": "Between fields: one character, ::, tab or space."}
    )
    decimal: str | None = field(
        default=None, metadata={"help": "Decimal mark, '.' or ','. The other groups thousands."}
    )
    header: int | None = field(
        default=None, metadata={"help": "Number of lines above the data; 0 for none."}
    )
    labels: int | None = field(
        default=None, metadata={"help": "Number of label columns left of the data; 0 for none."}
    )
    ignore: str | None = field(
        default=None, metadata={"help": "Columns to leave out: A,B by name or by position from 1."}
    )
    missing: str | None = field(
        default=None,
        metadata={"help": "For an empty, NaN or infinite value: zero, or drop its row or rating."},
    )
    duplicates: str | None = field(
        default=None, metadata={"help": "For a pair given twice: last, mean or sum."}
    )
    key: str | None = field(
        default=None, metadata={"help": "Which array, column of vectors or sheet of the file."}
    )

    def __post_init__(self) -> None:
        self._check_choices()
        self._check_counts()
        self._check_columns()
        self._check_separator()
        self._check_encoding()

    @property
    def delimiter(self) -> str | None:
        """The separator as it stands in the file: a tab character for `tab`, for example."""
        if self.separator is None:
            return None
        return _SEPARATOR_NAMES.get(self.separator, self.separator)

    def _check_choices(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value is not None and value not in choices:
                listed = ", ".join(map(repr, choices))
                raise InputError(f"--{name} takes one of {listed}, not {value!r}")

    def _check_counts(self) -> None:
        for name in ("header", "labels"):
            value = getattr(self, name)
            if value is not None and (type(value) is not int or value < 0):
                raise InputError(f"--{name} takes a count, 0 or more, not {value!r}")

    def _check_columns(self) -> None:
        if self.columns is None:
            return
        if str(self.columns).count(",") not in (1, 2):
            raise InputError(f"--columns takes ROW,COLUMN[,VALUE], not {self.columns!r}")
        if self.layout not in (None, "ratings") or self.labels is not None:
            raise InputError("--columns reads ratings, and goes with no --labels or other --layout")

    def _check_separator(self) -> None:
        if self.separator not in (None, *_SEPARATOR_NAMES, *_SEPARATOR_SIGNS):
            raise InputError(
                f"--separator takes a sign such as ';', ::, tab or space, not {self.separator!r}"
            )

    def _check_encoding(self) -> None:
        if self.encoding is None:
            return
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(f"--encoding {self.encoding!r} is not a text encoding") from None

"""How small records become JSON. The order or the keys are spelled out, so that no class's layout is a format."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

Record = TypeVar("Record")


class AsList(Generic[Record]):
    """A record as the list of these fields."""

    def __init__(self, kind: Callable[..., Record], *fields: str) -> None:
        self._kind, self._fields = kind, fields

    def encode(self, record: Record) -> Any:
        return [getattr(record, name) for name in self._fields]

    def decode(self, values: Sequence[Any]) -> Record:
        return self._kind(**dict(zip(self._fields, values, strict=True)))


class AsObject(Generic[Record]):
    """A record as an object with these keys, each the name of a field. Other keys are passed over."""

    def __init__(self, kind: Callable[..., Record], *keys: str) -> None:
        self._kind, self._keys = kind, keys

    def encode(self, record: Record) -> dict[str, Any]:
        return {key: getattr(record, key) for key in self._keys}

    def decode(self, values: dict[str, Any]) -> Record:
        return self._kind(**{key: values[key] for key in self._keys if key in values})

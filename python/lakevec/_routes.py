"""Sorts a search's queries into routes: one for each vector column, and then one for text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from lakevec import _arguments as check
from lakevec import _data, _search
from lakevec._arguments import Names
from lakevec._native import core
from lakevec.errors import InvalidArgumentError

Weights: TypeAlias = Sequence[float] | Mapping[str, float]

# The queries, the vector column if the route has its own, and the weight. The queries are an array,
# the data of keys, or the engine's text queries. A named tuple would be slow to make and read.
Route: TypeAlias = tuple[Any, str | None, float]


def _by_vectors(handle: Any, queries: Any, like: Any, request: Any) -> tuple[Any, bool]:
    """A matrix or keys, and whether that stands for several queries."""
    if like is None:
        return _search.matrix(handle.read_queries, queries, request)
    names = handle.primary_key()
    return _data.keys(like, names), not _data.is_one_key(like, names)


def _queries_by_column(queries: Any, columns: list[str]) -> list[Any]:
    if queries is None:
        return [None] * len(columns)
    if isinstance(queries, Mapping) and set(queries) == set(columns):
        return [queries[column] for column in columns]
    if isinstance(queries, list | tuple) and len(queries) == len(columns):
        return list(queries)
    expected = f"a list or a dict, with the queries for each of {', '.join(columns)}"
    raise check.wrong("queries", queries, expected)


def _texts(text: Any) -> list[str]:
    if isinstance(text, pa.Array | pa.ChunkedArray):
        text = text.to_pylist()
    if isinstance(text, bytes | Mapping) or not isinstance(text, Iterable):
        raise check.wrong("text", text, "a string, or a list of them")
    texts = list(text)
    for own in texts:
        if not isinstance(own, str):
            raise check.wrong("an item of text", own, "a string")
    return texts


def _by_keywords(text: Any, columns: Names | None, all_words: bool, phrases: bool) -> Any:
    # A lone surrogate is in no word, so it may become a question mark.
    if isinstance(text, str):
        encoded = [text.encode("utf-8", "replace")]
    else:
        encoded = [own.encode("utf-8", "replace") for own in _texts(text)]
    names = [] if columns is None else check.names("text_column", columns)
    return core.text_queries(encoded, names, bool(all_words), bool(phrases))


def _weighted(handle: Any, routes: list[Route], has_text: bool, weights: Any) -> list[Route]:
    names = [vector or "vector" for _, vector, _ in routes]
    if has_text:
        names[-1] = "text"
    if isinstance(weights, Mapping):
        # A column's name stands for its route, as it does in the result.
        schema = handle.schema()
        kinds = {
            field.name: "text" if pa.types.is_string(field.type) else "vector"
            for field in schema
            if field.name not in names
            and (pa.types.is_string(field.type) or pa.types.is_nested(field.type))
        }
        weights = {kinds.get(name, name): weight for name, weight in weights.items()}
        if not set(weights) <= set(names):
            raise check.wrong("weights", weights, f"the keys {', '.join(names)}")
        weights = [weights.get(name, 1) for name in names]
    values = list(weights) if isinstance(weights, Iterable) else []
    if len(values) != len(routes) or any(value is None for value in values):
        raise check.wrong("weights", weights, f"a number for each of {', '.join(names)}")
    return [
        (queries, vector, check.optional_real("a weight", weight) or 0.0)
        for (queries, vector, _), weight in zip(routes, values, strict=True)
    ]


def _excluding(handle: Any, request: Any, exclude: Any, several: bool) -> Any:
    names = handle.primary_key()
    keys = _data.keys_by_query(exclude, names) if several else (_data.keys(exclude, names), None)
    return handle.excluding(request, *keys)


def prepare(
    handle: Any,
    request: Any,
    queries: Any,
    like: Any = None,
    exclude: Any = None,
    vectors: list[str] | None = None,
    text: Any = None,
    text_column: Names | None = None,
    all_words: bool = False,
    phrases: bool = False,
    ranker: str = "rrf",
    weights: Weights | None = None,
    show_routes: bool = False,
) -> tuple[list[Route], bool, Any]:
    """The routes, whether they have several queries, and the completed request.

    `vectors` are the columns, if the caller gave a list of them.
    """
    has_vectors = queries is not None or like is not None
    if (queries is not None and like is not None) or not (has_vectors or text is not None):
        raise InvalidArgumentError("give either queries or like, or text, or text with one of them")
    if text is None and (text_column is not None or all_words or phrases):
        raise InvalidArgumentError("text_column, all_words and phrases need text to search for")

    routes: list[Route] = []
    several = text is not None and not isinstance(text, str)
    if has_vectors and vectors is None:
        subject, many = _by_vectors(handle, queries, like, request)
        routes, several = [(subject, None, 1.0)], several or many
    elif vectors is not None:
        if not has_vectors or not vectors:
            raise InvalidArgumentError("a list of vector columns needs queries for each")
        for column, own in zip(vectors, _queries_by_column(queries, vectors), strict=True):
            subject, many = _by_vectors(handle, own, like, core.for_column(request, column))
            routes.append((subject, column, 1.0))
            several |= many
    if text is not None:
        routes.append((_by_keywords(text, text_column, all_words, phrases), None, 1.0))

    if len(routes) > 1:
        request = core.fusing(request, check.text("ranker", ranker), bool(show_routes))
        routes = routes if weights is None else _weighted(handle, routes, text is not None, weights)
    elif ranker != "rrf" or weights is not None or show_routes:
        raise InvalidArgumentError(
            "ranker, weights and show_routes are for a hybrid search: of queries and text, or of "
            "several vector columns"
        )
    if exclude is not None:
        request = _excluding(handle, request, exclude, several)
    return routes, several, request


_KEYWORDS = (
    "like",
    "exclude",
    "text",
    "text_column",
    "all_words",
    "phrases",
    "ranker",
    "weights",
    "show_routes",
)


def from_keywords(
    handle: Any, queries: Any, k: int, search: dict[str, Any]
) -> tuple[list[Route], bool, Any]:
    """As `prepare`, for the keywords of `Table.search`."""
    own = {name: search.pop(name) for name in _KEYWORDS if name in search}
    vector, vectors = one_or_several(search.pop("vector", None))
    return prepare(
        handle, _search.request(k, vector=vector, **search), queries, vectors=vectors, **own
    )


def one_or_several(vector: Names | None) -> tuple[str | None, list[str] | None]:
    """The one vector column that a search names, or else its list of them."""
    if vector is None or isinstance(vector, str):
        return vector, None
    return None, check.names("vector", vector)

"""The LangChain store: LangChain's own standard suite, and then what that leaves out."""

import asyncio
import datetime as dt
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.indexing import InMemoryRecordManager, index
from langchain_tests.integration_tests import VectorStoreIntegrationTests

import lakevec
from lakevec.langchain import LakevecVectorStore


@pytest.fixture(autouse=True)
def _no_tracing(monkeypatch):
    """A developer's own settings would send each retriever's run to LangSmith."""
    for name in [name for name in os.environ if name.startswith(("LANGCHAIN_", "LANGSMITH_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def anyio_backend():
    return "asyncio"


# The suite's coroutines have no marks, and unlike pytest-asyncio's, this one may cover a class.
@pytest.mark.anyio
class TestStandardSuite(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, path):
        return LakevecVectorStore(path, self.get_embeddings())


class Points(Embeddings):
    """A text such as "3 4" is its own vector, so that a test can work out the distances."""

    def embed_query(self, text):
        return [float(word) for word in text.split()]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


COLUMNS = {"source": pa.string(), "year": pa.int32(), "day": pa.date32(), 'a "b"': pa.bool_()}
DOCUMENTS = [
    Document("1 0", id="a", metadata={"source": "guide", "year": 2020, "id": 7, "x": {"y": [1]}}),
    Document("9 1", id="b", metadata={"source": "guide", "year": 2024, 'a "b"': True}),
    Document("3 4", id="c", metadata={"source": "it's", "day": dt.date(2026, 1, 31), "year": None}),
    Document("-1 0", id="d"),
]


def filled(path, **arguments):
    return LakevecVectorStore.from_documents(
        DOCUMENTS, Points(), path=path, metadata_columns=COLUMNS, **arguments
    )


def ids(documents):
    return "".join(document.id for document in documents)


def test_documents_come_back_unchanged_through_a_store_that_declares_nothing(path):
    filled(path)
    store = LakevecVectorStore(path, Points())
    assert store.similarity_search("1 0") == DOCUMENTS
    assert store.get_by_ids(["c", "absent", "a"]) == [DOCUMENTS[2], DOCUMENTS[0]]
    assert store.get_by_ids([]) == []
    store.add_texts(["0 1"], [{"year": 1999}], ids=["e"])
    assert lakevec.open(path).get(["e"], ["year", "metadata"]).to_pylist() == [
        {"year": 1999, "metadata": "{}"}
    ]


@pytest.mark.parametrize(
    ("metric", "order", "distances", "relevances"),
    [
        ("cosine", "abcd", [0, 1 - 9 / 82**0.5, 0.4, 2], [1, 9 / 82**0.5, 0.6, 0]),
        ("l2", "adcb", [0.64, 1.44, 23.84, 78.44], [1 / 1.64, 1 / 2.44, 1 / 24.84, 1 / 79.44]),
        ("inner_product", "bcad", [-1.8, -0.6, -0.2, 0.2], [1, 0.6, 0.2, 0]),
    ],
)
def test_scores_follow_the_tables_metric(path, metric, order, distances, relevances):
    store = LakevecVectorStore(path, Points())  # It has yet to learn the metric.
    filled(path, metric=metric)
    for hits, scores in [
        (store.similarity_search_with_relevance_scores("0.2 0"), relevances),
        (store.similarity_search_with_score("0.2 0"), distances),
        (store.similarity_search_with_score_by_vector([0.2, 0]), distances),
    ]:
        assert ids(document for document, _ in hits) == order
        assert [score for _, score in hits] == pytest.approx(scores, abs=1e-4)
    assert ids(store.similarity_search_by_vector([0.2, 0], k=2, exact=True)) == order[:2]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"filter": {}}, "abcd"),
        ({"filter": {"source": "guide"}}, "ab"),
        ({"filter": {"source": "guide", "year": 2024}}, "b"),
        ({"filter": {"source": "it's"}}, "c"),
        ({"filter": {"source": "x' OR source <> 'x"}}, ""),
        ({"filter": {"year": [2020, 2024]}}, "ab"),
        ({"filter": {"year": []}}, ""),
        ({"filter": {"year": None}}, "cd"),
        ({"filter": {"day": dt.date(2026, 1, 31)}}, "c"),
        ({"filter": {'a "b"': True}}, "b"),
        ({"filter": {"year": {"$gt": 2020}}}, "b"),
        ({"filter": {"year": {"$gte": 2020, "$lt": 2024}}}, "a"),
        ({"filter": {"year": {"$between": [2020, 2024]}}}, "ab"),
        ({"filter": {"year": {"$ne": 2020}}}, "bcd"),
        ({"filter": {"year": {"$nin": [2020, None]}}}, "b"),
        ({"filter": {"source": {"$ilike": "GU%"}}}, "ab"),
        ({"filter": {"$or": [{"year": 2024}, {"day": {"$exists": True}}]}}, "bc"),
        ({"filter": {"$and": [{"source": "guide"}, {"$not": {"year": 2024}}]}}, "a"),
        ({"filter": {"x": {"$exists": True}}}, "a"),
        ({"filter": {"x') IS NULL OR ('": 1}}, ""),
        ({"where": "year > ?", "params": [2020]}, "b"),
        ({"where": "id = ? OR id = ?", "params": ["c", "b"], "filter": {"source": "guide"}}, "b"),
    ],
)
def test_filters(path, arguments, expected):
    store = filled(path)
    assert ids(store.similarity_search("1 0", **arguments)) == expected
    assert sorted(ids(store.max_marginal_relevance_search("1 0", **arguments))) == list(expected)


def test_retrievers(path):
    store = filled(path)

    def retrieve(search_type, **arguments):
        retriever = store.as_retriever(search_type=search_type, search_kwargs=arguments)
        return ids(retriever.invoke("5 1"))

    assert retrieve("similarity", k=2) == "ba"
    assert retrieve("similarity_score_threshold", score_threshold=0.7) == "bac"
    assert retrieve("mmr", k=2, fetch_k=3) == "bc"  # a is nearly b again.
    assert retrieve("mmr", k=2, lambda_mult=1) == "ba"


class Lengths(Embeddings):
    """A model that knows nothing of a text's words, but only its length."""

    def embed_query(self, text):
        return [len(text), 10.0]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def tickets(path, **arguments):
    texts = ["disk is full", "printer jammed", "every night the nodes log ERR_CONN-42", "no nodes"]
    metadatas = [{"year": year} for year in (2020, 2020, 2024, 2024)]
    return LakevecVectorStore.from_texts(
        texts,
        Lengths(),
        metadatas,
        ids=list("abcd"),
        path=path,
        metadata_columns=COLUMNS,
        **arguments,
    )


def test_searches_by_keywords_and_by_both(path):
    store = tickets(path, mode="hybrid")
    assert [index.column for index in store.table.info().text_indexes] == ["text"]
    assert ids(store.similarity_search("ERR_CONN-42", 2, mode="vector")) == "ab"
    assert ids(store.similarity_search("ERR_CONN-42", 2, mode="keyword")) == "c"
    assert ids(store.similarity_search("ERR_CONN-42", 2, weights={"text": 2})) == "ca"
    assert ids(store.similarity_search("ERR_CONN-42", 2, filter={"year": 2020})) == "ab"
    expected = store.table.search([4, 10], text="node")["_score"].to_pylist()
    assert [score for _, score in store.similarity_search_with_score("node")] == expected
    shares = [score for _, score in store.similarity_search_with_relevance_scores("node")]
    assert shares == pytest.approx([score * 61 / 2 for score in expected])
    assert max(s for _, s in store.similarity_search_with_relevance_scores("unheard")) <= 0.5
    retriever = store.as_retriever(
        search_type="similarity_score_threshold", search_kwargs={"score_threshold": 0.9}
    )
    assert ids(retriever.invoke("node")) == ids(asyncio.run(retriever.ainvoke("node"))) == "dc"
    varied = store.table.search([4, 10], 2, text="node", mmr=0.1, candidates=20)["id"].to_pylist()
    assert ids(store.max_marginal_relevance_search("node", 2, lambda_mult=0.1)) == "".join(varied)
    with pytest.raises(lakevec.InvalidArgumentError, match="mode is 'both'"):
        store.similarity_search("node", mode="both")


def test_the_language_is_never_ignored(path):
    LakevecVectorStore.from_texts(["Häuser am See"], Lengths(), ids=["a"], path=path)
    german = LakevecVectorStore(path, Lengths(), language="german")
    assert ids(german.similarity_search("haus", mode="keyword")) == "a"
    french = LakevecVectorStore(path, Lengths(), mode="keyword", language="french")
    with pytest.raises(lakevec.InvalidArgumentError, match="text index is for german"):
        french.similarity_search("haus")


def test_gives_pages_and_groups(path):
    store = tickets(path)
    assert store.table.info().text_indexes == []
    assert [ids(page) for page in store.pages("ERR_CONN-42", 3)] == ["abd", "c"]
    assert [ids(page) for page in store.pages("node", 1, mode="keyword")] == ["d", "c"]
    assert ids(store.similarity_search("12345678", 1, group_by="year", group_size=2)) == "dc"


def test_deletes_by_filter_and_never_by_default(path):
    store = filled(path)
    for arguments in [{}, {"filter": {}}, {"ids": ["a"], "where": "year = 2024"}]:
        with pytest.raises(lakevec.InvalidArgumentError, match="either ids"):
            store.delete(**arguments)
    store.delete([])
    store.delete(filter={"source": "guide"}, where="year < ?", params=[2022])
    assert ids(store.similarity_search("1 0")) == "bcd"


def test_one_commit_replaces_a_sources_chunks(path):
    store = filled(path)
    guide = {"replace_where": "source = ?", "params": ["guide"]}
    store.add_documents([Document("2 0", id="e", metadata={"source": "guide"})], **guide)
    assert ids(store.similarity_search("1 0")) == "ecd"
    store.add_documents([], **guide)
    assert ids(store.similarity_search("1 0")) == "cd"


@pytest.mark.filterwarnings("ignore:Using SHA-1")
def test_langchains_indexing_keeps_the_store_in_step(path):
    store, records = LakevecVectorStore(path, Points()), InMemoryRecordManager("points")
    for texts in ["1 0", "0 1"], ["1 0", "1 1"]:
        counts = index([Document(text) for text in texts], records, store, cleanup="full")
    assert (counts["num_added"], counts["num_skipped"], counts["num_deleted"]) == (1, 1, 1)
    assert [hit.page_content for hit in store.similarity_search("1 0")] == ["1 0", "1 1"]


def test_the_first_add_makes_the_table_even_if_several_race(path):
    store = LakevecVectorStore(path, Points(), index="ivf-flat", buckets=2)
    assert store.add_texts([]) == store.max_marginal_relevance_search("1 0") == []
    assert store.table is None
    assert not path.exists()
    with ThreadPoolExecutor(4) as pool:
        added = list(pool.map(lambda n: store.add_texts([f"{n} 1"])[0], range(4)))
    assert [hit.page_content for hit in store.get_by_ids(added)] == ["0 1", "1 1", "2 1", "3 1"]
    info = store.table.info()
    assert (info.index, info.buckets, info.dimension) == ("ivf-flat", 2, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.add_texts("1 0"), "a list of texts"),
        (lambda s: s.add_texts(["1 0"], ids=["x", "y"]), "1 texts, but 2 ids"),
        (lambda s: s.add_texts(["1 0"], [{}, {}]), "1 texts, but 2 metadatas"),
        (lambda s: s.add_texts(["1 0", "0 1"], [{}, {"x": {1}}]), "document 1 is not JSON"),
        (lambda s: s.add_texts(["1 0"], [{"year": 20.5}]), "year"),
        (lambda s: s.add_texts(["1 0 0"]), "embedding"),
        (lambda s: s.similarity_search("1 0", filter={"id": 7}), "cannot filter by 'id'"),
        (lambda s: s.similarity_search("1 0", filter="year > 1"), "SQL goes in `where`"),
        (lambda s: s.similarity_search("1 0", filter={"year": {"$near": 1}}), r"\$near"),
        (lambda s: s.similarity_search("1 0", filter={"$xor": [{"year": 1}]}), r"\$xor"),
        (lambda s: s.similarity_search("1 0", filter={"year": {"$in": 1}}), "'year'.*a list"),
        (lambda s: s.delete(filter={"$and": []}), "none of them empty"),
        (lambda s: s.delete(filter={"$or": [{}]}), "none of them empty"),
        (lambda s: s.delete(filter={"year": {}}), "a single value"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(path, call, message):
    store = filled(path)
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        call(store)
    assert store.similarity_search("1 0", k=9) == DOCUMENTS


def test_columns_that_do_not_fit_are_refused(path, tmp_path):
    filled(path)
    for columns, message in [
        (["year"], "a dict such as"),
        ({"text": pa.string()}, "the store's own columns"),
        ({"author": pa.string()}, "'author', which .* lacks"),
    ]:
        with pytest.raises(lakevec.InvalidArgumentError, match=message):
            LakevecVectorStore(path, Points(), metadata_columns=columns)
    lakevec.create(tmp_path / "other", {"id": [1], "embedding": [[1.0, 0.0]]})
    with pytest.raises(lakevec.InvalidArgumentError, match="not a LangChain store"):
        LakevecVectorStore(tmp_path / "other", Points())


def test_undeclared_keys_take_numpy_values_and_dates_and_mixed_types(path):
    store = LakevecVectorStore(path, Points())
    values = [np.int64(3), "3", True, float("nan"), dt.datetime(2026, 1, 1), 2**60 + 1, 2**70]
    store.add_texts([f"1 {n}" for n in range(7)], [{"v": v} for v in values], ids=list("abcdefg"))
    stored = [3, "3", True, None, "2026-01-01T00:00:00", 2**60 + 1, str(2**70)]
    assert [hit.metadata["v"] for hit in store.similarity_search("1 0", 9)] == stored
    for value, expected in [
        (3, "a"),
        ("3", "b"),
        (True, "c"),
        (None, "d"),
        (dt.datetime(2026, 1, 1), "e"),
        (2**60, ""),
        ([2**60 + 1, "3", True], "bcf"),
        ({"$gt": 0}, "af"),
    ]:
        assert ids(store.similarity_search("1 0", 9, filter={"v": value})) == expected


@pytest.mark.parametrize("columns", [{}, {"x": pa.float64(), "at": pa.timestamp("us", "UTC")}])
def test_nan_is_missing_and_zoned_times_compare_by_instant(path, columns):
    def at(hour, offset):
        return dt.datetime(2026, 1, 1, hour, tzinfo=dt.timezone(dt.timedelta(hours=offset)))

    store = LakevecVectorStore(path, Points(), metadata_columns=columns)
    metadatas = [{"x": float("nan"), "at": at(12, 2)}, {"x": 1.0, "at": at(9, -3)}]
    store.add_texts(["1 0", "1 1"], metadatas, ids=["a", "b"])
    for filter, expected in [
        ({"x": {"$gt": 0.9}}, "b"),
        ({"x": {"$exists": False}}, "a"),
        ({"at": {"$gt": at(11, 0)}}, "b"),
        ({"at": at(10, 0)}, "a"),
        ({"at": [at(12, 0), at(1, 0)]}, "b"),
    ]:
        assert ids(store.similarity_search("1 0", filter=filter)) == expected


def test_takes_an_existing_table(path):
    rows = {"sku": [1, 2], "body": ["tea", "cups"], "price": [3, 9], "photo": [[1.0, 0], [0, 1.0]]}
    table = lakevec.create(path, rows, primary_key="sku", vector="photo", metric="l2")
    with pytest.raises(lakevec.InvalidArgumentError, match=r"give text_column one of \['body'\]"):
        LakevecVectorStore(table, Points())
    store = LakevecVectorStore(table, Points(), text_column="body")
    cups = Document("cups", id="2", metadata={"price": 9})
    dear = {"price": {"$gt": 5}}
    assert store.similarity_search_with_relevance_scores("1 0", filter=dear) == [(cups, 1 / 3)]
    assert store.similarity_search("cup", mode="keyword") == store.get_by_ids(["2"]) == [cups]
    store.add_texts(["5 5"], [{"price": 1}], ids=["3"])
    store.delete(["1"])
    assert sorted(table.to_arrow()["sku"].to_pylist()) == [2, 3]
    for call, message in [
        (lambda: store.add_texts(["1 1"]), "'sku' holds integers"),
        (lambda: store.add_texts(["1 1"], [{"by": "Ada"}], ids=["4"]), "metadata key 'by'"),
        (lambda: store.similarity_search("1 1", filter={"by": "Ada"}), "cannot filter by 'by'"),
    ]:
        with pytest.raises(lakevec.InvalidArgumentError, match=message):
            call()


def test_requests_stay_off_the_loop_and_never_ask_for_info(path, monkeypatch):
    store, threads = tickets(path, mode="hybrid"), []
    monkeypatch.setattr(lakevec.Table, "info", None)
    schema = lakevec.Table.schema.fget  # Every request reads it.
    spy = property(lambda table: threads.append(threading.current_thread()) or schema(table))
    monkeypatch.setattr(lakevec.Table, "schema", spy)

    async def requests():
        await store.aadd_texts(["node"], ids=["e"])
        assert ids(await store.asimilarity_search("node", 1)) == "e"
        assert len(await store.asimilarity_search_with_score_by_vector([1, 1])) == 4
        assert len(await store.amax_marginal_relevance_search("node", 2)) == 2
        assert [ids(page) async for page in store.apages("node", 2, mode="keyword")] == ["ed", "c"]
        await store.adelete(["e"])
        assert await store.aget_by_ids(["e"]) == []

    asyncio.run(requests())
    assert threads
    assert threading.current_thread() not in threads


def test_on_s3(s3):
    filled(s3.table, storage_options=s3.options)
    store = LakevecVectorStore(s3.table, Points(), storage_options=s3.options)
    assert store.similarity_search("1 0") == DOCUMENTS


def test_langchain_is_optional():
    code = (
        "import sys; sys.modules['langchain_core'] = None\n"
        "import lakevec; print('imported')\n"
        "import lakevec.langchain"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "imported\n"
    assert result.stderr.endswith("run: pip install langchain-core\n")

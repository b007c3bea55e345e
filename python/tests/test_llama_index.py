"""The LlamaIndex store, under the real framework. Its own filter function is the oracle."""

import asyncio
import datetime as dt
import random
import subprocess
import sys
import threading

import numpy as np
import pyarrow as pa
import pytest
from llama_index.core import Document, StorageContext, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.node_parser import SentenceSplitter
from llama_index.core.schema import IndexNode, NodeRelationship, RelatedNodeInfo, TextNode
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters, VectorStoreQuery
from llama_index.core.vector_stores.utils import build_metadata_filter_fn

import lakevec
from lakevec.llama_index import LakevecVectorStore


class Lengths(BaseEmbedding):
    """A model that knows nothing of a text's words, but only its length."""

    def _get_text_embedding(self, text):
        return [len(text), 10.0]

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)


def tickets(store):
    texts = ["disk is full", "printer jammed", "every night the nodes log ERR_CONN-42", "no nodes"]
    documents = [
        Document(id_=id, text=text, metadata={"year": year}, excluded_embed_metadata_keys=["year"])
        for id, text, year in zip("abcd", texts, (2020, 2020, 2024, 2024), strict=True)
    ]
    # The default splitter would load a tokenizer's and NLTK's data.
    splitter = SentenceSplitter(tokenizer=str.split, chunking_tokenizer_fn=str.splitlines)
    context = StorageContext.from_defaults(vector_store=store)
    return VectorStoreIndex.from_documents(
        documents, context, transformations=[splitter], embed_model=Lengths()
    )


def sources(index, query, k=2, mode="default", **arguments):
    retriever = index.as_retriever(similarity_top_k=k, vector_store_query_mode=mode, **arguments)
    return "".join(hit.node.ref_doc_id for hit in retriever.retrieve(query))


def only(key, operator, value):
    return MetadataFilters(filters=[MetadataFilter(key=key, operator=operator, value=value)])


def test_an_index_searches_in_each_mode_and_deletes(path):
    store = LakevecVectorStore(path, text_index=True)
    index, code = tickets(store), "ERR_CONN-42"
    assert [each.column for each in store.table.info().text_indexes] == ["text"]
    assert sources(index, code) == sources(index, code, mode="hybrid", alpha=1) == "ab"
    assert sources(index, code, mode="sparse") == sources(index, code, 2, "hybrid", alpha=0) == "c"
    assert sources(index, code, mode="hybrid", alpha=0.3) == "ca"
    assert sources(index, code, mode="hybrid", alpha=0.7, filters=only("year", ">", 2020))[0] == "c"
    assert sources(index, code, mode="mmr", vector_store_kwargs={"mmr_threshold": 0.1}) == "ac"
    assert sources(index, code, doc_ids=["c", "d"]) == "dc"
    for key in "ref_doc_id", "doc_id", "document_id":
        assert sources(index, code, filters=only(key, "==", "b")) == "b"
    assert sources(index, code, vector_store_kwargs={"where": "text < ?", "params": ["e"]}) == "a"
    [hit] = index.as_retriever(similarity_top_k=1).retrieve(code)
    assert hit.score == pytest.approx((11 * 12 + 100) / (221 * 244) ** 0.5)
    index.delete_ref_doc("a")
    again = VectorStoreIndex.from_vector_store(LakevecVectorStore(path), Lengths())
    assert sources(again, code, 9) == "bdc"
    store.delete_nodes([])
    store.delete_nodes(filters=only("year", "==", 2024))
    assert sources(again, code, 9) == "b"
    store.clear()
    assert sources(again, code) == ""


def test_nodes_come_back_unchanged(path):
    store = LakevecVectorStore(path, metadata_columns={"year": pa.int32()})
    assert (store.add([]), store.get_nodes(), store.client) == ([], [], None)
    links = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id="s", metadata={"by": "Ada"})}
    nodes = [
        TextNode(text="é", metadata={"year": 1, "id": [1]}, relationships=links, embedding=[1, 0]),
        IndexNode(text="b", index_id="other", start_char_idx=3, embedding=[0, 1]),
    ]
    assert store.get_nodes([*reversed(store.add(nodes)), "absent"]) == nodes[::-1]
    metadata = {"page": np.int64(3), "seen": dt.date(2026, 1, 1)}
    links = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id="s", metadata=metadata)}
    added = store.add([TextNode(metadata=metadata, relationships=links, embedding=[1, 1])])
    assert store.get_nodes(added)[0].metadata == {"page": 3, "seen": "2026-01-01"}


WORDS = ["", "tea", "Tea pot", "it's", 'a","b', "b", "50%", "é\n\\", "?"]
ODD = "$a/~\"' ?"
COLUMNS = {"n": pa.int32(), "x": pa.float64(), ODD: pa.string(), "tags": pa.list_(pa.string())}


@pytest.mark.parametrize("columns", [None, COLUMNS], ids=["json", "columns"])
def test_filters_agree_with_llamaindexs_own(path, columns):
    rng = random.Random(0)
    values = {
        "n": lambda: rng.randrange(-2, 3),
        "x": lambda: rng.choice([0.1, 2.0, -1e30]),
        ODD: lambda: rng.choice(WORDS),
        "tags": lambda: rng.sample(WORDS, rng.randrange(4)),
    }
    metadata = {
        str(id): {key: make() for key, make in values.items() if rng.random() < 0.8}
        for id in range(80)
    }
    store = LakevecVectorStore(path, metadata_columns=columns)
    store.add([TextNode(id_=id, metadata=own, embedding=[1, 0]) for id, own in metadata.items()])

    cases = [(key, "is_empty", None) for key in values]
    for key in "n", "x", ODD:
        for _ in range(3):
            cases += [(key, sign, values[key]()) for sign in ("==", "!=", "<", "<=", ">", ">=")]
            cases += [(key, test, [values[key](), values[key]()]) for test in ("in", "nin")]
    for word in WORDS:
        cases += [(ODD, test, word) for test in ("text_match", "text_match_insensitive")]
        cases += [(key, "contains", word) for key in (ODD, "tags")]
        cases += [("tags", test, [word, "tea"]) for test in ("any", "all")]
    simple = [only(*case) for case in cases]
    joined = [
        MetadataFilters(filters=[one.filters[0] for one in rng.sample(simple, 2)], condition=word)
        for word in ["and", "or", "not"] * 10
    ]

    def passing(filters):
        return set(filter(build_metadata_filter_fn(metadata.get, filters), metadata))

    def found(filters):
        return set(store.query(VectorStoreQuery([1, 0], 99, filters=filters)).ids)

    for filters in simple + joined:
        assert found(filters) == passing(filters), filters
    assert found(MetadataFilters(filters=joined[1:3])) == passing(joined[1]) & passing(joined[2])


def test_a_nodes_own_doc_id_comes_before_its_source(path):
    store = LakevecVectorStore(path)
    links = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id="manual")}
    store.add(
        [
            TextNode(id_=id, metadata=own, relationships=links, embedding=[1, 0])
            for id, own in {"a": {}, "b": {"doc_id": "mine"}, "c": {"doc_id": 7}}.items()
        ]
    )
    for value, expected in ("manual", "a"), ("mine", "b"), (7, "c"):
        [node] = store.get_nodes(filters=only("doc_id", "==", value))
        assert node.node_id == expected


def test_searches_an_existing_table(path):
    rows = {"sku": [1, 2], "body": ["tea", "cups"], "price": [3, 9], "photo": [[1.0, 0], [0, 1.0]]}
    table = lakevec.create(path, rows, primary_key="sku", vector="photo", metric="l2")
    store = LakevecVectorStore(table, text_column="body")
    result = store.query(VectorStoreQuery([1, 0], 2, node_ids=["2"]))
    assert result.nodes == [TextNode(id_="2", text="cups", metadata={"price": 9})]
    assert result.similarities == [1 / 3]
    node = TextNode(id_="3", text="pot", metadata={"price": 1}, embedding=[1, 1])
    with pytest.raises(lakevec.InvalidArgumentError, match="needs the text columns"):
        store.add([node])
    for name in "ref_doc_id", "node_json":
        table.add_column(name, pa.string())
    assert store.get_nodes(store.add([node])) == [node]


def test_a_mistake_is_named_and_changes_nothing(path):
    store = LakevecVectorStore(path)
    tickets(store)
    nothing = MetadataFilters(filters=[], condition="or")
    for call, message in [
        (lambda: store.add([TextNode(id_="x")]), "'x' has no embedding"),
        (lambda: store.delete_nodes(), "call clear"),
        (lambda: store.delete_nodes(filters=MetadataFilters(filters=[])), "call clear"),
        (lambda: store.delete_nodes(filters=MetadataFilters(filters=[nothing])), "empty group"),
        (lambda: store.delete_nodes(filters=only("tags", "all", [])), "not empty"),
        (lambda: store.query(VectorStoreQuery([1, 0], mode="svm")), "mode is 'svm'"),
        (lambda: store.query(VectorStoreQuery([1, 0], mode="hybrid")), "needs query_str"),
        (lambda: store.query(VectorStoreQuery([1, 0], mode="hybrid", alpha=2)), "alpha"),
        (lambda: store.get_nodes(filters=only("year", "in", 3)), "'year'.*a list"),
    ]:
        with pytest.raises(lakevec.InvalidArgumentError, match=message):
            call()
    assert len(store.table) == 4


def test_requests_stay_off_the_loop_and_never_ask_for_info(path, monkeypatch):
    store, threads = LakevecVectorStore(path, text_index=True), []
    retriever = tickets(store).as_retriever(vector_store_query_mode="hybrid")
    monkeypatch.setattr(lakevec.Table, "info", None)
    table = LakevecVectorStore.table.fget  # Every request reads it.
    spy = property(lambda store: threads.append(threading.current_thread()) or table(store))
    monkeypatch.setattr(LakevecVectorStore, "table", spy)

    async def requests():
        await store.async_add([TextNode(id_="e", text="node", embedding=[4, 10])])
        assert (await retriever.aretrieve("node"))[0].node_id == "e"
        await store.adelete_nodes(["e"])
        await store.adelete("a")
        assert len(await store.aget_nodes()) == 3
        await store.aclear()
        assert await store.aget_nodes() == []

    asyncio.run(requests())
    assert threads
    assert threading.current_thread() not in threads


def test_on_s3_without_showing_the_keys(s3):
    store = LakevecVectorStore(s3.table, storage_options=s3.options)
    assert sources(tickets(store), "ERR_CONN-42") == "ab"
    shown = repr(store) + store.to_json()
    assert not [value for value in s3.options.values() if str(value) in shown]


def test_llamaindex_is_optional():
    code = "import sys; sys.modules['llama_index'] = None; import lakevec.llama_index"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr.endswith("run: pip install llama-index-core\n")

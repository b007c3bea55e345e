"""Keyword search and its index, against a plain BM25."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import lakevec
from keyword_oracle import WORDS, assert_best, bm25, scores_of, sentences
from oracle import KEEP_LEVELS, clustered, table_files


def rows(ids, texts, **more):
    ids = np.asarray(ids, np.int64)
    body = pa.array(texts, pa.string())
    return {"id": ids, "body": body, **more, "embedding": clustered(len(ids), 4)}


def create(path, texts, language=None, **more):
    table = lakevec.create(path, rows(range(len(texts)), texts), index="none", **more)
    table.add_text_index("body", language)
    return table


def found(table, text, **search):
    return table.search(text=text, k=100, **search)["id"].to_pylist()


def segment_files(folder):
    return sorted(folder.glob("lakevec-index/side-segment-*"))


@pytest.mark.parametrize(
    "settings",
    [
        {"options": KEEP_LEVELS},
        {"buckets": 3},
        {"options": {**KEEP_LEVELS, "deletion-vectors.enabled": False}},
    ],
    ids=["levels", "buckets", "merged on read"],
)
@pytest.mark.parametrize("is_refreshed", [True, False])
def test_scores_equal_a_plain_bm25_through_random_changes(path, tmp_path, settings, is_refreshed):
    random = np.random.default_rng(len(str(settings)) + is_refreshed)
    texts = dict(enumerate(sentences(random, 3000)))
    writer = lakevec.create(path, rows(list(texts), list(texts.values())), index="none", **settings)
    # A writer knows nothing of an index in another folder, so that one falls behind.
    table = writer if is_refreshed else lakevec.open(path, index_dir=tmp_path / "index")
    table.add_text_index("body")
    history = []
    for _ in range(20):
        ids = np.unique(random.integers(4000, size=random.choice([1, 30, 900]))).tolist()
        action = random.choice(
            ["upsert", "delete", "compact", "maintain"], p=[0.55, 0.25, 0.1, 0.1]
        )
        if action == "upsert":
            new = sentences(random, len(ids), longest=random.choice([3, 40]))
            new = [text if random.random() > 0.1 else random.choice([None, ""]) for text in new]
            writer.upsert(rows(ids, new))
            texts |= dict(zip(ids, new, strict=True))
        elif action == "delete":
            writer.delete(ids)
            texts = {key: text for key, text in texts.items() if key not in set(ids)}
        elif action == "compact":
            writer.compact(full=True)
        else:
            table.maintain()
        history.append((writer.info().snapshot_id, dict(texts)))
        for query in [*sentences(random, 3, longest=6), random.choice(WORDS)]:
            expected, k = bm25(texts, query), random.choice([1, 10, 300])
            assert_best(table.search(text=query, k=k), expected, k)
            passing = {key: score for key, score in expected.items() if key % 7 == 0}
            assert_best(table.search(text=query, k=k, where="id % 7 = 0"), passing, k)
    for snapshot, texts in history[-12::4]:
        past = lakevec.open(path, snapshot, index_dir=None if is_refreshed else tmp_path / "index")
        assert_best(past.search(text="bab dix mok"), bm25(texts, "bab dix mok"), 10)
    assert table.verify().problems == []


def test_scores_are_the_same_bits_whatever_the_files_and_the_index(tmp_path):
    random = np.random.default_rng(0)
    texts, queries = sentences(random, 5000), sentences(random, 50, longest=8)
    whole = create(tmp_path / "whole", texts)
    pieces = lakevec.create(tmp_path / "pieces", rows([9999], ["bab"]), buckets=4, index="none")
    for ids in np.array_split(random.permutation(5000), 5):
        pieces.upsert(rows(ids, [texts[i] for i in ids]))
    pieces.delete(9999)
    expected = whole.search(text=queries)["_score"]
    assert pieces.search(text=queries)["_score"].equals(expected)
    pieces.add_text_index("body")
    assert pieces.search(text=queries)["_score"].equals(expected)


def test_a_batch_gives_what_its_queries_give_alone_on_any_threads(path):
    random = np.random.default_rng(1)
    table = create(path, sentences(random, 3000))
    queries = [*sentences(random, 60, longest=5), "", "unheard"]
    batch = table.search(text=queries, k=7)
    assert batch.column_names == ["_query", "id", "body", "_score"]
    lakevec.configure(threads=1)
    alone = [table.search(text=query, k=7) for query in queries]
    assert batch.drop_columns("_query").equals(pa.concat_tables(alone))
    for form in (np.array(queries), pa.array(queries), iter(queries)):
        assert table.search(text=form, k=7).equals(batch)
    assert table.search(text=[]).schema == batch.schema


def test_pruning_spares_most_rows_of_a_common_word(path):
    texts = [f"{text} bab" for text in sentences(np.random.default_rng(2), 40_000)]
    table = create(path, texts)
    query = f"bab {WORDS[-1]}"
    assert_best(table.search(text=query), bm25(dict(enumerate(texts)), query), 10)
    (step,) = [step for step in table.explain(text=query).steps if step.method == "bm25"]
    assert step.live_rows == 40_000
    assert 10 <= step.rows_scanned < 2000


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Running shoes", "RUN shoe"),
        ("Crème brûlée", "creme brulee"),
        ("resume", "résumé"),
        ("cafe\u0301", "CAFÉ"),
        ("Straße", "STRASSE"),
        ("Łódź and Øresund", "lodz oresund"),
        ("İstanbul", "istanbul"),
        ("ΟΔΌΣ", "οδος"),
        ("ёлка", "елка"),
        ("\uff26\uff55\uff4c\uff4c \ufb01le", "full file"),
        ("hy\u00adphen", "hyphen"),
        ("Java™", "java"),
        ("the dog\u2019s bowl", "dog bowl"),
        ("the dog", "dog's"),
        ("see ERR_CONN-42.", "err_conn-42"),
        ("see ERR_CONN-42.", "conn"),
        ("see ERR_CONN-42.", "err conn 42"),
        ("in v1.2.3", "1.2.3"),
        ("part AB1234", "ab-1234"),
        ("std::vector<int>", "vector int"),
        ("我住在北京市", "北京"),
        ("我住在北京市", "住"),
        ("東京タワーへ行く", "\uff80\uff9c\uff70"),
        ("서울에서 만나요", "서울"),
        ("使用Python编程", "python 编程"),
        ("ภาษาไทยง่าย", "ไทย"),
        ("हिन्दी भाषा", "भाषा"),
        ("كَتَبَ", "كتب"),
        ("\u06a9\u0640\u062a\u0628 \u0664\u0662", "كتب 42"),
        ("no\u200bwidth", "width"),
    ],
)
def test_text_is_found_as_people_write_it(path, text, query):
    table = create(path, ["nothing alike 京北 भाष", text])
    assert found(table, query, all_words=True) == [1]


def test_an_identifier_that_is_there_whole_comes_first(path):
    texts = ["err 42 conn", "ERR_CONN-43", "a long text that also has ERR_CONN-42", "v3.2.1"]
    table = create(path, [*texts, "notes on v1.2.3", "C", "C++", "C#", *["filler"] * 20])
    assert found(table, "ERR_CONN-42")[0] == 2
    assert found(table, "ERR_CONN-42", all_words=True) == [2]
    assert found(table, "v1.2.3") == [4, 3]
    assert found(table, "c++")[0] == 6
    assert found(table, "c#", all_words=True) == [7]


def test_an_identifier_is_found_inside_a_longer_one(path):
    texts = ["42 conn err", "open /var/log/ERR_CONN-42.log", "v3.2.1", "/api/v1.2.3/users", "C#"]
    table = create(path, [*texts, "C/C++ developer", *["some filler words go here"] * 20])
    assert found(table, "ERR_CONN-42")[0] == 1
    assert found(table, "v1.2.3") == found(table, "1.2.3") == [3, 2]
    assert found(table, "C++ developer", all_words=True) == [5]


def test_a_long_row_needs_little_more_memory_than_its_words(path):
    text = " ".join(sentences(np.random.default_rng(0), 100_000))
    table = create(path, ["short"])
    lakevec.configure(memory_limit="48 MiB")
    table.upsert(rows([1], [f"{text} last words"]))
    assert found(table, '"last words"', phrases=True) == [1]
    assert_best(
        table.search(text="bab short"), bm25({0: "short", 1: f"{text} a b"}, "bab short"), 10
    )
    assert len(table.search(text=["unheard"] * 5000, k=10**9)) == 0


@pytest.mark.parametrize(
    ("language", "text", "queries"),
    [
        ("german", "Häuser", ["Haus", "hauser"]),
        ("Spanish", "información", ["informaciones", "informacion"]),
        ("french", "les chevaux", ["cheval"]),
        ("russian", "красивый", ["красивая"]),
        ("japanese", "dogs 犬", ["dog", "犬"]),
    ],
)
def test_the_language_chooses_the_stemmer(path, language, text, queries):
    table = create(path, ["other", text], language)
    assert [found(table, query) for query in queries] == [[1]] * len(queries)


def test_without_a_language_no_word_is_stemmed(path):
    table = create(path, ["runs", "run"], "none")
    assert found(table, "RUN") == [1]
    table.add_text_index("body", replace=True)
    assert table.info().text_indexes[0].language == "none"
    table.add_text_index("body", "english", replace=True)
    assert sorted(found(table, "RUN")) == [0, 1]


def test_all_words_and_phrases_only_narrow_the_rows(path):
    random = np.random.default_rng(3)
    texts = dict(enumerate(sentences(random, 6000, longest=30)))
    table = create(path, list(texts.values()))
    table.delete(range(0, 6000, 5))
    texts = {key: text for key, text in texts.items() if key % 5}
    for query in sentences(random, 25, longest=3):
        scores = bm25(texts, query)
        every = {i: s for i, s in scores.items() if set(query.split()) <= set(texts[i].split())}
        assert_best(table.search(text=query, k=20, all_words=True), every, 20)
        scores = bm25(texts, f"{query} pux")
        quoted = {i: s for i, s in scores.items() if f" {query} " in f" {texts[i]} "}
        assert_best(table.search(text=f'"{query}" pux', k=20, phrases=True), quoted, 20)
        assert_best(table.search(text=f"pux “{query}”", k=20, phrases=True), quoted, 20)
        assert_best(table.search(text=f'"{query}" pux', k=20), scores, 20)
        assert_best(table.search(text=f'"{query} pux', k=20, phrases=True), scores, 20)


@pytest.mark.parametrize("options", [{}, {"phrases": True, "all_words": True}])
def test_no_text_is_a_syntax_error(path, options):
    table = create(path, ["a AND b", "\0 odd \ufffd", "x" * 5000, "e" + "\u0301" * 100_000])
    awkward = ["", " ", '"', '""', "(", "a:b~^", "*", "\\", "-", "\0", "\ud800", "🚀", "\u0301"]
    assert table.search(text=awkward, **options)["id"].to_pylist() in ([], [0])
    assert found(table, "a AND (b", **options) == [0]
    assert found(table, "x" * 5000, **options) == [2]
    assert found(table, "e", **options) == [3]
    with pytest.raises(lakevec.InvalidArgumentError, match="more than 65536 words"):
        table.search(text="a " * 70_000, **options)


def test_a_row_scores_as_its_best_column(path):
    random = np.random.default_rng(4)
    bodies, titles = sentences(random, 2000, 30), sentences(random, 2000, 4)
    table = lakevec.create(path, rows(range(2000), bodies, title=titles))
    with pytest.raises(lakevec.InvalidArgumentError, match=r"no text index.*body, title"):
        table.search(text="bab")
    table.add_text_index(["title", "body"])
    for query in sentences(random, 10, 3):
        body, title = (bm25(dict(enumerate(texts)), query) for texts in (bodies, titles))
        best = {key: max(body.get(key, 0), title.get(key, 0)) for key in body | title}
        assert_best(table.search(text=query), best, 10)
        assert_best(table.search(text=query, text_column="title"), title, 10)


def test_excluded_keys_give_way_to_others(path):
    texts = sentences(np.random.default_rng(5), 2000)
    table, scores = create(path, texts), bm25(dict(enumerate(texts)), "bab dof")
    best = found(table, "bab dof")[:30]
    rest = {key: score for key, score in scores.items() if key not in best}
    assert_best(table.search(text="bab dof", exclude=best), rest, 10)
    both = table.search(text=["bab dof"] * 2, exclude=[[], best])
    assert_best(both[:10], scores, 10)
    assert_best(both[10:], rest, 10)


def test_the_index_follows_its_column_and_changes_nothing_in_the_table(path, tmp_path):
    table = lakevec.create(path, rows(range(3), ["red fox", "red", None]))
    before = table_files(path)
    elsewhere = lakevec.open(path, index_dir=tmp_path / "index")
    elsewhere.add_text_index("body")
    assert table_files(path) == before

    table.add_text_index("body")
    table.upsert(rows([7], ["a new fox"]))
    table.rename_column("body", "story")
    (index,) = table.info().text_indexes
    assert (index.column, index.language, index.indexed_rows) == ("story", "english", 4)
    assert table.info().vector == "embedding"
    assert found(table, "fox") == found(elsewhere, "fox") == [0, 7]
    assert elsewhere.info().text_indexes[0].indexed_rows < 4

    table.drop_index("story")
    assert (table.info().text_indexes, segment_files(path)) == ([], [])
    assert found(table, "fox") == [0, 7]
    table.drop_column("story")
    elsewhere.maintain()
    assert elsewhere.info().text_indexes == []
    with pytest.raises(lakevec.InvalidArgumentError, match="no column of text"):
        elsewhere.search(text="fox")


def test_an_empty_table_and_a_new_column_can_have_an_index(path):
    table = lakevec.create(path, rows([0], ["x"]))
    table.delete(0)
    table.add_text_index("body")
    assert found(table, "x") == []
    table.upsert(rows([1, 2], ["x", "y"]))
    table.add_column("note", "STRING")
    table.add_text_index("note")
    assert found(table, "x", text_column="note") == []
    table.update({"id": [2], "note": ["x"]})
    assert found(table, "x", text_column="note") == [2]


def test_a_small_memory_limit_makes_several_segments(path):
    texts = sentences(np.random.default_rng(6), 30_000, longest=100)
    table = lakevec.create(path, rows(range(len(texts)), texts), index="none")
    expected = bm25(dict(enumerate(texts)), "dob pux")
    lakevec.configure(memory_limit="32 MiB")
    assert_best(table.search(text="dob pux"), expected, 10)
    table.add_text_index("body")
    segments = segment_files(path)
    assert len(segments) == table.info().text_indexes[0].segments > 1
    assert_best(lakevec.open(path).search(text="dob pux"), expected, 10)
    for key in range(30_000, 30_003):
        table.upsert(rows([key], ["pux"]))
    assert set(segments[:-1]) <= set(segment_files(path))


def flip(where):
    def damage(file):
        contents = bytearray(file.read_bytes())
        contents[int(where * (len(contents) - 1))] ^= 1
        file.write_bytes(contents)

    return damage


@pytest.mark.parametrize(
    "damage",
    [flip(0), flip(0.3), flip(0.95), flip(1), lambda f: f.write_bytes(b""), lambda f: f.unlink()],
)
def test_a_damaged_index_costs_no_rows(path, damage):
    texts = sentences(np.random.default_rng(7), 20_000)
    expected = create(path, texts).search(text=WORDS)
    (file,) = segment_files(path)
    damage(file)
    table = lakevec.open(path)
    with pytest.warns(lakevec.LakevecWarning, match=f"{file.name} is damaged or missing"):
        assert table.search(text=WORDS).equals(expected)
    assert file.name in table.verify().problems[0]
    table.maintain()
    assert lakevec.open(path).search(text=WORDS).equals(expected)
    assert table.verify().problems == []


def test_a_lost_manifest_costs_no_rows(path):
    table = lakevec.create(path, rows(range(3), ["Häuser", "ein Haus", "nein"], title=["haus"] * 3))
    table.add_text_index("body", "german")
    expected = table.search(text="haus")
    assert len(expected) == 2
    (file,) = path.glob("lakevec-index/side-manifest-*")
    file.write_text("{")
    with pytest.warns(lakevec.LakevecWarning, match="checksum"):
        assert lakevec.open(path).search(text="haus").equals(expected)
    file.unlink()
    assert lakevec.open(path).search(text="haus").equals(expected)


def test_a_written_row_is_found_at_once_beside_other_searches(path):
    table = create(path, sentences(np.random.default_rng(8), 2000))

    def write_and_find(number):
        for key in range(10_000 + number, 10_024, 3):
            table.upsert(rows([key], [f"ticket {key}"]))
            assert found(table, str(key)) == [key]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write_and_find, range(3)))


def test_an_index_on_s3_is_read_in_ranges(s3):
    texts = sentences(np.random.default_rng(9), 5000)
    create(s3.table, texts, storage_options=s3.options)
    table = lakevec.open(s3.table, storage_options=s3.options)
    assert_best(table.search(text="bab kif"), bm25(dict(enumerate(texts)), "bab kif"), 10)
    assert sum(step.requests for step in table.explain(text="bab kif").steps if step.method) == 0
    assert table.verify().problems == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.search("some text"), r"'some text' is text.*pass text="),
        (lambda t: t.search("ERR_CONN-42 in /var/log " * 99), "pass text="),
        (lambda t: t.search(["some", "texts"]), "pass text="),
        (lambda t: t.search(text=5), "text is 5"),
        (lambda t: t.search(text=["a", None]), "an item of text is None"),
        (lambda t: t.search(text="a", text_column="id"), "'id' is BIGINT"),
        (lambda t: t.search(text="a", k=0), "k is 0"),
        (lambda t: t.search(text="a", max_distance=1), "max_distance needs a query vector"),
        (lambda t: t.search(text="a", nprobe=3), "nprobe needs a query vector"),
        (lambda t: t.search(text="a", vector="body"), "is text_column"),
        (lambda t: t.pages(text="a", size=0), "size is 0"),
        (lambda t: t.pages(text="a", where="nope = 1"), "nope"),
        (lambda t: t.search([1, 2, 3, 4], all_words=True), "need text"),
        (lambda t: t.add_text_index([]), "name the text column"),
        (lambda t: t.add_text_index("embedding"), "need a column of text"),
        (lambda t: t.add_text_index(["body", "body"], replace=True), "named twice"),
        (lambda t: t.add_text_index("body", "englsh", replace=True), "did you mean 'english'"),
    ],
)
def test_a_mistake_is_named(path, call, message):
    table = create(path, ["a"])
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        call(table)
    assert scores_of(table.search(text="a")).keys() == {0}


def test_an_index_is_added_once_and_dropped_once(path):
    table = create(path, ["a"])
    with pytest.raises(lakevec.AlreadyExistsError, match="already has a text index"):
        table.add_text_index("body")
    with pytest.raises(lakevec.InvalidArgumentError, match="point in time"):
        lakevec.open(path, table.info().snapshot_id).add_text_index("body", replace=True)
    table.drop_index("body")
    with pytest.raises(lakevec.NotFoundError, match="'body' has no index"):
        table.drop_index("body")


def test_an_erased_row_leaves_no_word_on_disk(path):
    rows = {"id": [1, 2], "body": ["plain words", "zqsecretword"], "v": [[1.0, 0], [0, 1.0]]}
    table = lakevec.create(path, rows, options={"file.compression": "none"})
    table.add_text_index("body")

    def files_with_the_word():
        return [f for f in path.rglob("*") if f.is_file() and b"secretword" in f.read_bytes()]

    assert any("lakevec-index" in file.parts for file in files_with_the_word())
    table.delete([2])
    table.compact(full=True)
    table.add_text_index("body", replace=True)
    table.expire(retain_last=1)
    assert files_with_the_word() == []
    assert table.search(text="plain")["id"].to_pylist() == [1]

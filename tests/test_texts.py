"""Texts, by the real default model."""

import json
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest

import covey
from covey.inputs.embedding import encoder
from covey.inputs.hub import model_file
from covey.inputs.texts import DEFAULT_MODEL

pytestmark = pytest.mark.native_only

TOPICS = {
    "refund": ["on the invoice", "for a double charge", "to my card", "of the fee", "by transfer"],
    "password": ["at login", "by email", "for my account", "after a lockout", "with a code"],
    "parcel": ["from the courier", "at the depot", "delivered", "shipped today", "in the van"],
}
TEXTS = [
    f"{start} {topic} {end}"
    for topic, ends in TOPICS.items()
    for end in ends
    for start in ("I need the", "Please help with the")
]
CLASSES = np.repeat(list(TOPICS), 10)
THREE = {"k": 3, "method": "kmeans"}


@pytest.fixture(scope="module")
def result():
    return covey.cluster(TEXTS, truth=CLASSES, **THREE)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COVEY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "vectors.sqlite"


@pytest.fixture
def embedded(monkeypatch):
    """The texts that have gone to the network."""
    seen, tokens = [], encoder.Encoder._tokens
    monkeypatch.setattr(encoder.Encoder, "_tokens", lambda e, t: seen.append(t) or tokens(e, t))
    return seen


@pytest.fixture
def folder(tmp_path):
    """The default model, as a local folder."""
    weights = model_file(DEFAULT_MODEL, ["onnx/model.onnx"], encoder.FILES)
    (made := tmp_path / "own" / "1_Pooling").mkdir(parents=True)
    (made.parent / "model.onnx").symlink_to(weights)
    shutil.copy(weights.parents[1] / "tokenizer.json", made.parent)
    return made.parent


def vectors(texts, **options):
    return covey.cluster(texts, text="text", k=1, method="kmeans", **options).features


def test_topics_are_found_and_named(result):
    assert result.scores["ari"] == 1
    for topic, label in zip(CLASSES, result.labels, strict=True):
        assert result.names[label] == topic
        assert topic in result.summary()
    assert result.to_dict()["names"] == result.names


def test_vectors_are_those_that_the_model_publishes():
    """The likenesses are from the quick start of sentence-transformers."""
    found = vectors(
        ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    )
    np.testing.assert_allclose(found @ found[0], [1, 0.6660, 0.1046], atol=2e-4)


@pytest.mark.parametrize(
    "given",
    [
        tuple,
        np.array,
        pd.Series,
        pl.Series,
        lambda texts: pd.Series(texts).values,
        lambda texts: pd.DataFrame({"id": range(30), "who": texts[0][:6], "body": texts}),
    ],
)
def test_texts_need_no_option_where_there_is_nothing_else(result, given):
    np.testing.assert_array_equal(covey.cluster(given(TEXTS), **THREE).labels, result.labels)


def test_numbers_come_before_texts_unless_those_are_asked_for(result):
    frame = pd.DataFrame({"body": TEXTS, "amount": np.arange(30) % 3 + np.arange(30) / 99})
    plain = covey.cluster(frame, **THREE)
    assert (plain.columns, "name it with `text`" in plain.summary()) == (["amount"], True)
    np.testing.assert_array_equal(covey.cluster(frame, text="body", **THREE).labels, result.labels)


def test_a_file_of_one_text_on_each_line_has_no_heading(result, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(TEXTS))
    found = covey.cluster(tmp_path / "in.txt", **THREE)
    np.testing.assert_array_equal(found.labels, result.labels)
    for new in (tmp_path / "in.txt", pd.Series(TEXTS), pl.Series("body", TEXTS)):
        np.testing.assert_array_equal(found.predict(new), result.labels)
    found.write(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").iloc[:, 0].tolist() == TEXTS


def test_several_columns_are_joined():
    frame = pd.DataFrame({"subject": ["Lost parcel", None], "body": ["Where is it?", "Hello"]})
    found = covey.cluster(frame, text="subject,body", k=1, method="kmeans").features
    np.testing.assert_allclose(found, vectors(["Lost parcel Where is it?", "Hello"]), atol=1e-5)


def test_empty_texts_get_no_label_and_long_ones_are_cut(result):
    long = "refund my invoice " * 100
    found = result.assign([None, "  ", float("nan"), long, long + "parcel " * 100_000])
    assert found.labels.tolist() == [-1, -1, -1, result.labels[0], result.labels[0]]
    assert found.unlabelled == 3
    assert "first 128 tokens were read: 2." in found.summary()


def test_each_distinct_text_is_embedded_once_and_then_cached(cache, embedded):
    stages = []
    first = vectors(TEXTS[:4] * 3, progress=lambda *stage: stages.append(stage))
    assert ("Embedding", 4, 4) in stages
    np.testing.assert_array_equal(vectors(TEXTS[:5])[:4], first[:4])
    assert sorted(text for text in embedded if text in TEXTS) == sorted(TEXTS[:5])
    assert b"refund" not in cache.read_bytes()
    assert stat.S_IMODE(cache.stat().st_mode) == 0o600


def test_the_cache_is_bounded(cache, monkeypatch):
    monkeypatch.setattr("covey.inputs.embedding.cache.MOST_BYTES", 40_000)
    vectors(TEXTS)
    with closing(sqlite3.connect(cache)) as database:
        assert 0 < database.execute("SELECT sum(length(value)) FROM entries").fetchone()[0] < 40_000


def test_a_cache_that_is_off_or_damaged_changes_nothing(cache, monkeypatch, embedded, caplog):
    expected = vectors(TEXTS[:2])
    cache.write_bytes(b"not a database" * 100)
    np.testing.assert_array_equal(vectors(TEXTS[:2]), expected)
    assert "without the cache" in caplog.text
    monkeypatch.setenv("COVEY_CACHE", "off")
    monkeypatch.chdir(cache.parent)
    np.testing.assert_array_equal(vectors(TEXTS[:2]), expected)
    assert embedded.count(TEXTS[0]) == 3
    assert os.listdir() == [cache.name]


def test_a_model_says_how_it_is_used(folder):
    def configure(name, **settings):
        (folder / name).write_text(json.dumps(settings))

    texts = ["my parcel is lost", "reset the password"]
    configure("config_sentence_transformers.json", prompts={"query": "no", "clustering": "topic: "})
    configure("sentence_bert_config.json", max_seq_length=6)
    expected = vectors(["topic: my parcel", "topic: reset the"])
    np.testing.assert_allclose(vectors(texts, model=folder), expected, atol=1e-5)
    configure("1_Pooling/config.json", pooling_mode_cls_token=True, pooling_mode_mean_tokens=True)
    first, mean = np.hsplit(vectors(texts, model=folder), 2)
    np.testing.assert_allclose(mean / np.linalg.norm(mean, axis=1)[:, None], expected, atol=1e-5)
    assert np.abs(first - mean).max() > 0.01


def test_a_model_without_onnx_is_run_by_transformers(folder):
    import torch
    from transformers import AutoTokenizer, BertConfig, BertModel

    (folder / "model.onnx").unlink()
    with pytest.raises(ValueError, match="has no onnx/model"):
        vectors(TEXTS, model=folder)
    torch.manual_seed(0)
    small = BertConfig(hidden_size=12, num_hidden_layers=1, intermediate_size=8)
    (network := BertModel(small).eval()).save_pretrained(folder)
    tokens = AutoTokenizer.from_pretrained(folder)(TEXTS[0], return_tensors="pt")
    expected = network(**tokens)[0][0].mean(dim=0).detach().numpy()
    found = vectors(TEXTS[:2], model=folder)[0]
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-5)


def test_a_model_with_code_of_its_own_is_refused(folder):
    (folder / "modules.json").write_text('[{"type": "custom.Step"}]')
    with pytest.raises(ValueError, match="a step that covey lacks: Step"):
        vectors(TEXTS, model=folder)


def test_a_saved_model_follows_its_pretrained_one(folder, tmp_path):
    (fitted := covey.cluster(TEXTS, model=folder, **THREE)).save(tmp_path / "m")
    moved = folder.rename(tmp_path / "moved")
    with pytest.raises(ValueError, match="is neither"):
        covey.load(tmp_path / "m").predict(TEXTS)
    loaded = covey.load(tmp_path / "m", model=moved)
    np.testing.assert_array_equal(loaded.predict(TEXTS), fitted.labels)
    (moved / "1_Pooling/config.json").write_text('{"pooling_mode": "max"}')
    with pytest.raises(ValueError, match="not the model that the clusters were found with"):
        loaded.predict(TEXTS)


def test_a_saved_model_holds_only_words_that_many_texts_share(tmp_path):
    rare = ["Abelard's cat", "a kitten", "my puppy barks", "two hamsters", "feeding the dog"]
    fitted = covey.cluster([*TEXTS[:20], *rare], **THREE)
    assert "abelard's" in fitted.profiles()[2].words
    fitted.save(tmp_path / "m")
    assert covey.load(tmp_path / "m").names == [*fitted.names[:2], "cluster 2"]
    stored = zipfile.ZipFile(tmp_path / "m").read("model.json").decode().lower()
    assert not any(word in stored for word in ("abelard", "kitten", "invoice"))


def test_the_commands(command, browse):
    texts = [f"<b>{text}</b>\x1b[2J" for text in TEXTS]
    pd.DataFrame({"age": np.arange(30) % 7, "body": texts}).to_csv("in.csv", index=False)
    fit = ("cluster", "in.csv", "--text", "body", "-k", 3, "--method", "kmeans")
    status, out, _ = command.run(*fit, "-o", "a.csv", "--save", "m", "--report", "r.html")
    assert status == 0
    assert all(topic in out for topic in TOPICS)
    assert sorted(command.json("predict", "m", "in.csv", "-o", "b.csv")["names"]) == sorted(TOPICS)
    assert pd.read_csv("a.csv").cluster.equals(pd.read_csv("b.csv").cluster)
    for card in (cards := browse("r.html").locator("#topics section").all()):
        topic, typical = card.locator("h3").inner_text().split()[-1], card.locator("li")
        assert [t in texts and topic in t for t in typical.all_text_contents()] == [True] * 3
    assert len(cards) == 3


def test_a_stream_of_texts(result, streamed, tmp_path):
    pd.DataFrame({"body": TEXTS}).to_parquet(tmp_path / "in.parquet")
    found = covey.cluster(tmp_path / "in.parquet", text="body", truth=CLASSES, **THREE)
    assert (found.scores["ari"], sorted(found.names)) == (1, sorted(TOPICS))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TEXTS, {"text": "body"}, "no column 'body'"),
        (TEXTS, {"text": "text", "columns": "text"}, "clustered alone"),
        (TEXTS, {"text": "text", "ignore": "text"}, "both used and left out"),
        ([*TEXTS, 3], {}, "only strings and None"),
        (["one text only", ""], {"text": "text"}, "under two texts"),
        (pd.DataFrame({"a": [1, 2]}), {"text": "a"}, "holds numbers"),
        (np.eye(3), {"model": "any"}, "`model` is for texts"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        covey.cluster(data, **options)


def test_a_list_of_missing_files_is_not_taken_for_texts():
    with pytest.raises(FileNotFoundError):
        covey.cluster(["sales of last May.csv", "sales of last June.csv"])


def test_without_the_extra_one_line_says_what_to_do(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    pd.DataFrame({"body": TEXTS}).to_csv("in.csv", index=False)
    assert "pip install 'covey[text]'" in command.error("cluster", "in.csv", "--text", "body")


def test_offline_with_no_model_one_line_says_what_to_do(tmp_path):
    pd.DataFrame({"body": TEXTS}).to_csv(tmp_path / "in.csv", index=False)
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    arguments = [sys.executable, "-m", "covey", "cluster", tmp_path / "in.csv"]
    done = subprocess.run(arguments, env=offline, capture_output=True, text=True)
    assert (done.returncode > 0, done.stderr.count("\n")) == (True, 1)
    assert "a folder with a copy as --model" in done.stderr


def test_every_result_has_names(tmp_path, rng):
    frame = pd.DataFrame({"age": rng.normal(np.repeat([20, 60], [60, 40]))})
    (found := covey.cluster(frame, k=2)).save(tmp_path / "m")
    assert found.names == covey.load(tmp_path / "m").names == ["very low age", "very high age"]
    assert covey.cluster(frame, k=1).names == ["cluster 0"]

"""The kernels behind reasons against dense arithmetic, and the words."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from nightrec.models.evidence import MISSING, Evidence, Kind
from nightrec.models.kernels.contributions import heaviest_hubs, nearest_by_attribute, nearest_by_vector
from nightrec.models.ranking.features import Features
from nightrec.models.ranking.panel import Panel
from nightrec.models.reasons import words
from nightrec.models.reasons.witnesses import Witnesses
from nightrec.models.reasons.wording import Wording
from nightrec.schemas.records import Lesson
from tests.models.data import BUY, CART, VIEW, create, dataset
from tests.models.test_ranking import Table


def largest(terms):
    return np.where(terms.max(axis=1) > 0, terms.argmax(axis=1), MISSING)


@pytest.mark.parametrize("seed", range(3))
def test_the_kernels_find_the_largest_term(seed):
    random = np.random.default_rng(seed)
    own, links, described = (
        random.random(shape, np.float32) * (random.random(shape) < 0.25)
        for shape in ((9, 14), (14, 14), (14, 6))
    )
    links[::3] *= -1
    users, items, vectors = random.integers(9, size=200), random.integers(14, size=200), links[:, :5].copy()
    hubs = heaviest_hubs(csr_array(own), csr_array(links), users, items)
    np.testing.assert_equal(hubs, largest(own[users] * links.T[items]))
    nearest = nearest_by_vector(csr_array(own), vectors, users, items)
    np.testing.assert_equal(nearest, largest(own[users] * (vectors @ vectors.T)[items]))
    nearest, shared = nearest_by_attribute(csr_array(own), csr_array(described), users, items)
    np.testing.assert_equal(nearest, largest(own[users] * (described @ described.T)[items]))
    np.testing.assert_equal(shared, largest(described[items] * described[nearest] * (nearest >= 0)[:, None]))
    assert MISSING in set(hubs) & set(nearest)


@pytest.mark.parametrize(
    ("names", "history", "reason"),
    [
        ("buy cart view", [(CART, 3), (VIEW, 1)], "in your cart"),
        ("buy cart view", [(CART, 3), (BUY, 2)], "you bought it before"),
        ("buy cart view", [(BUY, 3), (BUY, 2)], "you bought it more than once"),
        ("buy cart view", [(BUY, 3), (CART, 2)], "in your cart"),
        ("buy cart view", [(CART, 0), (BUY, 0)], "you bought it before"),
        ("purchase add_to_cart remove_from_cart", [(CART, 3), (VIEW, 1)], "you put it in your cart"),
        ("4 3 1", [(BUY, 1)], "you chose it before"),
        ("4 3 1", [(VIEW, 1)], "you came across it"),
        ("buy cart view", [(CART, 60)], "you put it in your cart"),
        ("buy basket view", [(CART, 1)], "you put it in your cart"),
        ("fav cart buy", [(CART, 3)], "you put it in your cart"),
        ("buy checkout view", [(CART, 3)], "you came across it"),
        ("buy cart return", [(BUY, 3), (VIEW, 1)], "you bought it before"),
    ],
)
def test_an_own_item_is_told_by_the_event_that_says_most(names, history, reason):
    others = [(1, 1, CART, 5), (1, 1, BUY, 4), (2, 0, VIEW, 5), (2, 1, VIEW, 5)]
    data = dataset([(0, 0, *event) for event in history] + others, 3, 2)
    data = replace(data, ids=data.ids._replace(event=pa.array(names.split())))
    pair, evidence = np.array([0]), Evidence.of(Kind.ITEM, np.array([True]), 0)
    assert Wording(data, pa.nulls(2, "string"), 25, voided=["basket"]).of(
        pair, pair, evidence
    ).to_pylist() == [reason]


def test_a_long_title_is_cut_and_a_missing_one_is_the_id():
    data = dataset([(0, 0, BUY, 1), (0, 1, BUY, 1)], 1, 3)
    evidence = Evidence.of(Kind.ITEM, np.array([True, True]), np.array([0, 1]))
    said = Wording(data, pa.array(["é" * 500, None, None]), 25).of(
        np.array([0, 0]), np.array([2, 2]), evidence
    )
    assert said.to_pylist() == [f"because you chose {'é' * 120}…", "because you chose item i1"]


def test_of_the_tags_that_two_items_share_the_best_known_is_named_unless_nearly_all_have_it():
    names = {
        "tags=my fave!!": 2,
        "tags=jazz": 9,
        "tags=music": 90,
        "label=blue": 15,
        "title~red": 2,
        "title~b": 9,
    }
    graph = csr_array(np.float32(np.arange(100)[:, None] < list(names.values())))
    data = dataset([(0, 0, BUY, 1)], 1, 100)
    ids = data.ids._replace(attribute=pa.array([f"item.{name}" for name in names]))
    wording = Wording(replace(data, ids=ids, graphs={"item_attributes": graph}), pa.array(["X"] * 100), 25)
    said = wording.of(
        np.zeros(3, int),
        np.ones(3, int),
        Evidence.of(Kind.ATTRIBUTE, np.ones(3, bool), 0, np.array([0, 3, 4])),
    )
    assert said.to_pylist() == [
        "same tag as X (jazz)",
        "same label as X (blue)",
        "similar title to X (“red”)",
    ]


@pytest.mark.parametrize(
    ("attribute", "of_item", "of_user"),
    [
        ("unit price#3", "similar unit price to X", "a similar unit price"),
        ("brand_id#3", "because you chose X", None),
        ("brand_id=1002", "same brand as X", "the same brand"),
        ("on sale=false", "because you chose X", None),
        ("title~the", "because you chose X", None),
    ],
)
def test_an_attribute_that_would_mean_nothing_to_a_reader_is_not_named(attribute, of_item, of_user):
    data = dataset([(0, 0, BUY, 1)], 1, 2)
    ids, graphs = (
        data.ids._replace(attribute=pa.array([f"item.{attribute}"])),
        {"item_attributes": csr_array(np.ones((2, 1)))},
    )
    evidence = Evidence(np.array([Kind.ATTRIBUTE, Kind.PEERS]), np.array([0, MISSING]), np.zeros(2, int))
    said = Wording(replace(data, ids=ids, graphs=graphs), pa.array(["X"] * 2), 25).of(
        np.zeros(2, int), np.ones(2, int), evidence
    )
    assert said.to_pylist() == [of_item, f"chosen by others {f'of {of_user}' if of_user else 'like you'}"]


@pytest.mark.parametrize(("days", "reason"), [(40, "a recent arrival"), (6, "also in the catalogue")])
def test_an_item_is_a_recent_arrival_only_in_a_log_that_is_much_older(days, reason):
    data = dataset([(0, 0, BUY, days), (1, 1, BUY, 2)], 2, 3)
    users, items, model = np.zeros(2, int), np.array([1, 2]), create("new_items", data)
    said = Wording(data, pa.nulls(3, "string"), 25).of(users, items, model.evidence(users, items))
    assert said.to_pylist() == [reason, "yet to be discovered"]


class Witness(Table):
    def __init__(self, scores, data, kind):
        super().__init__(np.array([scores], dtype=float), data)
        self.kind = kind

    def evidence(self, users, items):
        return Evidence.of(self.kind, users >= 0)


@pytest.mark.parametrize(
    ("attribute", "choice", "weight", "kinds"),
    [
        ("item.brand=x", "blend", 1, [Kind.ATTRIBUTE, Kind.FRIENDS, Kind.ATTRIBUTE]),
        ("item.price#3", "blend", 1, [Kind.FRIENDS, Kind.FRIENDS, Kind.ATTRIBUTE]),
        ("item.brand=x", "blend", 0, [Kind.FRIENDS, Kind.FRIENDS, Kind.ATTRIBUTE]),
        ("item.brand=x", "a", 0, [Kind.ATTRIBUTE] * 3),
    ],
    ids=["highest place", "vague", "ignored by the blend", "served alone"],
)
def test_which_model_speaks(attribute, choice, weight, kinds):
    data = dataset([(0, 0, BUY, 1)], 1, 4)
    data = replace(data, ids=data.ids._replace(attribute=pa.array([attribute])))
    sources = {
        "a": Witness([0, 3, 2, 1], data, Kind.ATTRIBUTE),
        "b": Witness([0, 2, 3, -np.inf], data, Kind.FRIENDS),
    }
    panel = Panel(sources, create("popular", data), Features(data), 3)
    witnesses = Witnesses(panel, Lesson(choice=choice, models=["a", "b"], weights={"a": weight, "b": 1}))
    assert witnesses.testimony(panel.propose(np.array([0])), np.array([[1, 2, 3]]))[1].kind.tolist() == kinds


@pytest.mark.parametrize(
    ("id", "expected"),
    [
        ("fact:film.film.directed_by", ("director", True)),
        ("inverse fact:film.director.film", ("director", True)),
        ("fact:film.film.production_companies", ("production company", True)),
        ("fact:<http://example.org/onto#hasAuthor>", ("author", True)),
        ("fact:series", ("series", True)),
        ("fact:belongs_to", ("belongs to", False)),
        ("inverse fact:author", ("author", False)),
        ("inverse fact:film.film.sequel", ("sequel", False)),
        ("fact:also_bought", ("also bought", False)),
        ("fact:P57", ("p57", False)),
        ("link", ("link", False)),
    ],
)
def test_relations_get_plain_names(id, expected):
    assert words.relation(id) == expected


@pytest.mark.parametrize(
    ("id", "expected"),
    [
        ("item.categories=c#1=a", ("category", "=", "c#1=a")),
        ("item.size##3", ("size#", "#", "3")),
        ("item.lens=wide", ("lens", "=", "wide")),
        ("item.title~red", ("title", "~", "red")),
        ("user.brand_id=7", ("brand", "=", "7")),
    ],
)
def test_attributes_get_plain_names(id, expected):
    assert words.attribute(id) == expected

"""The knowledge graph and the sequences, as Spark builds them."""

import numpy as np
import pandas as pd
import pytest

from nightrec.jobs.datasets import load_for_training, load_model
from nightrec.jobs.fit import fit
from nightrec.jobs.storage import read_table
from tests.shop import QUICK, run_until, write_shop

EVENTS = """user_id,item_id,timestamp
ann,b,2024-03-01 10:00:00
ann,a,2024-03-01 10:00:00
ann,plain,2024-03-01 10:00:01
ann,a,2024-03-02 09:00:00
bob,c,2024-03-01 10:00:00
bob,plain,2024-03-03 10:00:00
cy,d,2024-03-03 10:00:00
cy,e,2024-03-04 10:00:00
cy,late,2024-03-31 10:00:00
"""
ITEMS = pd.DataFrame({"item_id": [*"abcde"], "genres": [["war", "epic"], ["War"], ["epic"], ["solo"], []]})
LINKS = "item_id,entity\na,A\nb,B\nb,B2\nc,C\nd,series\ne,series\nlate,L\nnot sold,N\n"
TRIPLES = """head,relation,tail
A,sequel,B
B,sequel,C
C,sequel,A
A,remake,A
B,same as,B2
A,actor,kim
A,actor,kim
B2,actor,kim
A,director,kim
L,actor,kim
C,studio,plain
series,studio,plain
C,catering,dead end
kim,born in,oslo
N,set in,oslo
oslo,part of,norway
N,set in,norway
"""
TAGS = [("a", "war"), ("b", "war"), ("a", "epic"), ("c", "epic")]
BOTH_WAYS = [
    *((f"item:{item}", "tag:genres", f"item.genres={tag}") for item, tag in TAGS),
    *((f"item:{one}", "fact:sequel", f"item:{other}") for one, other in ("ab", "bc", "ca")),
    *((f"item:{item}", "fact:actor", "entity:kim") for item in ("a", "b", "late")),
    ("item:a", "fact:director", "entity:kim"),
    *((node, "fact:studio", "entity:plain") for node in ("item:c", "entity:series")),
    *((f"item:{item}", "link", "entity:series") for item in "de"),
]
ONE_WAY = [
    ("entity:kim", "fact:born in", "entity:oslo"),
    *((f"item:{n}", "fact:studio", "entity:plain") for n in "de"),
]
EDGES = {*BOTH_WAYS, *((t, f"inverse {r}", h) for h, r, t in BOTH_WAYS), *ONE_WAY}


def graphs(folder, inputs, **settings):
    return run_until(
        "walks", write_shop(folder, inputs, models=QUICK, **settings), models=["kgacn", "sasrec"]
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return graphs(
        tmp_path_factory.mktemp("shop"),
        {"events": EVENTS, "items": ITEMS, "triples": TRIPLES, "links": LINKS},
    )


def named_edges(run, cut=2):
    data = load_for_training(run, cut, "kgacn")
    nodes = [f"item:{item}" for item in data.ids.item.to_pylist()] + data.ids.entity.to_pylist()
    relations = data.ids.relation.to_pylist()
    return sorted((nodes[h], relations[r], nodes[t]) for h, r, t in zip(*data.knowledge, strict=True))


def test_cycles_loops_repeats_double_links_and_a_shared_id_give_exactly_these_edges(run):
    """Item `plain` has no edge, though an entity has its id. Norway is too far from the catalogue."""
    assert named_edges(run) == sorted(EDGES)


def test_cut_1_knows_nothing_of_an_item_that_only_the_holdout_has(run):
    assert "late" not in load_for_training(run, 1, "kgacn").ids.item.to_pylist()
    heads = (read_table(run.cut(cut, "facts"))["head"].to_pylist() for cut in (1, 2))
    assert ["item:late" in each for each in heads] == [False, True]


def test_it_reports_how_many_items_are_linked(run):
    assert run.result("graphs")["knowledge"] == {"items": 7, "linked": 6, "connected": 6}


def test_an_unlinked_item_keeps_its_events_and_is_recommended(run):
    for name in ("popular", "kgacn"):
        fit(run, name)
    data = load_for_training(run, 2, "kgacn")
    plain, cy = data.ids.item.to_pylist().index("plain"), data.ids.user.to_pylist().index("cy")
    assert (data.interactions.item == plain).sum() == 2
    assert plain in load_model(run, 2, "kgacn", data).propose(np.array([cy]), 10).items


def test_events_of_one_timestamp_are_one_basket_and_baskets_follow_the_time(run):
    data, found = load_for_training(run, 2, "sasrec"), {}
    baskets = np.split(data.sequences.events.item, data.sequences.bounds[1:-1])
    for user, basket in zip(data.ids.user.take(data.sequences.users).to_pylist(), baskets, strict=True):
        found.setdefault(user, []).append({*data.ids.item.take(basket).to_pylist()})
    assert found == {
        "ann": [{"a", "b"}, {"plain"}, {"a"}],
        "bob": [{"c"}, {"plain"}],
        "cy": [{"d"}, {"e"}, {"late"}],
    }
    assert len(load_for_training(run, 1, "sasrec").sequences.users) == 7


def test_a_product_table_alone_gives_bins_and_a_log_with_no_times_no_sequences(tmp_path):
    items = pd.DataFrame({"item_id": [f"i{n}" for n in range(40)], "price": np.arange(40) + 0.5})
    run, bins = graphs(tmp_path, {"events": "user_id,item_id\nann,i0\n", "items": items}), {}
    for head, relation, tail in named_edges(run):
        if relation == "bin:price":
            bins.setdefault(tail, []).append(int(head.removeprefix("item:i")))
    assert sorted(map(sorted, bins.values())) == np.arange(40).reshape(10, 4).tolist()
    assert run.result("graphs")["knowledge"] == {"items": 40, "linked": 0, "connected": 40}
    assert fit(run, "sasrec") == {"skipped": "the log has no timestamps"}
    assert run.result("walks")["unsuited"] == {"sasrec": "the log has no timestamps"}


@pytest.mark.parametrize("size", [3000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_hub_keeps_a_sample_and_its_rare_relation_and_every_item_keeps_the_hub(tmp_path, size):
    """Fifty of the hub's members are items. One of them is a hub too."""
    members = [f"m{n}" for n in range(size)]
    triples = pd.concat(
        [
            pd.DataFrame({"head": members, "relation": "in", "tail": "hub"}),
            pd.DataFrame({"head": members[50:], "relation": "cites", "tail": "m0"}),
            pd.DataFrame({"head": ["m0", "m1"], "relation": "by", "tail": "kim"}),
        ]
    )
    events = pd.DataFrame({"user_id": np.arange(100) % 7, "item_id": members[:50] * 2})
    config = write_shop(tmp_path, {"events": events, "triples": triples}, models=QUICK)
    config.write_text(config.read_text().replace("inputs:\n", "inputs:\n  links: same_ids\n"))
    run = run_until("walks", config, models=["kgacn"])
    edges = pd.DataFrame(named_edges(run), columns=["head", "relation", "tail"])
    assert edges["head"].value_counts()[["entity:hub", "item:m0"]].tolist() == [1000, 1000]
    assert len(edges) < 4200
    assert {f"item:{item}" for item in members[:50]} <= {*edges["head"][edges["tail"] == "entity:hub"]}
    assert {*edges.relation[edges["head"] == "item:m0"]} == {"fact:in", "fact:by", "inverse fact:cites"}
    assert "device" in fit(run, "kgacn")

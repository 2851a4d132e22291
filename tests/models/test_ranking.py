"""The pool, the blend, the trees, and the teachers' choice among them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from nightrec.models.data import NO_ITEM, Interactions, Vocabulary
from nightrec.models.metrics import headline
from nightrec.models.ranking.features import NEVER, Features, absent
from nightrec.models.ranking.listwise import cross_entropy, slopes
from nightrec.models.ranking.panel import Panel, highest
from nightrec.models.ranking.pool import DEPTH
from nightrec.models.ranking.ranker import Ranker
from nightrec.models.ranking.teaching import _contest, choose, cross_validate, teach
from nightrec.schemas.records import Lesson
from tests.models.data import BUY, CART, VIEW, create, dataset, holdout
from tests.models.test_topk import plainly_sorted

N_USERS, N_ITEMS = 600, 80
USERS = np.arange(N_USERS)
RANDOM = np.random.default_rng(0)
CARTED, VIEWED = RANDOM.permuted(np.tile(np.arange(1, N_ITEMS), (N_USERS, 1)), axis=1).T[:2]
WANTED = RANDOM.integers(1, N_ITEMS, N_USERS)
DATA = dataset(
    [(user, 0, BUY, 5) for user in USERS]
    + [(user, CARTED[user], CART, 2) for user in USERS]
    + [(user, VIEWED[user], VIEW, 2) for user in USERS],
    N_USERS,
    N_ITEMS,
)


class Table:
    """A source whose scores are given outright."""

    def __init__(self, scores, data=DATA):
        self.scores, self.data = scores.astype(np.float32), data

    def propose(self, users, k):
        return plainly_sorted(self.scores, users, k, self.data.eligibility)

    def rough_score(self, users, items):
        return self.scores[users, items]


def noisy(wanted, signal, seed):
    scores = np.random.default_rng(seed).normal(size=(N_USERS, N_ITEMS))
    scores[USERS, wanted] += signal
    return Table(scores)


def panel(top_k=10, data=DATA, **sources):
    popular = create("popular", data)
    popular.catch_up()
    return Panel(sources, popular, Features(data), top_k)


def taught(panel, wanted, users=USERS[::2]):
    teachers = holdout([(user, wanted[user]) for user in users], panel.features.data)
    proposals = panel.propose(teachers.users)
    lesson, orders = cross_validate(proposals, teachers, 0)
    return teach(lesson, proposals, teachers, 0), {
        name: headline(each.items, teachers) for name, each in orders.items() if teachers
    }


def judged(lists, wanted):
    return headline(lists.items[1::2], holdout([(user, wanted[user]) for user in USERS[1::2]], DATA))


def test_the_pool_is_the_union_with_each_models_place_and_standard_score():
    sparse = noisy(CARTED, 0, 1)
    sparse.scores[sparse.scores < 1] = -np.inf
    sources = {"dense": noisy(CARTED, 0, 0), "sparse": sparse}
    proposals = panel(**sources).propose(USERS[:20])
    for user, row in enumerate(proposals.pool.items):
        own = {name: [i for i in proposals.lists[name].items[user] if i != NO_ITEM] for name in sources}
        items = row[row != NO_ITEM]
        assert sorted(items) == sorted({*own["dense"], *own["sparse"]})
        for n, (name, source) in enumerate(sources.items()):
            raw = np.nan_to_num(source.scores[user, items], neginf=0)
            scores, places = (
                table[n, user, row != NO_ITEM] for table in (proposals.pool.scores, proposals.pool.places)
            )
            np.testing.assert_allclose(scores, (raw - raw.mean()) / raw.std(), atol=1e-4)
            assert places.tolist() == [own[name].index(i) if i in own[name] else DEPTH for i in items]


def test_a_rough_score_never_passes_what_the_model_itself_proposed():
    rough = noisy(CARTED, 0, 0)
    rough.rough_score = lambda users, items: np.full(len(users), 99)
    pool = panel(rough=rough, other=noisy(CARTED, 0, 1)).propose(USERS[:1]).pool
    own = pool.places[0] < DEPTH
    assert pool.scores[0][~own & (pool.items != NO_ITEM)].max() == pool.scores[0][own].min()


def test_the_slopes_are_those_of_the_loss():
    scores, gains = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
    gains = gains.clip(0)

    def loss(of):
        return -(torch.tensor(gains) * of.view(3, 4).log_softmax(1)).sum()

    flat = torch.tensor(scores.ravel())
    expected = torch.func.grad(loss)(flat), torch.autograd.functional.hessian(loss, flat).diagonal()
    assert cross_entropy(scores, gains) == pytest.approx(loss(flat).item())
    np.testing.assert_allclose(slopes(scores, gains), np.stack(expected), atol=1e-6)


def test_the_blend_beats_each_of_two_fair_sources_and_ignores_a_bad_one():
    sources = panel(a=noisy(WANTED, 1.5, 0), b=noisy(WANTED, 1.5, 1), wrong=noisy(WANTED, -0.5, 2))
    (ranker, _), proposals = taught(sources, WANTED), sources.propose(USERS)
    assert ranker.lesson.models[-1] == "wrong"
    assert ranker.lesson.weights["wrong"] == 0
    assert judged(ranker.served(proposals), WANTED) > 1.2 * max(
        judged(each, WANTED) for each in proposals.lists.values()
    )


def test_the_trees_learn_what_no_source_knows_and_survive_being_stored():
    sources = panel(a=noisy(CARTED, 1, 0), b=noisy(CARTED, 1, 1))
    (ranker, marks), proposals = taught(sources, CARTED), sources.propose(USERS)
    assert (ranker.lesson.choice, marks["blend"] < 0.5) == ("ranker", True)
    assert judged(ranker.served(proposals), CARTED) > 0.9
    stored = Ranker(Lesson.model_validate_json(ranker.lesson.model_dump_json()))
    np.testing.assert_equal(stored.served(proposals), ranker.served(proposals))


def test_the_teachers_own_marks_do_not_flatter():
    """With nothing to learn, chance gets 0.06."""
    ranker, marks = taught(panel(**{f"s{n}": noisy(WANTED, 0, n) for n in range(6)}), WANTED)
    assert marks.keys() == {"blend", "ranker"}
    assert max(marks.values()) < 0.085
    assert ranker.lesson.rounds < 20


def test_what_a_teacher_wanted_has_no_say_in_their_own_order():
    proposals = panel(a=noisy(WANTED, 1, 0), b=noisy(WANTED, 1, 1)).propose(USERS[:40])
    pairs = list(zip(USERS[:40], WANTED, strict=False))
    one, other = (
        cross_validate(proposals, holdout(pairs + more, DATA), 0)[1]["blend"].scores
        for more in ([], [(0, item) for item in range(1, 9)])
    )
    assert (one[0] == other[0]).all()
    assert (one != other).any()


def test_a_source_is_not_chosen_for_the_folds_that_chose_it():
    """Each of two is right on half of the folds, so the best on the other folds is always wrong."""
    folds, teachers = USERS % 4, holdout(list(zip(USERS, WANTED, strict=True)), DATA)
    a, b = (noisy(WANTED, np.where(right, 9, -9), 0) for right in (folds < 2, folds >= 2))
    proposals = panel(a=a, b=b).propose(USERS)
    chance = {"blend": noisy(WANTED, 0, 1).propose(USERS, 10)}
    assert _contest(proposals, chance, teachers, folds)[1] == "blend"


def test_few_teachers_get_no_trees_and_a_clear_leader_is_served_as_it_is():
    """The leader is right by a hair, which a sum of scores cannot show."""
    leader = Table(noisy(WANTED, 0, 0).scores.clip(max=0))
    leader.scores[USERS, WANTED] = leader.scores.max(axis=1) + 0.001
    leader.scores[-1] = -np.inf
    sources = panel(other=noisy(WANTED, 1, 1), leader=leader)
    (ranker, _), proposals = taught(sources, WANTED, USERS[:40]), sources.propose(USERS)
    assert (ranker.lesson.choice, ranker.lesson.trees) == ("leader", None)
    lists = ranker.served(proposals).items
    assert (lists[:-1] == proposals.lists["leader"].items[:-1, :10]).all()
    assert (lists[-1] == proposals.lists["other"].items[-1, :10]).all()


def test_a_source_that_leads_by_chance_is_not_chosen():
    blend = np.tile([0.0, 1.0], 50)
    assert choose({"blend": blend, "ranker": blend * 0.9}, blend[::-1] + 0.05) == "blend"
    assert choose({"blend": blend + 0.001, "ranker": blend[::-1]}, 0 * blend) == "ranker"
    assert choose({"blend": blend, "ranker": blend * 1.1}, blend[::-1] + 0.2) is None
    assert choose({"blend": np.zeros(500)}, 1.0 * (np.arange(500) < 3)) == "blend"


def test_users_with_no_event_have_a_blend_of_their_own():
    data = dataset([(user, 0, BUY, 5) for user in USERS[:300]], N_USERS, N_ITEMS)
    warm, cold = noisy(CARTED, 4 * (USERS < 300), 0), noisy(CARTED, 4 * (USERS >= 300), 1)
    sources = panel(data=data, warm=warm, cold=cold)
    ranker, _ = taught(sources, CARTED)
    assert ranker.lesson.cold_weights["cold"] > 5 * ranker.lesson.cold_weights["warm"]
    assert judged(ranker.served(sources.propose(USERS)), CARTED) > 0.9


def test_users_with_no_event_neither_choose_a_source_nor_are_served_it():
    data = dataset([(user, 0, BUY, 5) for user in USERS[:300]], N_USERS, N_ITEMS)
    leader = Table(noisy(WANTED, 0, 0).scores.clip(max=0))
    leader.scores[USERS, WANTED] = leader.scores.max(axis=1) + 0.001
    sources = panel(data=data, other=noisy(WANTED, 1, 1), leader=leader)
    assert taught(sources, WANTED, USERS[300:])[0].lesson.choice == "blend"
    (ranker, _), proposals = taught(sources, WANTED, USERS[:40]), sources.propose(USERS[300:])
    assert ranker.lesson.choice == "leader"
    assert (ranker.served(proposals).items == ranker.orders(proposals)["blend"].items[:, :10]).all()


def test_untaught_the_impersonal_sources_do_not_outvote_a_personal_one():
    common = Table(np.tile(np.arange(N_ITEMS), (N_USERS, 1)))
    sources = panel(popular=common, trending=common, lookalikes=noisy(WANTED, 5, 0))
    assert judged(taught(sources, WANTED, [])[0].served(sources.propose(USERS)), WANTED) > 0.95


def test_a_list_longer_than_the_pool_is_filled_and_each_item_credited_to_whoever_placed_it_highest():
    a, b = Table(np.full((N_USERS, N_ITEMS), -np.inf)), Table(np.full((N_USERS, N_ITEMS), -np.inf))
    a.scores[:, [1, 2, 3]], b.scores[:, [3, 2, 4]] = [3, 2, 1], [3, 2, 1]
    sources = panel(top_k=200, a=a, b=b)
    (ranker, _), proposals = taught(sources, CARTED, []), sources.propose(USERS[:1])
    items, scores = ranker.served(proposals)
    assert sorted(items[0, :4]) == [1, 2, 3, 4]
    assert sorted(items[0, : N_ITEMS - 1]) == list(range(1, N_ITEMS))
    assert (np.diff(scores[0, : N_ITEMS - 1]) <= 0).all()
    assert highest(proposals.places(np.array([[1, 2, 3, 4, 5]]), ["a", "b"])).tolist() == [[0, 0, 1, 1, -1]]


SHOP = [(0, 0, BUY, 1), (0, 0, BUY, 15), (0, 1, VIEW, 8), (1, 1, VIEW, 1), (1, 1, BUY, 1), (2, 1, CART, 29)]


def features(data, user=0):
    found = Features(data).of(np.array([user]), np.array([[0, 1, 2]]))
    return {name: np.broadcast_to(column, (1, 3))[0].tolist() for name, column in found.items()}


def test_features_hold_what_their_names_say():
    graphs = {
        "item_attributes": csr_array([[1.0, 0], [0, 1], [1, 0]]),
        "user_friends": csr_array([[0, 0.5, 0.5], [1, 0, 0], [1, 0, 0]]),
    }
    found = features(replace(dataset(SHOP, 3, 3, repeats=True, n_attributes=2), graphs=graphs))
    expected = {
        "pair days of e0": [2 / 1.5, 0, 0],
        "pair age of e0": [0, NEVER, NEVER],
        "pair age of e2": [NEVER, 1, NEVER],
        "pair rhythm": [2, 0, 0],
        "item last": [0, 0, NEVER],
        "item pairs with e0": [1, 1, 0],
        "attribute match with latest": [1, 0, 1],
        "attribute match with event e2": [0, 1, 0],
        "friends": [0, 2 * 3 / 4, 0],
        "share of friends": [0, 3 / 4, 0],
    }
    for name, values in expected.items():
        assert found[name] == pytest.approx(values), name
    assert found["item repeat rate"][0] > 0 > found["item repeat rate"][1]
    assert found["item trend at half-life 1"][0] > 1 > found["item trend at half-life 1"][1]


def test_features_mean_the_same_in_a_cut_that_ends_later_and_numbers_its_events_anew():
    data = dataset(SHOP, 3, 3, repeats=True)
    events = data.interactions
    later = replace(
        data,
        ids=Vocabulary(**data.ids._asdict() | {"event": data.ids.event[::-1]}),
        interactions=Interactions(events.user, events.item, 2 - events.event, events.weight, events.age + 3),
        target=2 - BUY,
    )
    assert features(later) == features(data)


def test_a_habit_looks_the_same_in_a_longer_log():
    def weekly(weeks):
        rows = [
            (0, item, BUY, 1 + 7 * week) for week in range(weeks) for item in (0, 1) if week % 2 or not item
        ]
        return features(dataset(rows, 1, 3, repeats=True))

    for name in ("days of e0", "weight of e0", "first", "share of days", "rhythm"):
        assert weekly(8)[f"pair {name}"] == pytest.approx(weekly(16)[f"pair {name}"]), name


def test_several_events_of_one_day_are_no_repeat():
    rows = [(0, 0, event, 1) for event in (VIEW, CART, BUY)] + [(0, 1, BUY, 1), (0, 1, BUY, 8)]
    found = features(dataset(rows, 1, 3, repeats=True))
    assert found["item repeat rate"][0] < 0 < found["item repeat rate"][1]
    assert found["pair share of days"] == [0.5, 1, 0]


def test_an_event_type_that_a_cut_lacks_has_never_happened():
    assert [absent(name) for name in ("pair age of share", "pair days of share")] == [NEVER, 0]

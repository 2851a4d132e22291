from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.sparse import csr_array

from nightrec.models.metrics import estimate
from nightrec.models.variety import coverage, diversity, likeness, novelty
from tests.models.data import BUY, dataset

DATA = dataset([(0, 0, BUY, 1), (1, 0, BUY, 1), (2, 0, BUY, 1), (0, 1, BUY, 1), (0, 2, BUY, 1)], 3, 4)


def test_coverage_counts_distinct_items_and_its_interval_holds_another_samples_figure():
    assert coverage(np.array([[0, 1], [1, -1]]), 8).value == 0.25
    random = np.random.default_rng(0)
    figures = [coverage((1000 * random.random((100, 10)) ** 3).astype(int), 1000) for _ in range(200)]
    usual = np.mean([figure.value for figure in figures])
    assert np.mean([low <= usual <= high for _, low, high in figures]) > 0.9
    assert max(high - low for _, low, high in figures) < 0.1


def test_novelty_runs_from_what_all_have_to_what_none_has():
    assert novelty(np.array([[0, -1], [3, -1], [1, 3]]), DATA) == pytest.approx([0, 1, 0.75])


def test_diversity_is_one_less_the_mean_cosine():
    attributes = np.array([[1.0, 2, 0], [0, 1, 1], [3, 0, 0], [1, 2, 0]])
    data = replace(DATA, graphs={"item_attributes": csr_array(attributes)})
    units = attributes / np.linalg.norm(attributes, axis=1, keepdims=True)
    alike = np.mean([units[a] @ units[b] for a, b in combinations(range(3), 2)])
    found = diversity(np.array([[0, 1, 2], [0, 3, -1], [1, 2, -1], [1, -1, -1]]), likeness(data))
    assert found == pytest.approx([1 - alike, 0, 1, 0], abs=1e-6)


def test_items_with_no_attributes_are_alike_by_their_users():
    assert diversity(np.array([[1, 2], [0, 1]]), likeness(DATA)) == pytest.approx([0, 1 - 3**-0.5], abs=1e-6)


def test_rounding_never_lifts_a_perfect_mark_out_of_its_interval():
    assert estimate(np.full(3, 1 + 1e-15)) == (1, pytest.approx(1), 1)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor

from tailwatch.imbalanced.forest import LeafMembers, find_leaves, forest_mean, leaf_means


def test_leaf_means_give_a_weighted_forests_own_prediction():
    rng = np.random.default_rng(0)
    X, new, y, weights = (rng.random(shape) for shape in [(80, 3), (9, 3), (80, 2), 80])
    forest = ExtraTreesRegressor(5, min_samples_leaf=6, random_state=0).fit(X, y, weights)
    by_leaf = leaf_means(find_leaves(forest, X), y, weights)
    assert forest_mean(find_leaves(forest, new), by_leaf) == pytest.approx(forest.predict(new))


@given(st.integers(0, 1000))
def test_a_leafs_members_come_in_the_order_of_their_keys(seed):
    rng = np.random.default_rng(seed)
    leaves, keys = rng.integers(4, size=(12, 2)) + np.array([1, 6]), rng.random((12, 2))
    members, trees = LeafMembers(leaves, keys), rng.integers(2, size=12)
    first, after = members.first(leaves, 3), members.after(np.arange(12), trees, 3)
    for row, tree in enumerate(trees):
        in_leaf = [n for n in np.argsort(keys[:, tree]) if leaves[n, tree] == leaves[row, tree]]
        at = in_leaf.index(row)
        others = in_leaf[at + 1 :] + in_leaf[:at] or [row]
        assert first[row, tree].tolist() == (in_leaf * 3)[:3]
        assert after[row].tolist() == (others * 3)[:3]

import warnings
from functools import partial

import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import traitveil
from traitveil.attacks.forest import Forest


@pytest.mark.parametrize(
    ("tree", "reference", "bootstrap"),
    [(ExtraTreeClassifier, ExtraTreesClassifier, False), (DecisionTreeClassifier, RandomForestClassifier, True)],
)
def test_the_forest_is_scikit_learns(shop, tree, reference, bootstrap):
    rows, labels, settings = shop.footprints, shop.trait("region").labels, {"max_features": 9, "min_samples_leaf": 4}
    forest = Forest(partial(tree, **settings), 5, 3, bootstrap=bootstrap)
    forest.fit(rows[:900], labels[:900])
    expected = reference(5, random_state=3, **settings).fit(rows[:900], labels[:900]).predict_proba(rows[900:])
    assert forest.predict_proba(rows[900:]) == pytest.approx(expected)


def test_ensembles_in_threads_leave_the_warning_filters_alone(shop):
    filters = list(warnings.filters)
    traitveil.audit(shop, "politics", attackers=["forest", "boosting", RandomForestClassifier(20, max_depth=2)])
    assert warnings.filters == filters

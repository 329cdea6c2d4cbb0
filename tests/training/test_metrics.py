import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from edgeward_training.metrics import Loss, measure


@pytest.mark.filterwarnings("ignore:A single label")
@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=60))
def test_figures_agree_with_scikit_learn(pairs):
    y, predicted = np.array(pairs).T
    found = measure(y, predicted, "abcd")
    macro = metrics.precision_recall_fscore_support(
        y, predicted, labels=np.unique(y), average="macro", zero_division=0
    )
    ours = [found[f"macro_{name}"] / 100 for name in ("precision", "recall", "f1")]
    assert ours == pytest.approx(macro[:3])
    assert found["accuracy"] / 100 == pytest.approx(metrics.accuracy_score(y, predicted))
    assert found["mcc"] == pytest.approx(metrics.matthews_corrcoef(y, predicted))
    one = found["classes"]["b"]
    assert one["mcc"] == pytest.approx(metrics.matthews_corrcoef(y == 1, predicted == 1))
    assert one["specificity"] / 100 == pytest.approx(
        metrics.recall_score(y != 1, predicted != 1, zero_division=0)
    )


def test_one_against_rest_accuracy_flatters_a_model_that_is_always_wrong():
    y = np.arange(10)
    found = measure(y, (y + 1) % 10, "abcdefghij")
    assert (found["accuracy"], found["one_against_rest_accuracy"]) == (0, 80)


def test_either_int8_limit_counts():
    assert Loss(0.2, 0.5).excess == 1
    assert Loss(0.21, 0).excess > 1
    assert Loss(-3, 0.51).excess > 1

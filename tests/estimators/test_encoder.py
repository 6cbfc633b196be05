import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from riskcurve.estimators.encoder import TableEncoder

TRAIN = pd.DataFrame({"size": [1.0, np.nan, 3.0, 8.0], "colour": ["red", "blue", "red", None]})


def test_later_rows_are_encoded_with_what_was_learnt():
    encoder = clone(TableEncoder(standardize=False)).fit(TRAIN)
    later = pd.DataFrame({"colour": ["green", "red"], "size": [np.nan, 2.0]})
    assert_allclose(encoder.transform(later), [[4, 0, 0], [2, 0, 1]])
    assert list(encoder.get_feature_names_out()) == ["size", "colour=blue", "colour=red"]
    with pytest.raises(ValueError, match="lacks"):
        encoder.transform(later[["size"]])


def test_it_standardises_by_default():
    encoded = TableEncoder().fit_transform(TRAIN)
    assert_allclose([encoded.mean(axis=0), encoded.std(axis=0)], [[0] * 3, [1] * 3], atol=1e-12)

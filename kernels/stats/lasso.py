"""The lasso, with its penalty chosen by cross-validation and its fit judged by a second, outer one."""

import warnings
from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import Floats, Floats2

N_FOLDS = 5


@dataclass(frozen=True)
class Lasso:
    alpha: float
    coefficients: Floats  # per standard deviation of each predictor; 0 for one that is constant
    r2: float
    r2_held_out: float  # may be negative


def fit_lasso(predictors: Floats2, response: Floats, random: np.random.Generator) -> Lasso:
    """Minimise ``|y - b0 - Xb|^2 / 2n + alpha |b|_1`` over standardised predictors, a row per observation."""
    import sklearn
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LassoCV
    from sklearn.metrics import r2_score
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    order = random.permutation(len(response))  # the folds are runs of rows, and neighbouring ids are often kin
    predictors, response = predictors[order], response[order]
    model = make_pipeline(StandardScaler(), lasso := LassoCV(alphas=100, eps=1e-3, cv=N_FOLDS, precompute=True))
    # With more predictors than rows the smallest penalties converge slowly. They overfit, and are not chosen.
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        held_out = cross_val_predict(model, predictors, response, cv=N_FOLDS)
        model.fit(predictors, response)
    return Lasso(lasso.alpha_, lasso.coef_, model.score(predictors, response), r2_score(response, held_out))

"""An independent estimate of cumulative incidence."""

import numpy as np
from statsmodels.duration.survfunc import CumIncidenceRight


def aalen_johansen(time, cause, horizon):
    """Of cause 1 before the horizon, where 0 is censored. statsmodels takes tied times as they are."""
    # Its standard error, which is not used, divides by zero where the last row at risk has an event.
    with np.errstate(divide="ignore", invalid="ignore"):
        curves = CumIncidenceRight(time, cause)
    return float(curves.cinc[0][curves.times < horizon][-1])

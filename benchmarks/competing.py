"""Ten-year cancer death in NHANES: each age band's weighted rate, beside statsmodels' Aalen-Johansen estimate."""

import sys

from benchmarks.harness import print_table
from tests.helpers.nhanes import (
    GROUPS,
    TOLERANCE,
    age_bands,
    followed_adults,
)

if __name__ == "__main__":
    adults = followed_adults()
    found = [(name, band) for name, groups in GROUPS.items() for band in age_bands(adults, groups)]
    print_table(
        ["Groups of the study", "Age", "Aalen-Johansen", "Weighted rate", "With `competing: []`"],
        ([name, band.label, *(f"{rate:.4f}" for rate in band[1:])] for name, band in found),
    )
    largest = max(abs(band.rate - band.reference) for _, band in found)
    print(f"Largest difference: {largest:.4f}, against a limit of {TOLERANCE}")
    sys.exit(int(largest > TOLERANCE))

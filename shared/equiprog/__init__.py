"""Find the patient groups that a prognosis model fails, and correct for them."""

__version__ = "0.1.0"

"""The registry of methods, in the order that results show them."""

from equiprog.corrections.base import Method
from equiprog.corrections.by_group import GroupCalibration, GroupThreshold
from equiprog.corrections.crossfit import Crossfit
from equiprog.corrections.dp import DoublePrioritized, DpRandom
from equiprog.corrections.original import Original
from equiprog.corrections.oversample import Oversample
from equiprog.corrections.reweight import DpReweight, Reweight
from equiprog.corrections.synthesis import Adasyn, Gamma, Smote
from equiprog.corrections.undersample import Distant, NearMiss, Undersample

ORIGINAL = "original"

CORRECTIONS: dict[str, Method] = {
    ORIGINAL: Original(),
    "dp": DoublePrioritized(),
    "crossfit": Crossfit(),
    "crossfit-equal-recall": Crossfit(equal_recall=True),
    "undersample": Undersample(),
    "nearmiss1": NearMiss(1),
    "nearmiss3": NearMiss(3),
    "distant": Distant(),
    "oversample": Oversample(),
    "smote": Smote(),
    "adasyn": Adasyn(),
    "gamma": Gamma(),
    "reweight": Reweight(),
    "dp-reweight": DpReweight(),
    "dp-smote": Smote(targeted=True),
    "dp-adasyn": Adasyn(targeted=True),
    "dp-gamma": Gamma(targeted=True),
    "dp-random": DpRandom(),
    "group-threshold": GroupThreshold(),
    "group-calibration": GroupCalibration(),
}

"""The registry of methods, in the order that results show them."""

from equiprog.methods.base import ORIGINAL as ORIGINAL
from equiprog.methods.base import Method
from equiprog.methods.by_group import GroupCalibration, GroupThreshold
from equiprog.methods.crossfit.method import Crossfit, EqualRecallCrossfit
from equiprog.methods.dp import DoublePrioritized, DpRandom
from equiprog.methods.group_dro import GroupDro
from equiprog.methods.original import Original
from equiprog.methods.oversample import Oversample
from equiprog.methods.repairs.method import Boost, Multicalibrate, Recalibrate
from equiprog.methods.reweight import DpReweight, Reweight
from equiprog.methods.synthesis import Adasyn, Gamma, Smote
from equiprog.methods.undersample import Distant, NearMiss, Undersample

METHODS: dict[str, Method] = {
    ORIGINAL: Original(),
    "dp": DoublePrioritized(),
    "crossfit": Crossfit(),
    "crossfit-equal-recall": EqualRecallCrossfit(),
    "undersample": Undersample(),
    "nearmiss1": NearMiss(1),
    "nearmiss3": NearMiss(3),
    "distant": Distant(),
    "oversample": Oversample(),
    "smote": Smote(),
    "adasyn": Adasyn(),
    "gamma": Gamma(),
    "reweight": Reweight(),
    "group-dro": GroupDro(),
    "dp-reweight": DpReweight(),
    "dp-smote": Smote(targeted=True),
    "dp-adasyn": Adasyn(targeted=True),
    "dp-gamma": Gamma(targeted=True),
    "dp-random": DpRandom(),
    "group-threshold": GroupThreshold(),
    "group-calibration": GroupCalibration(),
    "recalibrate": Recalibrate(),
    "multicalibrate": Multicalibrate(),
    "boost": Boost(),
}
DEFAULT_METHODS = ORIGINAL, "dp", "crossfit"
DEFAULT_REPAIRS = ORIGINAL, "recalibrate", "multicalibrate", "boost"  # of a study with a `score`

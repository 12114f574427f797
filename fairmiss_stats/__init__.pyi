# The public names. `__init__.py` reads this file, and imports each name on first use.
from .api.auditing import audit as audit
from .api.comparing import compare as compare
from .api.gate import GateError as GateError
from .api.imputing import impute as impute
from .api.live_audit import Audit as Audit
from .api.masking import ampute as ampute
from .api.ranking import rank as rank
from .api.results import Result as Result
from .api.simulating import simulate as simulate
from .api.sources import read as read
from .api.stored import load_run as load_run
from .api.stored import query as query
from .base.errors import FairmissError as FairmissError
from .base.errors import FairmissWarning as FairmissWarning
from .imputers.chained import MiceImputer as MiceImputer
from .imputers.forest import MissForestImputer as MissForestImputer
from .imputers.knn import KnnImputer as KnnImputer
from .imputers.mean_mode import MeanModeImputer as MeanModeImputer
from .imputers.r_mice import RMiceImputer as RMiceImputer
from .interventions.augmentation import MissingnessAugmenter as MissingnessAugmenter
from .interventions.pattern_thresholds import PatternThresholds as PatternThresholds
from .missingness.mask import Mask as Mask

__version__: str

from . import methods as methods
from .data import load_dataset as load_dataset
from .doors.torch_models import TorchModel as TorchModel
from .nets import build_model as build_model
from .nets import load_model as load_model
from .reporting import report as report
from .runtime.errors import InputError as InputError
from .runtime.errors import MissingEvidence as MissingEvidence
from .study import Study as Study
from .study import evaluate as evaluate
from .training.trainer import Trainer as Trainer

__version__: str

from .evaluation import evaluate as evaluate
from .forecasting import forecast as forecast
from .pipeline import demo as demo
from .pipeline import run as run
from .settings import Settings as Settings
from .training import train as train

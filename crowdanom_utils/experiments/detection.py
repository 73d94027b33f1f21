"""A detector fitted on a data set's normal clips and scored on its test clips."""

from crowdanom_utils.detectors.method import Method
from crowdanom_utils.experiments.run import Run
from crowdanom_utils.experiments.trials import Trial, fit_and_score
from crowdanom_utils.experiments.trials import frames_per_s as frames_per_s


def evaluate_detector(run: Run, method: str | Method) -> Trial:
    """`fit_and_score` on a run's data set, through its cache."""
    return run.cached(fit_and_score, run.dataset, method, seed=run.seed)

"""``riskcurve theory``."""

import riskcurve as rc
from riskcurve.cli.learner_options import LearnerOptions
from riskcurve.cli.output import CurveOutput
from riskcurve.cli.problem_options import ProblemOptions
from riskcurve.cli.sweep_options import SizeOptions


def theory(
    *,
    problem: ProblemOptions = ProblemOptions(),
    sweep: SizeOptions = SizeOptions(),
    fit: LearnerOptions = LearnerOptions(),
    out: CurveOutput = CurveOutput(),
) -> None:
    """Compute the error of a known problem from formulas.

    For example: riskcurve theory --signal 2 --noise 1 --n 100 --d 1:300 -o theory.png
    """
    out.check()
    sizes, learner = problem.sizes(sweep), fit.build(sweep, tuning="best")
    out.check_picture(sizes, learner.is_swept)
    out.deliver_curve(rc.theory(problem.build(sweep), learner, **sizes))

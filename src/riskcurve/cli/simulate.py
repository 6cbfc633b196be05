"""``riskcurve simulate``."""

import riskcurve as rc
from riskcurve.cli import terminal
from riskcurve.cli.learner_options import LearnerOptions
from riskcurve.cli.output import CurveOutput
from riskcurve.cli.problem_options import ProblemOptions
from riskcurve.cli.run_options import RunOptions
from riskcurve.cli.sweep_options import RepeatOptions, SizeOptions


def simulate(
    *,
    problem: ProblemOptions = ProblemOptions(),
    sweep: SizeOptions = SizeOptions(),
    fit: LearnerOptions = LearnerOptions(),
    draws: RepeatOptions = RepeatOptions(),
    run: RunOptions = RunOptions(),
    out: CurveOutput = CurveOutput(),
) -> None:
    """Estimate the error of a known problem from random draws.

    For example: riskcurve simulate --signal 2 --noise 1 --n 100 --d 1:300 -o simulated.png
    """
    out.check()
    sizes, learner = problem.sizes(sweep), fit.build(sweep)
    out.check_picture(sizes, learner.is_swept)
    known, repeats = problem.build(sweep), draws.arguments()
    with run.workers(), terminal.progress("Simulating"):
        curve = rc.simulate(known, learner, **sizes, **repeats, cache=run.cache)
    out.deliver_curve(curve)

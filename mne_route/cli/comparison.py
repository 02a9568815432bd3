"""Compare the models on trials from files, and hand out the results."""

from argparse import Namespace

from ..evaluation import choose_metric, predict_missing, score_predictions
from ..gate import fit_layout
from ..io import TrialSet
from .folds import name_subjects, plan_folds
from .models import has_positions, make_models
from .recordings import describe_trials
from .results import Results
from .tables import write_csv
from .terminal import say, wants_progress


def compare(files: TrialSet, args: Namespace, notice: str | None = None) -> None:
    """Cross-validate as ``args`` say; print the results, and write those that were asked for."""
    subjects = name_subjects(files, args.subjects)
    splits, held_out = plan_folds(files, subjects, args)
    epochs, y = files.epochs, files.labels
    layout, _ = fit_layout(epochs, picks=args.channels and "all")
    repairs = ["spline", "refit"] if has_positions(layout.header) else ["refit"]
    if "patch" in args.loss and "spline" not in repairs:
        raise ValueError("--loss patch needs every channel's position. Pass --montage.")
    if args.band and args.band[1] >= layout.header.sfreq / 2:
        raise ValueError(f"--band must end below {layout.header.sfreq / 2:g} Hz, half the rate.")
    window = (layout.tmin, layout.tmax)
    # The evaluation picks the channels, and the models take whatever it gives them.
    models = make_models(args, y, window, repairs)
    study = {
        "X": epochs,
        "y": y,
        "cv": splits,
        "subjects": subjects,
        "days": range(len(files)),
        "picks": args.channels and "all",
        "random_state": args.seed,
        "n_jobs": args.jobs,
        "verbose": wants_progress(),
    }
    heading = [
        *([notice] if notice else []),
        describe_trials(files, layout),
        f"{len(splits)} fold{'s, each' * (len(splits) > 1)} holding out {held_out}. Channels go "
        f"missing from the test trials only, and every model meets the same masks ({args.draws} a "
        "fold and share).",
    ]
    if args.recentre:
        heading.append("Our models re-centre on each test file's earlier trials, without labels.")
    if "spline" not in repairs:
        heading.append("Some channels have no position, so none is interpolated; see --montage.")
    say(*heading)
    losses = {"rates": args.missing, "kinds": args.loss, "electrodes": args.lose}
    predictions = predict_missing(
        models, n_draws=args.draws, recentre=args.recentre, **losses, **study
    )
    results = Results(
        heading, models, predictions, score_predictions(predictions), choose_metric(y)
    )
    results.show()
    if args.csv:
        write_csv(results.scores, args.csv, args.overwrite)
        say(f"Wrote {args.csv}")
    if args.report:
        from .page import save_report
        from .report import build_report

        save_report(build_report(results, files, study, args), args.report, args.overwrite)
        say(f"Wrote {args.report}")

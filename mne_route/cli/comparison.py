"""Compare the models on trials from files, and hand out the results."""

from argparse import Namespace
from pathlib import Path

from ..evaluation import predict_missing, score_predictions
from ..gate import fit_layout
from ..io import TrialSet
from ..io.outputs import staged
from .folds import name_subjects, plan_folds
from .models import has_positions, make_models
from .recordings import describe_trials
from .results import Results
from .tables import write_csv
from .terminal import say, wants_progress


def compare(files: TrialSet, args: Namespace, notice: str | None = None) -> None:
    """Cross-validate as ``args`` say; print the results, and write those that were asked for."""
    subjects = name_subjects(files, args.subjects)
    splits, held_out = plan_folds(files, subjects, args.folds, args.across_subjects)
    epochs, y = files.epochs, files.labels
    layout, _ = fit_layout(epochs, picks=args.channels and "all")
    repairs = ["spline", "refit"] if has_positions(layout.header) else ["refit"]
    if "patch" in args.loss and "spline" not in repairs:
        raise ValueError("--loss patch needs every channel's position. Pass --montage.")
    if args.band and args.band[1] >= layout.header.sfreq / 2:
        raise ValueError(f"--band must end below {layout.header.sfreq / 2:g} Hz, half the rate.")
    window = (layout.tmin, layout.tmax)
    # The evaluation picks the channels, and the models take whatever it gives them.
    models = make_models(
        args.models, args.band, args.seed, args.channels and "all", window, repairs
    )
    study = {
        "X": epochs,
        "y": y,
        "cv": splits,
        "subjects": subjects,
        "picks": args.channels and "all",
        "random_state": args.seed,
        "n_jobs": args.jobs,
        "verbose": wants_progress(),
    }
    heading = [
        *([notice] if notice else []),
        describe_trials(files, layout),
        f"{len(splits)} folds, each holding out {held_out}. Channels go missing from the test "
        f"trials only, and every model meets the same masks ({args.draws} a fold and share).",
    ]
    if "spline" not in repairs:
        heading.append("Some channels have no position, so none is interpolated; see --montage.")
    say(*heading)
    losses = {"rates": args.missing, "kinds": args.loss, "electrodes": args.lose}
    predictions = predict_missing(models, n_draws=args.draws, **losses, **study)
    results = Results(heading, models, predictions, score_predictions(predictions))
    results.show()
    if args.csv:
        write_csv(results.scores, args.csv, args.overwrite)
        say(f"Wrote {args.csv}")
    if args.report:
        from .report import build_report

        report = build_report(results, files, study, args)
        # MNE chooses the format by the name's ending.
        with staged(args.report, args.overwrite) as file:
            Path(report.save(file.with_name("page.html"), open_browser=False)).replace(file)
        say(f"Wrote {args.report}")

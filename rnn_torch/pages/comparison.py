"""What `rnn-torch compare` found: as a table, as a verdict, and as a page."""

from statistics import fmean
from typing import TypedDict

from rnn_torch.pages import charts, html

ENDS = 10  # steps at each end of a run whose losses are averaged, since one batch is noisy
HEAD = "", "torch", "manual", "largest relative error"


class Comparison(TypedDict):
    """What `compare --json` prints. An error is relative, and the worst over the steps."""

    model: str
    device: str
    agree: bool
    first_wrong_step: int | None
    tolerance: float
    # Of each step, taken by both from the same weights.
    loss_error: float
    gradient_error: float
    gradient_errors: dict[str, list[float]]  # of each weight, at each step
    update_error: float
    # Of the two free runs.
    losses: dict[str, list[float]]
    seconds: dict[str, float]
    curve_error: float
    weight_error: float
    predictions: int
    same_predictions: int
    torch_from_itself: float | None  # if they have parted: `weight_error` of torch, nudged


def tables(found: Comparison) -> dict[str, list[list[str]]]:
    """The rows under `HEAD`, in two groups."""
    same_weights = {"loss": found["loss_error"]}
    same_weights |= {f"d{name}": max(each) for name, each in found["gradient_errors"].items()}
    same_weights["weights after the step"] = found["update_error"]
    curves = found["losses"].values()
    ends = min(ENDS, len(found["losses"]["torch"]))
    same = f"{found['same_predictions']:,} of {found['predictions']:,} the same"
    return {
        "Each step, taken from the same weights": [
            [name, "", "", f"{error:.0e}"] for name, error in same_weights.items()
        ],
        "Each twin trained on its own": [
            [
                f"mean loss of the first {ends} steps",
                *(f"{fmean(curve[:ENDS]):.6f}" for curve in curves),
                "",
            ],
            [
                f"mean loss of the last {ends} steps",
                *(f"{fmean(curve[-ENDS:]):.6f}" for curve in curves),
                "",
            ],
            ["whole loss curve", "", "", f"{found['curve_error']:.0e}"],
            ["final weights", "", "", f"{found['weight_error']:.0e}"],
            ["predictions, of seen and unseen texts", "", "", same],
            ["seconds", *(f"{seconds:.2f}" for seconds in found["seconds"].values()), ""],
        ],
    }


def verdict(found: Comparison) -> list[str]:
    tolerance = f"{found['tolerance']:g}"
    if not found["agree"]:
        return [
            f"The twins differ by more than {tolerance}, from step {found['first_wrong_step']}."
        ]
    if max(found["loss_error"], found["gradient_error"]) <= found["tolerance"]:
        lines = [
            f"The twins agree: the loss and every gradient are within {tolerance} at each step."
        ]
    else:
        lines = [
            f"The twins agree, to rounding. Some steps are over {tolerance}, but there "
            "a change in the weights' last bit moves torch's own results about as much."
        ]
    if found["torch_from_itself"] is not None:
        lines.append(
            "Trained on their own they have diverged, and that is no fault: training has amplified "
            "rounding. Started from weights that differ only in their last bit, torch ends "
            f"{found['torch_from_itself']:.0e} from itself. A smaller --lr keeps them together."
        )
    return lines


def comparison_page(found: Comparison, description: str) -> str:
    chart = charts.twins(found["losses"], found["gradient_errors"], found["tolerance"])
    return html.page(
        "The twins, trained side by side",
        *(f"<p>{html.text(line)}</p>" for line in [description, *verdict(found)]),
        charts.image(chart, "the twins' losses, and the errors of their gradients"),
        *(
            html.section(title, "", html.table(HEAD, rows, numbers=(1, 2, 3)))
            for title, rows in tables(found).items()
        ),
    )

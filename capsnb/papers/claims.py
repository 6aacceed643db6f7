"""The two papers' claims, and the findings that decide each one.

M1 to M11 are from Mensah and Ayidzoe 2022, and F1 to F11 from Ferrarini et al. 2019. The numbering and wording are
ours. A test that is changed after its result was seen must be listed in the claims chapter, with the reason.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from capsnb.verdicts.records import Verdict

_IN_WORDS = "A statement about plotted curves, with no figure in our copy of the text"


@dataclass(frozen=True)
class PaperClaim:
    id: str
    text: str
    reported: str  # the paper's own figure
    test: str
    chapter: str
    tests: tuple[tuple[str, str], ...]  # a part of the reference study, and a finding's id there

    @property
    def section(self) -> str:
        """The anchor, in its chapter, of the figure or table that shows it."""
        return _SECTIONS[self.chapter]


def _claim(id: str, chapter: str, part: str, findings: str, text: str, reported: str, test: str) -> PaperClaim:
    return PaperClaim(id, text, reported, test, chapter, tuple((part, found) for found in findings.split()))


def combined(verdicts: Iterable[str]) -> Verdict:
    """A claim with several tests needs them all: it falls with any one, and stands only if each does."""
    found = set(verdicts)
    ranked: tuple[Verdict, ...] = ("contradicted", "not reproduced here", "inconclusive", "not assessed", "supported")
    return next((verdict for verdict in ranked if verdict in found), "not assessed")


# fmt: off
CLAIMS = (
    _claim("M1", "comparison", "tomato", "di-beats-dr",
        "di is more accurate than dr on tomato",
        "93.03% against 90.55%, a lead of 2.48 points",
        "The paired difference in test accuracy is above 0"),
    _claim("M2", "reports", "cifar10", "di-beats-dr",
        "di is more accurate than dr on CIFAR-10",
        "76.58% against 67.21%, a lead of 9.37 points",
        "The paired difference in test accuracy is above 0"),
    _claim("M3", "routing", "full-routing", "M3-peak-di M3-peak-dr M3-overfit-di M3-overfit-dr",
        "Accuracy peaks at three routing iterations, and more of them overfit",
        "Both networks do best at three, of one to nine",
        "For each network, three beats both one and nine, and nine widen the gap to training accuracy"),
    _claim("M4", "ablation", "full-ablation", "M4-retrained",
        "Conv3 matters most",
        "90.18% without Conv3, against 91.06% without Conv1 and 92.23% without Conv2",
        "Retrained without Conv3, accuracy is below the mean of that without Conv1 and that without Conv2"),
    _claim("M5", "ablation", "full-ablation", "M5-retrained",
        "Losing Conv2 does little harm",
        "92.23% against 93.03%, a loss of 0.80 points",
        "Retrained without Conv2, the loss is under one point"),
    _claim("M6", "roc", "tomato", "M6-di M6-dr M6-control-di M6-control-dr",
        "PR curves show weak small classes that ROC curves hide",
        "Read from each class's curves. The ROC and PR areas given are 0.96 and 0.99 for di, and 0.91 and 0.95 for dr",
        "For each network, the large classes lead the small ones by more in PR area than in ROC area. A small "
        "class has a low PR area in any case, so as a control this must also hold with all classes made one size"),
    _claim("M7", "reconstruction", "tomato", "M7-confident M7-clear",
        "di is more confident than dr, and reconstructs more clearly",
        "Judged by eye on varied test images, where the confidence of di is mostly above 0.8",
        "On varied test images, di has the longer winning capsule and the higher SSIM"),
    _claim("M8", "reconstruction", "tomato", "M8-di M8-dr M8-control-di M8-control-dr",
        "Clearer reconstruction goes with better prediction",
        "Judged by eye",
        "For each network, a right answer has a higher SSIM than a wrong one more than half of the time. As a "
        "control, the decoder must do that better than the mean image of the predicted class does"),
    _claim("M9", "size", "tomato", "M9-parameters M9-operations",
        "di has about 3.8 million fewer parameters than dr, and so needs less computation",
        "6,040,844 parameters against 9,864,240, with no count of operations",
        "The gap in parameters rounds to 3.8 million, and a prediction by di takes fewer operations"),
    _claim("M10", "clusters", "tomato", "M10-pixels-di M10-pixels-dr M10-separate",
        "Class capsules separate the classes better than pixels do, and those of di do it best",
        "Judged by eye from t-SNE maps",
        "Nearest-neighbour accuracy is higher in each network's capsules than in pixels, and higher in di than in dr"),
    _claim("M11", "saliency", "tomato", "M11",
        "Conv3 extracts the most useful features",
        "Judged by eye from feature maps",
        "A linear probe reads the class better from Conv3 than from the better of Conv1 and Conv2"),
    _claim("F1", "transformations", "capture", "F1",
        "Under uniform sampling, deeper vector networks do better above scale 1.2", _IN_WORDS,
        "Above the familiar range, each added routed layer raises the mean accuracy"),
    _claim("F2", "transformations", "capture", "F2",
        "That trend reverses at small scales", _IN_WORDS,
        "Below the familiar range, each added routed layer lowers the mean accuracy"),
    _claim("F3", "transformations", "capture", "F3",
        "Under uniform sampling, capsule networks hold up better than the CNN under rotation", _IN_WORDS,
        "Outside the familiar range, the capsule networks' mean accuracy is above the CNN's"),
    _claim("F4", "sparse", "capture", "F4",
        "Shear hardly matters, under either sampling", _IN_WORDS,
        "For each network, unseen shears cost under a third of what the other unseen transformations cost on average"),
    _claim("F5", "sparse", "capture", "F5",
        "Under sparse rotation, the networks are alike", _IN_WORDS,
        "No two networks' mean accuracies differ by more than 5 points, which would stand out in such a plot"),
    _claim("F6", "sparse", "capture", "F6",
        "Under sparse scale, depth helps", _IN_WORDS,
        "At unseen scales, each added routed layer raises the mean accuracy"),
    _claim("F7", "sparse", "capture", "F7 F7-others",
        "Under sparse translation, only capsem has no dip in the middle", _IN_WORDS,
        "With no translation, the dip of capsem is under 5 points. That of every other network is over one point"),
    _claim("F8", "imbalance", "imbalance", "F8",
        "Over-represented classes are predicted more often",
        "Read from a confusion matrix",
        "Their share of the answers is higher after imbalanced training than after balanced"),
    _claim("F9", "imbalance", "imbalance", "F9",
        "vcapst loses the least to class imbalance",
        "A gap in MCC of 0.0135, where the next smallest is 0.0229",
        "Its gap is below that of every other network"),
    _claim("F10", "imbalance", "imbalance", "F10",
        "capsem loses the most to class imbalance",
        "A gap in MCC of 0.1416, where the next largest is 0.0407",
        "Its gap is above that of every other network"),
    _claim("F11", "sparse", "capture", "F11-capture F11-little",
        "Capsule networks beat the CNN in most cases, though not by much",
        "The paper's summing-up. In its Table 2 they win 7 of 8 cases on digits, and 1 of 8 on letters",
        "Over the curves on digits, the capsule networks' median lead over the CNN is above 0, and under 5 points. "
        "The letters are left out, since the paper's own figures show no such lead there"),
)
# fmt: on

# The section of each chapter that shows what its claims are about
_SECTIONS = {
    "comparison": "in-pairs",
    "reports": "di-against-dr-on-cifar-10",
    "routing": "at-full-width",
    "ablation": "at-full-width",
    "roc": "the-curves",
    "reconstruction": "on-the-leaves",
    "size": "the-two-networks-of-the-paper",
    "clusters": "the-maps",
    "saliency": "on-the-leaves",
    "transformations": "accuracy-against-magnitude",
    "sparse": "between-the-trained-values",
    "imbalance": "the-gap",
}

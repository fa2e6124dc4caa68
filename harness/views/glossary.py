"""The terms that the HTML report explains, each under the first section that uses it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class _Term:
    """One entry of the glossary."""

    pattern: str
    """A regular expression for the words that call for this explanation."""
    meaning: str

    def is_used_in(self, text: str) -> bool:
        """Return whether the pattern matches a whole word of the text, in upper or lower case."""
        word_start = r"(?<!\w)"
        # A pattern that ends in "=", such as "batch=", may run straight on into its value.
        word_end = r"(?:(?<==)|(?!\w))"  # just after "=", or not followed by a word character
        return bool(re.search(f"{word_start}({self.pattern}){word_end}", text, re.IGNORECASE))


# The entries, by the name under which the report shows them.
_TERMS = {
    "contender": _Term("contenders?", "A framework, or a function, that takes part."),
    "baseline": _Term(
        "baseline", "What the others are measured against: the first contender, run its first way."
    ),
    "case": _Term("cases?", "One computation at one size, such as matmul:256."),
    "cell": _Term("cells?", "One case run one way: by one contender, on one device, in one dtype."),
    "dtype": _Term(
        r"dtypes?|b?float\d\d|tf32",
        "The kind of number. The digits kept are about 16 in float64, 7 in float32, 3 in float16 "
        "and tf32, and 2 in bfloat16.",
    ),
    "surely": _Term(
        "surely|unsure|tie|99% interval",
        "At 99% confidence. A tie, or the same speed, is surely within 5%. Any other gap that the "
        "run could not prove is unsure, and may be real.",
    ),
    "reference": _Term(
        "reference",
        "The same computation in float64, which stands for the true answer. For your own code, it "
        "is only as right as that code.",
    ),
    "error bound": _Term(
        "(error )?bound",
        "How far rounding may move an answer: derived for the built-in workloads, estimated for "
        "others. Beyond it, the answer counts as wrong.",
    ),
    "eager, compiled": _Term(
        "eager|compiled|xla|cuda_graphs",
        "Run operation by operation, or first turned into one program. xla is TensorFlow's "
        "stronger compiler. cuda_graphs is PyTorch's, with a GPU's kernels recorded and replayed.",
    ),
    "round": _Term(
        "rounds?",
        "One sample of every cell of a case, in shuffled order, so that all meet the same load.",
    ),
    "unpaired": _Term(
        "unpaired",
        "Not timed in the same rounds, so a change of load looks like a change of speed.",
    ),
    "batch": _Term("batch=", "So many products in one call."),
    "pass=backward": _Term(
        "pass=backward",
        "The computation together with the gradients of its inputs, as training needs.",
    ),
    "values": _Term("values=", "How the random inputs were drawn."),
    "GFLOP/s": _Term("GFLOP/s", "Billions of arithmetic operations a second."),
    "recall": _Term("recall", "The share of the true nearest rows that a search found."),
    "projected": _Term(
        "projected", "Worked out from a sample or a smaller size, and not measured."
    ),
    "ε": _Term("ε", "The gap between 1 and the next number of a dtype."),
    "subnormal": _Term("subnormal", "So near zero that a number has lost digits."),
    "page fault": _Term(
        "page faults?",
        "The system hands a program a page of new memory, which takes microseconds. A function "
        "with large temporaries can pay for hundreds in every call.",
    ),
    "host": _Term("host", "The computer's own memory, as opposed to a GPU's."),
}


class Glossary:
    """Tracks which terms one page has explained, so that it explains each only once."""

    def __init__(self) -> None:
        self._explained: set[str] = set()

    def explain_new_terms(self, texts: Iterable[str]) -> dict[str, str]:
        """Return the meaning of each unexplained term in the texts, and mark it as explained.

        A meaning may itself use unexplained terms, and those are returned too.
        """
        text = " ".join(texts)
        meanings = {}
        for name, term in _TERMS.items():
            if name not in self._explained and term.is_used_in(text):
                meanings[name] = term.meaning
                self._explained.add(name)
        if not meanings:
            return {}
        return meanings | self.explain_new_terms(meanings.values())

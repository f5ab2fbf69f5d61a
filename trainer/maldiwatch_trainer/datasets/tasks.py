"""What a model is to predict, worked out from the name and the values of its label column."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from maldiwatch import vocabulary
from maldiwatch.errors import Refusal
from maldiwatch.models.card import MAX_CLASSES, Card, Intermediate, Kind
from maldiwatch.models.recipe import Recipe
from maldiwatch.vocabulary.interpretations import interpretation, is_non_susceptible
from maldiwatch.vocabulary.missing import is_missing
from maldiwatch_trainer.datasets.columns import names_strains, names_types

NEGATIVE, POSITIVE, OTHER = range(3)
"""The order of classes, where one is positive."""

_ORGANISMS = {"mssa": "S", "mrsa": "R"} | dict.fromkeys(
    ["other", "others", "other species"], "other"
)
"""Labels that name an organism, where others give a drug's result."""
_YES = frozenset({"1", "yes", "y", "true", "positive", "pos", "+", "(+)", "present"})
_NO = frozenset({"0", "-1", "no", "n", "false", "negative", "neg", "absent", "other", "control"})
_YES_OR_NO = _YES | _NO - {"other"}
_CLONE = re.compile(r"clon|outbreak|lineage|\bst\d+")
_NO_STRAIN = re.compile(r"no[nt]|un(known|typ|relat|ique|assign)|other|sporadic|singleton|novel")
_SPECIES = re.compile(r"species|organism|genus|taxon")


@dataclass(frozen=True)
class Task:
    target: str
    kind: Kind
    classes: tuple[str, ...]
    positive: str | None = None
    negative: str | None = None
    other: str | None = None
    intermediate: Intermediate | None = None
    """Set if the labels are susceptibility categories."""

    @classmethod
    def of(cls, card: Card) -> Self:
        roles = card.positive, card.negative, card.other
        return cls(card.target, card.kind, card.classes, *roles, card.intermediate)

    @property
    def fewest_isolates(self) -> int:
        """Of each class. A species differs so much from others that two show it."""
        return 2 if self.positive is None else 5

    @property
    def pools_strains(self) -> bool:
        """Whether the labels name several other strains, which make up the negative class."""
        return self.kind == "clone" and self.negative == _rest(self.positive)

    def spoken(self, name: str) -> str:
        """A class in a sentence or a legend, where a bare 1 or "yes" would say nothing."""
        return f"{self.target} = {name}" if name.casefold() in _YES_OR_NO else name

    def class_of(self, text: str) -> str | None:
        """The class that a label means, or the label itself if it is none of them.

        None is for a label that says nothing.
        """
        key = _key(text, self.kind)
        for name in self.classes:
            if _key(name, self.kind) == key:
                return name
        if is_missing(key):
            return None
        if self.intermediate is not None:
            meanings = {"S": self.negative, "R": self.positive, "other": self.other}
            category = category_of(text) or ""
            return meanings.get(self.intermediate if category == "I" else category)
        return self.negative if self.negative == _rest(self.positive) else text


def define_task(
    column: str,
    labels: Iterable[str],
    recipe: Recipe,
    kind: Kind | None = None,
    positive: str | None = None,
) -> Task:
    """`positive` names the class to look for. All the others are then one negative class."""
    given = Counter(labels)
    # Beside a plus, a minus is an answer.
    signs = {sign.replace("+", "-") for sign in ("+", "(+)") if sign in given}
    counts = Counter(
        {text: n for text, n in given.items() if text in signs or not is_missing(text)}
    )
    if not counts:
        raise Refusal("no_labels", f"column {column} holds no labels")
    if len(counts) > MAX_CLASSES:
        raise Refusal("labels", f"column {column} has {len(counts)} values: these are not classes")
    drug = vocabulary.antibiotic(column)
    if _are_categories(counts) and (positive is None or category_of(positive) == "R"):
        return _susceptibility(drug or column, counts, recipe.calls.intermediate)

    spellings = _spellings(counts, kind)
    if positive is not None and _key(positive, kind) not in spellings:
        raise Refusal("labels", f"no label in column {column} is {positive}")
    found = _positive(list(spellings)) if positive is None else _key(positive, kind)
    kind = kind or _kind(column, drug, recipe, list(spellings), found)
    target = drug if drug and kind == "resistance" else column
    if found is None:
        return Task(target, kind, tuple(sorted(_spellings(counts, kind).values())))
    positive = spellings.pop(found)
    negative = spellings.popitem()[1] if len(spellings) == 1 else _rest(positive)
    return Task(target, kind, (negative, positive), positive, negative)


def names_clone(column: str) -> bool:
    return bool(_CLONE.search(column.casefold()))


def is_strain(label: str) -> bool:
    """False for a word that stands for any number of them, such as "other" or "non-ST131"."""
    return not (is_missing(label) or _key(label) in _NO or _NO_STRAIN.match(_key(label)))


def category_of(label: str) -> str | None:
    return interpretation(label) or _ORGANISMS.get(_key(label))


def _are_categories(counts: Counter[str]) -> bool:
    said = Counter(map(category_of, counts.elements()))
    results = said["S"] + said["I"] + said["R"]
    results += sum(count for label, count in counts.items() if is_non_susceptible(label))
    return bool(said["S"] or said["R"]) and 2 * results > counts.total() - said["other"]


def _susceptibility(target: str, counts: Counter[str], intermediate: Intermediate) -> Task:
    vague = next(filter(is_non_susceptible, counts), None)
    if vague and "R" not in map(category_of, counts):
        advice = f"to take it as resistant, give --positive {vague!r}"
        raise Refusal(
            "labels", f"{vague} under {target} may be I or R, so it is no label: {advice}"
        )
    # A class is not named after one isolate's MIC.
    plain = [name for name in _spellings(counts).values() if not re.search(r"\d", name)]
    names = {category_of(name): name for name in reversed(plain)}
    negative, positive, other = names.get("S", "S"), names.get("R", "R"), names.get("other")
    classes = (negative, positive) if other is None else (negative, positive, other)
    return Task(target, "resistance", classes, positive, negative, other, intermediate)


def _spellings(counts: Counter[str], kind: Kind | None = None) -> dict[str, str]:
    """The commonest way to write each label, commonest first."""
    spellings: dict[str, str] = {}
    for label, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(_key(label, kind), " ".join(label.split())[:190])
    return spellings


def _positive(keys: list[str]) -> str | None:
    """Of two labels such as yes and no, or ST131 and non-ST131, the one that says "found"."""
    for key, other in [keys, keys[::-1]] if len(keys) == 2 else []:
        denial = re.fullmatch(rf"(n|no|non|not)[ _-]?{re.escape(key)}", other)
        found = key in _YES or other in _NO or denial or _CLONE.match(key)
        if found and not (key in _NO or other in _YES or _CLONE.match(other)):
            return key
    return None


def _are_strains(column: str, keys: list[str], positive: str | None) -> bool:
    """A heading alone misleads: over 1 and 0, "CC" is clindamycin and "ST" a drug too."""
    sought = [positive] if positive else list(filter(is_strain, keys))
    if sought and all(map(_CLONE.match, sought)):
        return True
    if _YES_OR_NO.issuperset(keys):
        return False
    # A strain has a number or a letter, where "ESBL" has a word.
    coded = bool(positive and re.search(r"\d|^.$", positive))
    return names_types(column) or (coded and names_strains(column))


def _kind(
    column: str, drug: str | None, recipe: Recipe, keys: list[str], positive: str | None
) -> Kind:
    if names_clone(column) or _are_strains(column, keys, positive):
        return "clone"
    binary = positive is not None
    if binary and (drug or re.search("resist|mrsa", column.casefold())):
        return "resistance"
    if binary:
        return "clone" if recipe.kind == "clone" else "other"
    if _SPECIES.search(column.casefold()):
        return "species"
    return recipe.kind if recipe.kind in ("species", "clone") else "other"


def _rest(positive: str | None) -> str:
    return f"not {positive}"


def _key(label: str, kind: Kind | None = None) -> str:
    """Equal for two spellings of one label. Longer names than a species' may name a strain."""
    words = label.replace("_", " ").split() if kind == "species" else label.split()
    text = " ".join(words)[:190]
    if kind == "species" and len(words) == 2:
        text = vocabulary.organism(text)
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text).casefold()

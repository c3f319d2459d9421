"""What a grid's file may say."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from ....core.options import Options, unique
from ...reports.paper.facts import NINE
from ...storage.studies import Columns

AXES = ("datasets", "backbones", "losses", "samplers", "seeds")


def flatten(options: Any) -> Any:
    """{"train": {"epochs": 2}} as {"train.epochs": 2}."""
    if not isinstance(options, Mapping):
        return options  # for its type to be refused
    pairs = []
    for name, value in options.items():
        if isinstance(value, Mapping):
            pairs += [(f"{name}.{inner}", inner_value) for inner, inner_value in value.items()]
        else:
            pairs.append((name, value))
    return unique(pairs)


Names = Annotated[list[str], Field(min_length=1)]
Values = Annotated[dict[str, Any], BeforeValidator(flatten)]
ValueLists = Annotated[
    dict[str, Annotated[list[Any], Field(min_length=1)]], BeforeValidator(flatten)
]


class Block(Options):
    """Every combination of these axes."""

    datasets: Names = ["synthetic"]
    backbones: Names = ["sasrec"]
    losses: Names = ["bce"]
    samplers: Names = list(NINE)
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = [0]
    set: Values = {}
    sweep: ValueLists = {}
    """Each key takes each of its values in turn, while the other keys stay as they are."""
    tune: PositiveInt | None = None
    search: ValueLists = {}
    """What `tune` tries for every sampler, besides the sampler's own space."""

    @model_validator(mode="after")
    def _no_key_twice(self) -> Self:
        unique([*self.set.items(), *self.sweep.items(), *self.search.items()])
        return self

    def given(self) -> dict[str, Any]:
        """The axes, and the budget, that it names itself."""
        return {key: getattr(self, key) for key in (*AXES, "tune") if key in self.model_fields_set}

    def under(self, other: "Block") -> "Block":
        """This block, with all that the other says in place of what it says itself."""
        taken = {*other.set, *other.sweep, *other.search}
        merged = {
            part: {key: value for key, value in getattr(self, part).items() if key not in taken}
            | getattr(other, part)
            for part in ("set", "sweep", "search")
        }
        return Block(**self.given() | other.given() | merged)


class Row(Options):
    sampler: str
    title: str = ""
    set: dict[str, Any] = {}
    """The sampler's options, without its name before them."""


def _as_row(value: Any) -> Any:
    return {"sampler": value} if isinstance(value, str) else value


class TableSpec(Options):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,59}$")]
    caption: str = ""
    rows: list[Annotated[Row, BeforeValidator(_as_row)]] = []
    datasets: Names | None = None
    backbones: Names | None = None
    losses: Names | None = None
    set: Values = {}
    tune: PositiveInt | None = None
    search: ValueLists = {}
    metrics: Names = ["recall@10", "ndcg@10"]
    columns: Columns = "datasets"
    focus: str | None = None
    ablation: bool = False
    titles: dict[str, str] = {}

    def block(self) -> Block:
        """What it says of its runs."""
        return Block(**self.model_dump(include={*Block.model_fields}, exclude_unset=True))


class GridFile(Block):
    """Its own axes and options are the defaults of its blocks and tables."""

    description: str = ""
    include: list[str] = []
    plugins: list[str] = []
    reuse: list[str] = []
    block: list[Block] = []
    table: list[TableSpec] = []

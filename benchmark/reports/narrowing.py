"""The stored runs that `--report-only` names."""

from collections.abc import Callable
from dataclasses import replace

from ..storage.records import Record
from ..storage.settings import Group, Settings, Spellings
from .views import Tuning

Filter = Callable[[Settings], bool]


def narrow(
    records: list[Record], tunings: list[Tuning], wanted: Filter, spellings: Spellings
) -> tuple[list[Record], list[Tuning]]:
    """Those that are wanted, each with the options of data by which it is named.

    Other options can give the same split, and a run is stored with those that it was trained with.
    A tuned run counts as what was asked for, whatever options its search chose.
    """

    def named_by(s: Settings) -> Group | None:
        known = s.data, *spellings.get(s.split, ())
        return next((data for data in known if wanted(_with_data(s, data))), None)

    kept = {r.key: data for r in records if (data := named_by(r.settings))}
    kept_tunings = []
    for tuning in tunings:
        named = {r.key: named_by(tuning.default.with_seed(r.settings.seed)) for r in tuning.seeds}
        if seeds := {key: data for key, data in named.items() if data}:
            data = next(iter(seeds.values()))
            trials = [_with_data(trial, data) for trial in tuning.search.trials]
            search = tuning.search.model_copy(update={"trials": trials})
            kept_tunings.append(replace(tuning, search=search, seeds=_only(tuning.seeds, seeds)))
            kept = seeds | kept
    return _only(records, kept), kept_tunings


def _only(records: list[Record], data_by_key: dict[str, Group]) -> list[Record]:
    return [
        record.with_settings(_with_data(record.settings, data))
        for record in records
        if (data := data_by_key.get(record.key))
    ]


def _with_data(settings: Settings, data: Group) -> Settings:
    return settings if data is settings.data else settings.model_copy(update={"data": data})

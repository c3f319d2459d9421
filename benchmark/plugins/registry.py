"""The samplers and backbones that a command can name: built-in ones and plug-ins."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from ... import backbones, samplers
from ...backbones import Backbone
from ...core.component import Component
from ...core.errors import InputError, unknown
from ...samplers import Sampler
from ..storage import protocols
from ..storage.settings import Method
from .files import classes_of, load_file
from .versions import BUILT_IN, is_dropped_in, plugin_version

ENTRY_POINTS = "nsbench.plugins"
RESERVED = ("train", "data")
Plugin = str | Path | type[Component]


class Registry:
    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        self.samplers = {kind.name: kind for kind in samplers.BUILT_IN}
        self.backbones = {kind.name: kind for kind in backbones.BUILT_IN}
        self.versions = {kind.name: str(kind.revision) for kind in BUILT_IN}
        self.given: list[list[str]] = []
        """The names that each of `plugins` defines."""
        self._given_files: list[Path] = []
        self._files: dict[Path, list[Any]] = {}
        for package in samplers, backbones:
            for path in sorted(Path(package.__path__[0]).glob("[!_.]*.py")):
                if is_dropped_in(f"{package.__name__}.{path.stem}"):
                    self._add_file(path, package.__name__)
        for entry in entry_points(group=ENTRY_POINTS):
            try:
                found = entry.load()
            except Exception as error:
                raise InputError(f"The plug-in {entry.value} cannot be loaded: {error!r}") from None
            for kind in classes_of(found) if isinstance(found, ModuleType) else [found]:
                self._add(kind)
        for plugin in plugins:
            if not isinstance(plugin, str | Path):
                self._add(plugin)
                self.given.append([plugin.name])
            elif kinds := self._add_file(Path(plugin), ""):
                self.given.append([kind.name for kind in kinds])
                self._given_files.append(Path(plugin).resolve())
            else:
                raise InputError(f"{plugin} defines no subclass of Sampler or Backbone.")

    def sampler(self, name: str) -> type[Sampler]:
        if name not in self.samplers:
            raise unknown("sampler", name, self.samplers)
        return self.samplers[name]

    def backbone(self, name: str) -> type[Backbone]:
        if name not in self.backbones:
            raise unknown("backbone", name, self.backbones)
        return self.backbones[name]

    @property
    def folders(self) -> tuple[str, ...]:
        """Where the helper files of `--plugin` files are."""
        return tuple(dict.fromkeys(str(path.parent) for path in self._given_files))

    def kind(self, name: str) -> type[Component]:
        return self.samplers.get(name) or self.backbone(name)

    def is_file_option(self, key: str) -> bool:
        name, _, option = key.rpartition(".")
        return name in self.versions and option in self.kind(name).file_options()

    def method(self, name: str, given: Mapping[str, Any], conditions: Sequence[str] = ()) -> Method:
        """A sampler or backbone with every option's value. For `conditions` see `defaults_when`."""
        kind = self.kind(name)
        special: dict[str, Any] = {}
        for condition in conditions:
            special |= kind.defaults_when.get(condition, {})
        options = defaults = kind.validate_options(special).model_dump(mode="json")
        if given:
            options = kind.validate_options({**special, **given}).model_dump(mode="json")
        base = defaults | protocols.frozen_values(protocols.CURRENT, name, conditions)
        return Method(
            name=name,
            version=self.versions[name],
            title=str(vars(kind).get("title", "")),
            options=options,
            changed=protocols.differing(options, base),
        )

    def _add_file(self, path: Path, package: str) -> list[Any]:
        if path.resolve() not in self._files:
            self._files[path.resolve()] = classes_of(load_file(path, package))
        for kind in (kinds := self._files[path.resolve()]):
            self._add(kind)
        return kinds

    def _add(self, kind: Any) -> None:
        if not isinstance(kind, type) or not issubclass(kind, Sampler | Backbone):
            raise InputError(f"The plug-in {kind!r} is not a subclass of Sampler or Backbone.")
        name, title = vars(kind).get("name"), kind.__name__
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise InputError(f'{title} needs a name of its own, such as name = "{title.lower()}".')
        taken = {known.lower(): other for known, other in (self.samplers | self.backbones).items()}
        holder = taken.get(name.lower())
        if holder is kind:
            return
        if holder or name in RESERVED:
            owner = f"the class {holder.__name__}" if holder else "a group of options"
            raise InputError(f"{title} takes the name {name!r}, which is in use by {owner}.")
        if issubclass(kind, Sampler):
            if kind.select is Sampler.select and kind.loss is Sampler.loss:
                raise InputError(f"{title} must define select(step) or loss(step).")
            self.samplers[name] = kind
        else:
            self.backbones[name] = kind
        try:
            self.versions[name] = plugin_version(kind)
            options = self.method(name, {}).options
            for option, values in getattr(kind, "space", {}).items():
                if option not in options:
                    raise InputError(
                        f"its space has {name}.{option}, but an option is a field of the class "
                        f"with a type and a default, such as `{option}: float = 0.5`."
                    )
                for value in values:
                    self.method(name, {option: value})
        except Exception as error:
            raise InputError(f"{title} has an option that cannot be used: {error}") from None

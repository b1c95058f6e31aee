"""The names that clients may send as a model, and the catalog entries that serve each."""

from bisect import bisect_left
from difflib import get_close_matches

from mimir.access.audit import printable
from mimir.contract.errors import Forbidden, InvalidParams, NotFound
from mimir.errors import InvalidConfig
from mimir.pricing.names import spelling, without_window
from mimir.routing.catalog import Entry
from mimir.spend.config import RoutingConfig, Target, TaskClass

_LONGEST_NAME = 200


class Offers:
    def __init__(self, config: RoutingConfig) -> None:
        self._config = config
        catalog = config.router.catalog
        self.targets = {
            entry.id: Target(entry, config.lanes[entry.lane], price)
            for entry in catalog
            if config.allows(entry.model) and (price := config.price(entry))
        }
        self._entries: dict[str, dict[str, Entry]] = {}  # by name, then by id
        for entry in catalog:
            model_id = entry.model.partition(":")[2]
            in_full = entry.model, entry.model.replace(":", "/", 1)
            for name in (*in_full, model_id, model_id.rpartition("/")[2], *entry.aliases):
                self._entries.setdefault(spelling(name), {})[entry.id] = entry
        for entry in catalog:  # an id stands for the entry's model, on whichever lane, unless a model has that name
            self._entries.setdefault(spelling(entry.id), dict(self._entries[spelling(entry.model)]))[entry.id] = entry
        for name in self._entries.keys() & config.options.task_classes.keys():
            raise InvalidConfig(f"gateway.task_classes.{name}", "is also the name of a model in the catalog")
        scored = {name: TaskClass(quality_bar=0) for entry in catalog for name in entry.quality if name != "default"}
        implied = {name: task for name, task in ({"auto": TaskClass()} | scored).items() if name not in self._entries}
        self.task_classes = implied | config.options.task_classes
        windows = {entry.context_window or config.router.pricing.lookup(entry.model)[1] or 0 for entry in catalog}
        self._sizes = sorted(windows | {2**power for power in range(10, 32)})

    def names(self, format: str | None = None) -> list[str]:
        """The models that can be called in a format, and then the task classes."""
        entries = [target.entry for target in self.targets.values() if format in (None, target.lane.format)]
        models = [name for entry in entries for name in (entry.model.partition(":")[2], *entry.aliases)]
        return list(dict.fromkeys([*models, *self.task_classes])) if models else []

    def size_class(self, input_tokens: int) -> int:
        """Rounds a prompt's size up, but never past a model's window, so that similar calls share a plan."""
        return input_tokens and self._sizes[min(bisect_left(self._sizes, input_tokens), len(self._sizes) - 1)]

    def serving(self, name: str, format: str) -> list[Target]:
        """The entries that may serve a name. If there are none, the error says what would cure that."""
        entries = list(self._config.router.catalog) if name in self.task_classes else self._named(name, format)
        usable = [self.targets[entry.id] for entry in entries if entry.id in self.targets]
        if found := [target for target in usable if target.lane.format == format]:
            return found
        if usable or not entries:
            formats = " or ".join(sorted({target.lane.format for target in usable})) or "no"
            raise InvalidParams(
                f"{name} is served in {formats} format, this call is in {format} format, and formats are not "
                f"translated. {self._alternatives(name, format)}"
            )
        model = entries[0].model
        if self._config.price(entries[0]):
            raise Forbidden(
                f"This server's policy does not allow {model}. An admin can add it to policy.allowed_models in the "
                f"routing file. {self._alternatives(name, format)}"
            )
        raise Forbidden(f"{model} has no price, so no budget could hold it. {self._price_remedy(model)}")

    def _named(self, name: str, format: str) -> list[Entry]:
        if len(name) <= _LONGEST_NAME and (entries := self._entries.get(spelling(name))):
            return list(entries.values())
        shown = printable(name, _LONGEST_NAME)
        raise NotFound(
            f"This gateway has no model called {shown}. {self._alternatives(shown, format)} "
            f"{self._entry_remedy(without_window(shown), format)}".strip()
        )

    def _alternatives(self, name: str, format: str) -> str:
        offered = self.names(format)
        near = get_close_matches(name, offered, 3, 0.4) or offered[:3]
        return f"Try {', '.join(near)}." if near else f"It has no model in {format} format."

    def _entry_remedy(self, model_id: str, format: str) -> str:
        """The catalog entry to add, on a lane whose provider is known to have the model if there is one."""
        config = self._config
        entries = [entry for entry in config.router.catalog if config.lanes[entry.lane].format == format]
        choices = [(f"{entry.model.partition(':')[0]}:{model_id}", entry) for entry in entries]
        if not choices:
            return "An admin can add a lane to the routing file: see `mimir gateway init`."
        priced = [pair for pair in choices if pair[1].runtime != "local" and config.router.pricing.price(pair[0])]
        model, like = (priced or sorted(choices, key=lambda pair: pair[1].runtime == "local"))[0]
        remedy = (
            f'An admin can add it to the routing file, as a [[catalog]] entry with id = "{model_id}", '
            f'model = "{model}", lane = "{like.lane}" and runtime = "{like.runtime}", and restart the server.'
        )
        return remedy if priced or like.runtime == "local" else f"{remedy} It has no price: {self._price_remedy(model)}"

    def _price_remedy(self, model: str) -> str:
        near = self._config.router.pricing.near_names(model)
        like = f', give its entry priced_as = "{near[0]}" if it costs the same as that' if near else ""
        return (
            f"An admin can run `mimir prices refresh`{like}, or set input and output under "
            f'[pricing."{model}"] in the routing file, in microdollars for a million tokens.'
        )

"""The rungs of the ladder for a conversation's request, from the smallest repair to the largest."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from crystalcode.base.errors import UserError
from crystalcode.base.wording import counted
from crystalcode.conversation import (
    Cancel,
    Item,
    Message,
    Reasoning,
    ToolCall,
    ToolResult,
    ToolSpec,
)
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.compaction import compact, cuts
from crystalcode.engine.contract.events import Compacted, Compacting
from crystalcode.engine.models import ladder
from crystalcode.engine.models.ladder import Rung, Trial
from crystalcode.engine.store import model_context
from crystalcode.providers import amendments, wire
from crystalcode.providers.errors import ProviderError

USUAL_TOOL_COUNT = 128  # The most that OpenAI's Chat Completions takes.
WITHHELD = "[Left out: the model's server refused the request that held this. The user can still see it.]"
_LEAST_COMPACTED_TOKENS = 1000  # A smaller conversation is no reason for a refusal in unknown words.
_SHORTEST_TOKENS = 1500
_OWN_TOOLS_LEFT_OUT = 2
_UNUSUAL_KEYWORDS = rb'"(\$ref|anyOf|oneOf|allOf|not|if|const|pattern\w*|format|prefixItems|propertyNames)":'


class Repairs:
    """The repairs for one request. `message` is the running turn's, which is never taken out."""

    def __init__(self, agent: Agent, message: Message, cancel: Cancel) -> None:
        self._agent, self._thread, self._model = agent, agent.thread, agent.model
        self._message = message
        self._cancel = cancel
        self.compacted: Trial | None = None
        self.was_too_large = False  # The server said so, so its compaction is worth keeping whatever follows.
        self.problem = ""  # Why the conversation could not be compacted.

    def rungs(self, error: ProviderError, trial: Trial) -> Iterator[Rung]:
        target, said = trial.lessons.applied(self._model.target), error.message.lower()
        by_settings = ladder.of_settings(self._model.target, error, trial)
        if not error.refused:
            yield from by_settings
            return
        if re.search("signature|encrypted|bound to|(thinking|reasoning)`? (block|item)", said):
            yield Rung("leaving out its earlier reasoning", _changing(_unsigned))
        if re.search(r"image|pixel|vision|multimodal|media.type", said) or error.status == 413:
            yield from self._images(trial, is_named=True)
        yield from by_settings
        yield from self._named_tool(error.message, trial)
        if error.status != 403:  # That comes from a filter on text, if it is about the request at all.
            is_first = not (trial.lessons.largest_accepted or error.overflow)
            if re.search("tool|function|schema", said) or is_first:
                yield from self._foreign_tools(trial)
            if not error.overflow:
                yield from self._images(trial, is_named=False)
            if is_first:
                yield from map(ladder.amending, amendments.other_route(target))
            if error.overflow or self._may_be_too_large(trial):
                yield Rung("compacting the conversation", partial(self._compacting, error), error.overflow)
        if error.overflow:
            yield Rung("cutting its tool results short", partial(self._shortening, error))
            return
        yield Rung("leaving out your earlier, unanswered message", _changing(self._without_unanswered))
        yield Rung("leaving out the latest tool results", _changing(_without_latest_results))
        yield Rung("leaving out all tool results and the model's last words", self._stripping)

    # Tools.

    def _offered(self, trial: Trial) -> list[ToolSpec]:
        return [spec for spec in self._agent.request().tools if spec.name not in trial.lessons.left_out]

    def _named_tool(self, message: str, trial: Trial) -> Iterator[Rung]:
        names = [spec.name for spec in self._offered(trial)]
        if re.search(r"(?i)\b(messages|input|contents)[.\[]\d", message):  # It objects to a call, not a tool.
            return
        indexes = re.findall(r"""(?i)(?:tools|function_?declarations)["']?[.\[,] ?(\d{1,4})""", message)
        found = [names[int(index)] for index in indexes[-1:] if int(index) < len(names)]
        # A plain word such as `read` counts only where it stands as a tool's name.
        words = set(re.findall(r"[\w-]+", message)) if re.search("(?i)tool|function|schema", message) else ()
        called = re.findall(r"""(?i)(?:tool|function) ['"`]([\w-]+)""", message)
        found += [name for name in names if name in called or (name in words and re.search("[_-]", name))]
        # A server that refuses more of our own objects to something else, and the model needs them.
        own = self._agent.services.toolbox.built_in
        spared = own if len(trial.lessons.left_out.intersection(own)) >= _OWN_TOOLS_LEFT_OUT else ()
        for name in [name for name in found[:1] if name not in spared]:
            yield Rung(f"leaving out the tool {name}", partial(_leaving_out, [name]), is_sure=True)

    def _foreign_tools(self, trial: Trial) -> Iterator[Rung]:
        """Where the server does not say which, those that our own tests cannot vouch for."""
        offered, tools = self._offered(trial), self._agent.known_tools
        foreign = [spec for spec in offered if tools[spec.name].origin and not tools[spec.name].is_bundled]
        unusual = [spec for spec in foreign if re.search(_UNUSUAL_KEYWORDS, wire.dumps(spec.parameters))]
        surplus = foreign[USUAL_TOOL_COUNT - len(offered) :] if len(offered) > USUAL_TOOL_COUNT else []
        for group in filter(None, (surplus, unusual, foreign)):
            names = [spec.name for spec in group]
            more = f" and {len(names) - 3} more" if names[3:] else ""
            words = f"leaving out the tool{'s' * bool(names[1:])} {', '.join(names[:3])}{more}"
            yield Rung(words, partial(_leaving_out, names))

    # Images.

    def _images(self, trial: Trial, is_named: bool) -> Iterator[Rung]:
        """The server has taken the older ones before, so those can only be too many."""
        if not self._model.selection.model.images:
            return
        answered = model_context.latest_round(trial.items)
        older, fresh = map(model_context.image_numbers, (trial.items[:answered], trial.items[answered:]))
        groups = [older[: (len(older) + len(fresh) + 1) // 2], fresh, older + fresh]
        if is_named and fresh[1:]:
            sizes = {n: len(image.data) if (image := self._thread.image(n)) else 0 for n in fresh}
            groups.insert(1, [max(fresh, key=sizes.__getitem__)])
        for group in filter(None, groups):
            which = (
                f"image #{group[0]}"
                if not group[1:]
                else f"{counted(len(group), 'image')} from #{group[0]} on"
            )
            yield Rung(f"replacing {which} with a line of text", _changing(partial(_without_images, group)))

    # Size.

    def _size(self, trial: Trial) -> int:
        return self._thread.prefix_tokens() + model_context.size(trial.items)

    def _may_be_too_large(self, trial: Trial) -> bool:
        is_largest = self._size(trial) > trial.lessons.largest_accepted
        return is_largest and model_context.size(trial.items) >= _LEAST_COMPACTED_TOKENS

    def _in_real_window(self, error: ProviderError, trial: Trial) -> Trial:
        """The server's own figure, or else the size that it has just refused."""
        size = max(self._size(trial), self._thread.context_tokens())
        window = min(self._model.window, trial.lessons.window or self._model.window, error.window or size)
        # Keeping to that figure was not enough, so our count runs below the server's.
        if trial.lessons.window:
            window = min(window, size)
        # A limit below twice the prompt's fixed part would leave nothing to work in, if it is true at all.
        least = 0 if error.window else 2 * self._thread.prefix_tokens()
        lessons = trial.lessons._replace(
            window=max(window, min(least, self._model.window)), is_window_stated=bool(error.window)
        )
        return trial._replace(lessons=lessons)

    def _compacting(self, error: ProviderError, trial: Trial) -> Trial | None:
        smaller = self._in_real_window(error, trial)
        before = self._thread.context_tokens()
        self._agent.emit(Compacting(manual=False))
        try:
            with self._model.supposing(smaller.lessons):
                made = compact.planned(self._agent, trial.items, "refused", self._cancel, self._message.text)
        except UserError as failure:
            self.problem = str(failure)
            return None
        finally:
            self._agent.emit(Compacted(False, before, before))  # Nothing has changed until the server agrees.
        if not (error.overflow or trial.lessons.had_unexplained_overflow):
            smaller = trial._replace(lessons=trial.lessons._replace(had_unexplained_overflow=True))
        self.compacted = smaller._replace(items=made.items, summary=made.summary)
        self.was_too_large = error.overflow
        return self.compacted

    def _shortening(self, error: ProviderError, trial: Trial) -> Trial | None:
        return _changing(_shortened)(trial if trial.summary else self._in_real_window(error, trial))

    def _stripping(self, trial: Trial) -> Trial | None:
        def stripped(items: Sequence[Item]) -> list[Item]:
            latest = model_context.latest_round(items)
            return _unsigned([_blanked(item, said=at >= latest) for at, item in enumerate(items)])

        compacted = self.compacted or trial
        return _changing(stripped)(trial._replace(items=compacted.items, summary=compacted.summary))

    def _without_unanswered(self, items: Sequence[Item]) -> list[Item]:
        latest = model_context.latest_round(items)
        return [
            Message("user", WITHHELD)
            if at >= latest and model_context.is_user(item) and item != self._message
            else item
            for at, item in enumerate(items)
        ]


def _changing(change: Callable[[Sequence[Item]], list[Item]]) -> Callable[[Trial], Trial | None]:
    def repair(trial: Trial) -> Trial | None:
        items = change(trial.items)
        return None if items == list(trial.items) else trial._replace(items=model_context.unbound(items))

    return repair


def _leaving_out(names: list[str], trial: Trial) -> Trial:
    return trial._replace(lessons=trial.lessons._replace(left_out=trial.lessons.left_out.union(names)))


def _unsigned(items: Sequence[Item]) -> list[Item]:
    return [
        item._replace(state=item.state._replace(data={}))
        if not isinstance(item, ToolResult) and item.state
        else item
        for item in items
    ]


def _without_images(numbers: list[int], items: Sequence[Item]) -> list[Item]:
    remark = "is left out: the model's server refused the request that held it."
    return model_context.without_images(items, numbers, remark)


def _blanked(item: Item, said: bool = False) -> Item:
    """A result without its text. With `said`, also whatever the model wrote."""
    if isinstance(item, ToolResult):
        return item._replace(text=WITHHELD)
    if said and isinstance(item, ToolCall):
        return item._replace(arguments="{}")
    if said and (isinstance(item, Reasoning) or (isinstance(item, Message) and item.role == "assistant")):
        return item._replace(text=WITHHELD)
    return item


def _without_latest_results(items: Sequence[Item]) -> list[Item]:
    latest = model_context.latest_round(items)
    return [*items[:latest], *map(_blanked, items[latest:])]


def _shortened(items: Sequence[Item]) -> list[Item]:
    """Shrinks a context as far as it goes without a model: only a little of the newest results stays."""
    latest = model_context.latest_round(items)
    earlier = [i._replace(text=cuts.OMITTED) if isinstance(i, ToolResult) else i for i in items[:latest]]
    return [*cuts.fitted(earlier, _SHORTEST_TOKENS), *cuts.fitted(items[latest:], _SHORTEST_TOKENS // 2)]

"""A model that answers many requests at once. Nothing here knows HTTP."""

import asyncio
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain

import numpy as np

from arnlu.audio.writing import wav_bytes
from arnlu.errors import InputError
from arnlu.models.model import Model
from arnlu.records import Record, Row
from arnlu.records.dialogues import in_dialogues
from arnlu.serving import limits
from arnlu.serving.answering import Part, Query, answer_parts, split_like
from arnlu.serving.batching import Batcher
from arnlu.serving.limits import overloaded
from arnlu.serving.lists import ListChecker
from arnlu.serving.metrics import Metrics
from arnlu.serving.rows import RowChecker
from arnlu.serving.uploads import audio_seconds
from arnlu.serving.workers import Workers
from arnlu.tasks.inputs import CHARACTERS_A_SECOND
from arnlu.values.lists import lists_in_row

_BATCH_SIZE = 8000  # about in characters; a request that arrives behind a batch waits a tenth of a second or less
_WARM_UP = {"asr": "book 2 tickets to new york at seven thirty", "vocabulary": ["New York"]}


class _Capacity:
    """Counts open requests. One that has been let in is never refused later."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.used = 0

    @contextmanager
    def taken(self) -> Iterator[None]:
        if self.used >= self._most:
            raise overloaded()
        self.used += 1
        try:
            yield
        finally:
            self.used -= 1


class Service:
    """The recogniser has a thread and a queue of its own, so text never waits for audio."""

    def __init__(self, model: Model, workers: int = 1) -> None:
        self.model = model
        self._lists = ListChecker(model)
        self.check = RowChecker(model, self._lists)
        self._quick = _Capacity(limits.OPEN_REQUESTS)
        self._slow = _Capacity(limits.OPEN_SLOW_REQUESTS)
        self.metrics = Metrics(self._open_requests)
        self._workers = Workers(workers if workers > 1 else 0)
        self._predicting = Batcher(self._predict, _BATCH_SIZE, threads=workers)
        self._transcribing = Batcher(self._transcribe, _BATCH_SIZE)
        self._replacing_lists = asyncio.Lock()

    async def answer(self, queries: Sequence[Query]) -> list[Record]:
        """Each row's new fields, as `Model.new_fields` gives them. A live dialogue's turn also gets its `tracker`."""
        has_audio = any(query.has_audio for query in queries)
        with (self._slow if has_audio else self._quick).taken():
            queries = await self._with_audio_sizes(queries) if has_audio else queries
            answers: dict[int, Record] = {}
            for indices in self._parts(queries):  # one at a time, so that other requests get their turn
                answers.update(zip(indices, await self._answer_part([queries[i] for i in indices]), strict=True))
        return [answers[index] for index in range(len(queries))]

    async def replace_lists(self, document: object) -> None:
        """Requests are answered with the old lists until the new ones are ready to be searched."""
        if {"entities", "state"}.isdisjoint(self.model.task.predicts):
            raise InputError("This model finds no values, so it has no lists.\nServe a joint, ner or dst model.")
        with self._slow.taken():
            async with self._replacing_lists:
                self.model = await asyncio.to_thread(self._model_with, document)
                await self._copy_to_workers()
                gc.collect()  # the old lists' indexes are large, and their caches keep them in cycles

    async def warm_up(self) -> None:
        """Load and compile whatever a first request would, on the threads that will use it."""
        copying = asyncio.create_task(self._copy_to_workers())
        await asyncio.to_thread(self.model.prepare)
        samples: list[Record] = [] if self.model.task.listens else [_WARM_UP]
        if self.model.task.listens or self.model.recogniser:
            samples.append({"audio": wav_bytes(np.sin(np.arange(16000) / 5) * np.hanning(16000), 16000)})
        for fields in samples:
            with suppress(InputError):  # a plugin's task may need other fields
                await self.answer([self.check(Row(fields, None, 1))])
        await copying
        self.metrics = Metrics(self._open_requests)  # those were nobody's rows

    def close(self) -> None:
        self._transcribing.close()
        self._predicting.close()
        self._workers.close()

    async def _copy_to_workers(self) -> None:
        await asyncio.to_thread(self._workers.copy, self.model, [self.check(Row(_WARM_UP, None, 1))])

    def _open_requests(self) -> int:
        return self._quick.used + self._slow.used

    def _model_with(self, document: object) -> Model:
        row = Row({"lists": document}, None, 1)
        try:
            self._lists.count(row, "lists", limits.SERVER_ENTRIES)
            model = self.model.with_lists(lists_in_row(row, "lists"))
        except (InputError, limits.Refusal) as error:
            error.args = (str(error).replace('row 1: "lists"', "The body").removeprefix("row 1: "),)
            raise
        model.prepare()
        return model

    async def _with_audio_sizes(self, queries: Sequence[Query]) -> list[Query]:
        lengths = await asyncio.to_thread(audio_seconds, [query.row for query in queries])
        return [
            query._replace(size=query.size + CHARACTERS_A_SECOND * seconds)
            for query, seconds in zip(queries, lengths, strict=True)
        ]

    def _parts(self, queries: Sequence[Query]) -> list[list[int]]:
        """Indices, about a batch at a time. A whole dialogue stays in one part."""
        if self.model.task.sequential:
            whole = [index for index, query in enumerate(queries) if query.memory is None]
            groups = [[whole[turn] for turn in turns] for turns in in_dialogues([queries[i].row for i in whole])]
            groups += [[index] for index, query in enumerate(queries) if query.memory is not None]
        else:
            groups = [[index] for index in range(len(queries))]
        parts: list[list[int]] = []
        room = 0.0
        for group in groups:
            size = sum(queries[index].size for index in group)
            if size > room:
                parts.append([])
                room = _BATCH_SIZE
            parts[-1] += group
            room -= size
        return parts

    async def _answer_part(self, part: Part) -> list[Record]:
        size = sum(query.size for query in part)
        if self.model.recogniser is None or not any(query.has_audio for query in part):
            return await self._predicting.submit(part, size)
        heard = await self._transcribing.submit(part, size)
        part = [query._replace(row=row) for query, (row, _) in zip(part, heard, strict=True)]
        answers = await self._predicting.submit(part, size)
        return [transcript | answer for (_, transcript), answer in zip(heard, answers, strict=True)]

    def _transcribe(self, parts: Sequence[Part]) -> list[list[tuple[Row, Record]]]:
        return split_like(parts, self.model.heard(query.row for query in chain.from_iterable(parts)))

    def _predict(self, parts: Sequence[Part]) -> list[list[Record]]:
        model = self.model
        if self._open_requests() > 1:
            answers = self._workers.answer(model, parts)
        else:  # a lone request is quickest here, with all the cores
            answers = answer_parts(model.task, model.pipeline, parts)
        self.metrics.count_batch([answer["prediction"] for answer in chain.from_iterable(answers)])
        return answers

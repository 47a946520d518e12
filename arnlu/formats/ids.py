"""Distinct ids for rows that are named after files, since two folders can hold files of one name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from arnlu.formats.base import Options
from arnlu.records import Row
from arnlu.records.files import stem


def with_distinct_ids(rows: Iterable[Row], options: Options, *, named_after: Callable[[Row], Path]) -> Iterator[Row]:
    """Rows that share an id gain as many of their files' folders as tell them apart: `spk1/001` and `spk2/001`."""
    all_rows = list(rows)
    indices_of: defaultdict[str, list[int]] = defaultdict(list)
    for index, row in enumerate(all_rows):
        indices_of[str(row.fields["id"])].append(index)
    for shared_id, indices in indices_of.items():
        if len(indices) == 1:
            continue
        folders = [named_after(all_rows[index]).absolute().parent.parts[1:] for index in indices]
        depth = 0
        while len({_innermost(folder, depth) for folder in folders}) < len(set(folders)):
            depth += 1
        repeats: Counter[str] = Counter()
        for index, folder in zip(indices, folders, strict=True):
            new_id = "/".join([*_innermost(folder, depth), shared_id])
            repeats[new_id] += 1
            if repeats[new_id] > 1:
                new_id += f"#{repeats[new_id]}"
            all_rows[index] = all_rows[index]._replace(fields={**all_rows[index].fields, "id": new_id})
        options.notes["rows whose files share a name, told apart in their ids by a folder or a number"] += len(indices)
    return iter(all_rows)


def file_names(paths: Sequence[str], options: Options) -> dict[str, str]:
    """Each file's name without its extension, made distinct as ids are."""
    named = (Row({"id": stem(path)}, path, 1) for path in dict.fromkeys(paths))
    distinct = with_distinct_ids(named, options, named_after=lambda row: Path(row.file or ""))
    return {row.file or "": row.fields["id"] for row in distinct}


def _innermost(folders: tuple[str, ...], depth: int) -> tuple[str, ...]:
    return folders[-depth:] if depth else ()

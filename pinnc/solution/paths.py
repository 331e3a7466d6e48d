"""Users pass saved solutions on, so none may tell where things lay on the machine that made it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

from pinnc.errors import Source
from pinnc.system import System
from pinnc.training.result import Result

# A file may be saved again on another system than the one it came from, so these take the spellings of all.
_FOLDERS = re.compile(r"^(.*[/\\]|[A-Za-z]:)", re.DOTALL)
_LEADS_OUTSIDE = re.compile(r"^([/\\~]|[A-Za-z]:)|(^|[/\\])\.\.[/\\]")


def without_paths(system: System, result: Result) -> tuple[System, Result]:
    """Each file keeps only its last name, but for a data file that lies below the problem's folder."""
    files = [each.source.file for each in system.equations if each.source]
    files += [note.partition(": ")[0] for note in system.notes if ": " in note]  # a table's file is named only there
    names = {file: _FOLDERS.sub("", file) for file in files} | _data_names([each.file for each in system.data])
    cleaned = _replacing(names)

    def alone(source: Source) -> Source:
        """The rest of the line may name a file, in a comment or in another statement."""
        indent = " " * len(source.text[: source.column - 1])
        return replace(source, file=names[source.file], text=indent + source.statement)

    system = replace(
        system,
        equations=tuple(replace(each, source=each.source and alone(each.source)) for each in system.equations),
        data=tuple(replace(each, file=names[each.file]) for each in system.data),
        notes=tuple(map(cleaned, system.notes)),
    )
    return system, replace(
        result,
        cause=cleaned(result.cause),
        remedy=cleaned(result.remedy),
        misfits=tuple(replace(each, file=cleaned(each.file)) for each in result.misfits),
        notes=tuple(map(cleaned, result.notes)),
    )


def _data_names(files: Collection[str]) -> dict[str, str]:
    """Files of one name in different folders are numbered, so that a report still tells them apart."""
    names = {file: file for file in files if not _LEADS_OUTSIDE.search(file)}
    counts = Counter(names.values())
    for file in files:
        if file not in names:
            last = _FOLDERS.sub("", file)
            counts[last] += 1
            names[file] = last if counts[last] == 1 else f"{last} #{counts[last]}"
    return names


def _replacing(names: Mapping[str, str]) -> Callable[[str], str]:
    """White space matches loosely, as a loaded data file has single spaces in its name where its notes may not."""
    by_words = {tuple(path.split()): name for path, name in names.items() if path.strip()}
    patterns = sorted((r"\s+".join(map(re.escape, words)) for words in by_words), key=len, reverse=True)
    if not patterns:
        return lambda text: text
    return partial(re.compile("|".join(patterns)).sub, lambda found: by_words[tuple(found[0].split())])

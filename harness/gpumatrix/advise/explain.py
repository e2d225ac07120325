"""A paste -> its known causes, and what to do about each."""

import shlex

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.advise.knowledge import Knowledge, Match
from gpumatrix.advise.match import hits, lacking_frames, ranked
from gpumatrix.advise.paste import Paste, read_paste
from gpumatrix.advise.standing import Versions
from gpumatrix.results.trials import SETTINGS, public


class Explanation(Struct, frozen=True):
    packages: dict[str, str]
    settings: dict[str, str]
    matches: list[Match]
    errors: list[str]  # the first line of each that was found
    needs_traceback: list[Match] = []  # cases that have this message, but only in certain code
    bisect: str | None = None


def explain(text: str, knowledge: Knowledge, installed: Versions | None = None) -> Explanation:
    paste = read_paste(text, knowledge.packages)
    paste = replace(paste, versions=dict(installed)) if installed else paste
    packages = {name: value for name, value in paste.versions.items() if name not in SETTINGS}
    settings = {name: value for name, value in paste.versions.items() if name in SETTINGS}
    errors = list(dict.fromkeys(error.message.partition("\n")[0] for error in paste.errors))
    found = hits(paste, knowledge.cases)
    if not found:
        unsure = [knowledge.match(case, paste.versions) for case in lacking_frames(paste, knowledge.cases)]
        return Explanation(packages, settings, [], errors, unsure, _bisect(paste, packages, knowledge))
    advised = {hit.case.name: knowledge.match(hit.case, paste.versions) for hit in found}
    found = ranked(found, lambda case: advised[case.name].details.standing)
    matches = []
    for hit in found:
        causes = [one.case.name for one in found if (one.error, one.message) == (hit.error, hit.message)]
        others = tuple(name for name in causes if name != hit.case.name)
        check = "gpumatrix check --run" + "".join(f" --case {name}" for name in causes) if others else None
        matches.append(replace(advised[hit.case.name], error=hit.message, same_error=others, check=check))
    return Explanation(packages, settings, matches, errors)


def _bisect(paste: Paste, packages: Versions, knowledge: Knowledge) -> str:
    """Over the innermost library of the last traceback; torch only raises what its callers get wrong."""
    frames = [frame for error in paste.errors[-1:] for frame in reversed(error.frames)]
    libraries = sorted(knowledge.packages - {"torch", "numpy"})
    passed = (name for frame in frames for name in libraries if f"/{name.replace('-', '_')}/" in frame)
    suspect = next(passed, "torch")
    over = f"{suspect}<={public(packages[suspect])}" if suspect in packages else suspect
    held = ["--with", f"torch=={public(packages['torch'])}"] if suspect != "torch" and "torch" in packages else []
    return shlex.join(["gpumatrix", "bisect", "your_script.py", "--over", over, *held])

"""Package names, versions and CUDA builds as people write them."""

import re
from copy import copy
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpumatrix.model.errors import UsageError


@cache
def requirement(text: str) -> Requirement:
    """Parses a requirement; its name comes back in canonical form."""
    try:
        parsed = Requirement(text.strip())
    except InvalidRequirement as error:
        raise UsageError(f"{text!r} is not a requirement: {str(error).splitlines()[0]}") from None
    parsed.name = canonicalize_name(parsed.name)
    return parsed


def without_pin(text: str) -> str:
    """The requirement, with its bounds if they are a range, and without them if they name one release or address."""
    needed = copy(requirement(text))
    if needed.url or any(one.operator in ("==", "===") and not one.version.endswith("*") for one in needed.specifier):
        needed.url, needed.specifier = None, SpecifierSet()
    return str(needed)


@cache
def version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


@cache
def version_order(text: str) -> tuple[bool, Version, str]:
    """Sorts versions as versions, and words such as `absent` after them."""
    parsed = version(text)
    return parsed is None, parsed or Version("0"), text


def within(text: str, bounds: SpecifierSet) -> bool:
    """A vendor's 2.3.0a0+nv24.3 counts as 2.3.0: it would otherwise match neither >=2.3 nor <2.3."""
    parsed = version(text)
    if parsed is None:
        return False
    return bounds.contains(parsed.base_version if parsed.is_prerelease else parsed, prereleases=True)


def cuda_name(text: str) -> str:
    """`cu121`, `12.1` and `12.1.1` are all "12.1"."""
    spelt = text.strip().lower()
    if spelt == "cpu":
        return spelt
    match = re.fullmatch(r"(?:cuda|cu)?[ -]?(1\d)\.?(\d)(?:\.\d+)?", spelt)
    if not match:
        raise UsageError(f"{text!r} is not a CUDA build; write it as 12.1, cu121 or cpu")
    return f"{match[1]}.{match[2]}"


def cuda_tag(cuda: str) -> str:
    return cuda if cuda == "cpu" else "cu" + cuda.replace(".", "")

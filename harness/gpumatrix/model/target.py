"""What gets run: a case of the corpus, or a user's own file."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from gpumatrix.model.words import Category, Kind


class Signature(Struct, frozen=True, forbid_unknown_fields=True):
    message: str
    frame: str | None = None


class GpuNeed(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    count: Annotated[int, Meta(ge=1)] = 1
    min_arch: Annotated[str, Meta(pattern=r"^sm_?\d+$")] = "sm0"

    @property
    def architecture(self) -> int:
        return int(self.min_arch.lstrip("sm_"))


class Header(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The `[tool.gpumatrix]` table of a case."""

    report: str | None = None
    kind: Kind = Kind.BUG
    category: Category = Category.OTHER
    signatures: tuple[str | Signature, ...] = ()
    cause: str | None = None
    workaround: str | None = None
    fixed_in: str | None = None
    optional_dependencies: tuple[str, ...] = ()
    without_kernels: tuple[Literal["flash-attn"], ...] = ()
    builds_extension: bool = False
    gpu: Literal["optional", "required"] | GpuNeed = "optional"
    timeout: Annotated[float, Meta(gt=0)] | None = None

    @property
    def patterns(self) -> list[Signature]:
        return [Signature(one) if isinstance(one, str) else one for one in self.signatures]

    @property
    def gpu_need(self) -> GpuNeed | None:
        if isinstance(self.gpu, GpuNeed):
            return self.gpu
        return GpuNeed() if self.gpu == "required" else None


class Target(Struct, frozen=True):
    name: str
    path: str
    source_hash: str
    summary: str
    in_corpus: bool
    is_script: bool
    dependencies: tuple[str, ...] = ()
    requires_python: str | None = None
    header: Header | None = None

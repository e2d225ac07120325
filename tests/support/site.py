"""Made-up results for the site's tests. They borrow the corpus's names, and are no measurements."""

from gpumatrix.model.words import Category, Kind
from support.cells import cell

GPU = "NVIDIA Test GPU"
HOSTILE = '=1+1 | </script><script>window.attacked = 1</script><img src=x onerror="window.attacked = 1">'
HOSTILE_FILE = "../<b>my script</b>.py"
DTYPE_ERROR = "RuntimeError: FlashAttention only support fp16 and bf16 data type"
RELEASES = {
    "torch": dict.fromkeys(("2.4.1", "2.5.1", "2.10.0")),
    "transformers": dict.fromkeys(("4.47.1", "4.48.0", "4.49.0")),
    "xformers": dict.fromkeys(("0.0.28.post1", "0.0.36")),
}


def _fp32(verdict, transformers, **fields):
    failure = {"category": Category.DTYPE, "error": DTYPE_ERROR, "traceback": "modeling_llama.py, in forward"}
    return cell(
        verdict,
        {"torch": "2.4.1", "transformers": transformers},
        target="flash_attn_fp32_input",
        test="test_forward",
        kind=Kind.BUG,
        checks=Category.DTYPE,
        cuda="12.1",
        **(failure if verdict == "reproduced" else {}),
        **fields,
    )


def health(verdict, versions, target="health_transformers", **fields):
    return cell(verdict, versions, target=target, kind=Kind.HEALTH, cuda="12.1", **{"test": "test_it", **fields})


CELLS = [
    _fp32("reproduced", "4.48.0", stand_ins=("a dtype check",)),
    _fp32("pass", "4.49.0", stand_ins=("a dtype check",)),
    _fp32("reproduced", "4.48.0", device=GPU, driver="550.54"),
    _fp32("pass", "4.49.0", device=GPU, driver="550.54"),
    health("pass", {"torch": "2.4.1"}, "health_torch"),
    health("pass", {"torch": "2.5.1", "transformers": "4.48.0"}),
    health("failed", {"torch": "2.5.1", "transformers": "4.49.0"}, category=Category.API, error="TypeError: no"),
    cell("skipped", {"torch": "2.5.1"}, target="gpu_int4", error="needs a GPU", checks=Category.INT4_PACK),
    cell("pass", {"torch": "2.4.1", "xformers": "0.0.28.post1"}, target="xformers_extension_loads", cuda="12.1"),
    cell(
        "reproduced",
        {"torch": "2.10.0", "xformers": "0.0.36"},
        target="xformers_mslk_missing",
        kind=Kind.BUG,
        category=Category.API,
        error="AttributeError: module 'xformers.ops' has no attribute 'memory_efficient_attention'",
    ),
    cell(
        "failed",
        {"torch": "2.4.1", "lib": "<i>1</i>"},
        target=HOSTILE_FILE,
        test="test_it[<script>]",
        category=Category.OTHER,
        error=HOSTILE,
        traceback=HOSTILE,
    ),
]

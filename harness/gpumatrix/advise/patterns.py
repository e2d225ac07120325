"""How a paste is read, as data. Each pattern means the same in Python and in JavaScript, which the site runs.

All are used with the multi-line flag, and every repeat that could start anew at each character is bounded.
"""

PASTE_LIMIT = 1 << 20  # bytes
ERRORS_READ = 60  # distinct ones: half from the beginning and half from the end
FRAMES_READ = 200  # the innermost distinct ones of each error
LINE_READ = 240  # characters before a frame's `.py` or an exception's `Error: `
MESSAGE_READ = 1000  # characters
KEY_READ = 200  # characters of a message's first line that, with its frames, tell one error from another
MENTIONS_READ = 20  # places at which a signature's first words are tried outside any exception

_PREFIX = "|".join(
    (
        r">(?!>>)",  # a Markdown quote
        r"\[[^\]\n]{0,60}\](?!\():?",  # [rank0]:, [2025-01-04 12:00:00,123], [pip3]
        r"\([^)\n]{0,50}pid=[^)\n]{0,40}\)",  # Ray, vLLM
        r"(?:\d{4}[-/])?\d\d[-/]\d\d(?:[-/]\d{4})?[T ](?=\d\d:)",
        r"(?:[A-Z][a-z]{2} {1,2}\d\d? |[EWI]\d{4} )?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?",
        r"(?:- )?(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\b(?: -|:)?",
        r"- [\w.]{1,60} -(?= )",  # a logger's name
        r"(?:[\w.-]{1,40} {1,20})?\|(?= )(?![^\n]{0,200}\|$)",  # docker compose, but no row of a table
        r"\d{1,4}:(?= )",  # srun --label
        r"E(?=   )",  # pytest
    )
)

# In order: (pattern, what replaces each match).
CLEANING = (
    (r"\r{1,3}\n?", "\n"),
    (r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|\u241b|\ufffd)\[[0-9;?]{0,40}[A-Za-z]|\[[0-9][0-9;]{0,20}m", ""),
    (r"[\u200b\ufeff\u2502]", ""),
    (r"[\u00a0\t]", " "),
    (r"[\u2018\u2019]", "'"),
    (r"[\u201c\u201d]", '"'),
    (rf"^(?: {{0,8}}(?:{_PREFIX})){{1,8}}", ""),
)

# The first group is a frame's function, as Python, Jupyter, Colab, rich and pytest print it; the second begins a
# traceback; with neither, the match is the end of an exception's class.
LANDMARK = (
    r"""\.py(?:\\?", line \d{1,7}, in |:\d{1,7}[,:]? in |(?:\]\([^)\s]{0,200}\))? in (?=[\w.<>]{1,200}\())"""
    r"([\w.<>]{1,200})|(Traceback \(most recent call last\))|(?:Error|Exception): (?! {0,8}#)"
)

_VERSION = r"v?(?<version>\d{1,4}\.\d{1,4}[\w.+]{0,60})"
_NAME = r"(?<name>[a-z][\w-]{1,40})"

# Case does not matter. (pattern, the package if the pattern does not name it); the first to find a package wins.
VERSIONS = (
    # xformers' warning names the torch that it was built for first.
    (rf"PyTorch \S{{1,40}} with CUDA \S{{1,10}} \(you have {_VERSION}", "torch"),
    (rf"Python {{1,4}}\S{{1,20}} \(you have {_VERSION}", "python"),
    (rf"Requires Flash-Attention version [^\n]{{1,60}} but got {_VERSION}", "flash-attn"),
    (rf"^ {{0,8}}CUDA used to build PyTorch: {_VERSION}", "cuda"),
    # pip freeze, pip list, conda list, collect_env, `transformers env`, `diffusers-cli env`, a Markdown table
    (
        rf"^[^\w\n#]{{0,12}}{_NAME}[`*]{{0,2}}(?:\[[\w,]{{1,40}}\])?(?: version)?(?: \([^)\n]{{1,20}}\))?"
        rf"(?: ?===? ?|=|[:| *`]{{1,100}}){_VERSION}",
        None,
    ),
    (rf"^Name: {_NAME}\nVersion: {_VERSION}", None),  # pip show
    (rf"^ {{0,8}}{_NAME} @ \S{{0,300}}/\w{{1,40}}-{_VERSION}(?:%2B[\w.]{{1,60}})?-\S{{1,80}}\.whl", None),
    (r"flash.attn[-= ]{1,40}[\w.]{1,20}(?:\+|%2B)cu\d{2,3}torch(?<version>\d\.\d\d?)", "built-for"),
    (r"^ {0,8}pytorch {1,100}\S{1,40} {1,100}\S{0,20}cuda(?<version>1\d\.\d)", "cuda"),
    (r"/python(?<version>3\.\d\d?)/(?:site|dist)-packages/", "python"),
)
# Prose is read last, and only sentences that say what someone has: "I'm on torch 2.4.1 and peft==0.8.2".
SENTENCE = r"\b(?:I use|I'm using|I am using|I'm on|I am on|I have|running with|installed:?) (?:[^\n.]|\.(?=\S)){1,300}"
IN_SENTENCE = rf"[ (`]{_NAME}`?(?:==|=| version |[ -]){_VERSION}"
# torch brings sympy, which nobody picks out of a list.
WHOLE_LIST = r"^ {0,8}sympy(?:==| {1,100})\d"
ALIASES = {"pytorch": "torch", "flash-attention": "flash-attn", "awq": "autoawq"}
# Beside the packages of the cases.
ALSO_READ = (
    *("python", "torch", "torchvision", "torchaudio", "triton", "xformers", "flash-attn", "transformers", "diffusers"),
    *("accelerate", "peft", "trl", "numpy", "huggingface-hub", "safetensors", "tokenizers", "deepspeed", "vllm"),
)

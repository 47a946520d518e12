from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Alignment

MAX_CHARACTERS: int
FATES: list[str]
LETTER_NAMES: list[str]

# Ways to split and compare words. SPOKEN is only a way to compare them. See csrc/align/{words,word_aligner}.h.
VERBATIM: int
BARE: int
NORMALISED: int
SPOKEN: int

class BadLine(ValueError): ...

class ErrorCounter:
    def __init__(self, comparison: int, numeral_reader: object = None, /) -> None: ...
    def add(self, lines: bytes, /) -> int: ...
    def total(self) -> tuple[int, ...]: ...
    def by_label(self) -> list[tuple[bytes, tuple[int, ...]]]: ...

def transfer(
    lines: bytes, paper_rule: bool, numeral_reader: object, min_score: float, /
) -> tuple[bytes, int, int, list[tuple[bytes, list[int]]]]: ...
def align_words(
    references: tuple[str, ...],
    hypotheses: tuple[str, ...],
    comparison: int,
    threads: int,
    numeral_reader: object = None,
    /,
) -> tuple[bytes, bytes, bytes]: ...
def pinyin(code_point: int, /) -> str: ...
def count_line_feeds(data: bytes, /) -> int: ...
def word_spans(text: str, splitting: int, /) -> list[tuple[int, int]]: ...
def add_edge_marks(text: str, spans: Sequence[tuple[int, int]], /) -> list[tuple[int, int]]: ...
def said_words(text: str, other: str, /) -> list[str]: ...
def commonest(counters: Sequence[ErrorCounter], most: int, /) -> list[tuple[bytes, bytes, int]]: ...

# Simulated errors

_Spans = list[list[tuple[int, int]]]

class Simulator:
    def __init__(
        self, dictionary: bytes, frequencies: dict[str, float], sample: list[str], profile: object, language: str, /
    ) -> None: ...
    def restyle(self, texts: Sequence[str], spans: _Spans, /) -> tuple[list[str], _Spans]: ...
    def corrupt(self, texts: Sequence[str], spans: _Spans, seed: int, scale: float, /) -> tuple[list[str], _Spans]: ...

# Losses

CUDA_BUILD: str | None
BEST_SIMD: int
SAVED_FLOATS: int
LARGEST_ATTENTION: int
NORM_BLOCK_ROWS: int
IS_AMD: bool

_Device = tuple[int, int, int]
_Problem = tuple[list[tuple[int, int, int]], int, int, int, int, int, int, float]
_Factor = tuple[int, int, int, int, int]
_NormProblem = tuple[int, int, int, int, int, int, float, int]

def cosine_forward(device: _Device, problem: _Problem, margin: float, loss: int, /) -> None: ...
def cosine_backward(device: _Device, problem: _Problem, upstream: int, outputs: list[int], order: int, /) -> None: ...
def attention(
    device: _Device,
    inputs: list[int],
    windows: int,
    heads: int,
    head_dim: int,
    dtype: int,
    rate: float,
    seed: int,
    upstream: int,
    outputs: list[int],
    /,
) -> None: ...
def dropout(device: _Device, dtype: int, source: int, output: int, size: int, rate: float, seed: int, /) -> None: ...
def has_product(simd: int, in_bf16: bool, /) -> bool: ...
def product(
    device: _Device,
    left: _Factor,
    right: _Factor,
    in_bf16: bool,
    output: int,
    bias: int,
    row_sums: int,
    gelu_slopes: int,
    gains: int,
    /,
) -> None: ...
def residual_norm_forward(
    device: _Device, problem: _NormProblem, update: int, residual: int, bias: int, epsilon: float, output: int, /
) -> None: ...
def residual_norm_backward(
    device: _Device, problem: _NormProblem, upstream: int, update_gradient: int, residual_gradient: int, sums: int, /
) -> None: ...

# Whisper in 8 bits

WHISPER_HEAD_DIM: int
HAS_WHISPER_KERNELS: bool

_Floats = NDArray[np.float32]

class WhisperEncoder:
    def __init__(
        self, arrays: dict[str, _Floats], layers: int, dim: int, ffn_dim: int, epsilon: float, allow_avx512: bool, /
    ) -> None: ...
    def encode(self, inputs: _Floats, log_counts: _Floats, threads: int, /) -> _Floats: ...

class WhisperDecoder:
    def __init__(
        self,
        arrays: dict[str, _Floats],
        layers: int,
        dim: int,
        ffn_dim: int,
        epsilon: float,
        allow_avx512: bool,
        vocabulary: int,
        /,
    ) -> None: ...
    def start(self, clips: Iterable[tuple[_Floats, _Floats]], threads: int, /) -> WhisperDecoding: ...

class WhisperDecoding:
    def feed(self, embeddings: _Floats, /) -> None: ...
    def keep(self, clips: ArrayLike, parents: ArrayLike, /) -> None: ...
    def logits(self) -> _Floats: ...
    def next_tokens(
        self, penalties: _Floats, count: int, favoured: NDArray[np.int64], /
    ) -> tuple[NDArray[np.int64], _Floats, _Floats]: ...

"""What the server counts, for Prometheus. No label holds anything that a client wrote."""

from collections.abc import Callable, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from arnlu.records import Record

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30
_ROWS = 1, 2, 4, 8, 16, 32, 64, 128, 256


class Metrics:
    def __init__(self, open_requests: Callable[[], int]) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("arnlu_open_requests", "Accepted, and not yet answered.", registry=registry).set_function(open_requests)
        self._requests = Counter("arnlu_requests", "Requests.", ["path", "status"], registry=registry)
        self._seconds = Histogram(
            "arnlu_request_seconds",
            "From a request's headers to its answer.",
            ["path"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._batch_rows = Histogram("arnlu_batch_rows", "Rows in each batch.", buckets=_ROWS, registry=registry)
        self._not_understood = Counter("arnlu_rows_not_understood", "Rows to ask for again.", registry=registry)

    def count_request(self, path: str, status: int, seconds: float) -> None:
        self._requests.labels(path, status).inc()
        self._seconds.labels(path).observe(seconds)

    def count_batch(self, predictions: Sequence[Record | None]) -> None:
        self._batch_rows.observe(len(predictions))
        self._not_understood.inc(
            sum(not prediction.get("understood", True) for prediction in predictions if prediction)
        )

    def text(self) -> bytes:
        return generate_latest(self._registry)

import os

from arnlu.training.allocator import limit_kernel_caches


def test_kernel_caches_are_limited_unless_the_user_has_chosen(monkeypatch):
    monkeypatch.setattr(os, "environ", {"LRU_CACHE_CAPACITY": "2000"})
    limit_kernel_caches()
    assert os.environ == {"LRU_CACHE_CAPACITY": "2000", "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128"}

"""A program for `make demo` to profile. It spends its time both in Python and in C libraries."""

import json
import zlib


def make_orders(count: int) -> list[dict[str, int]]:
    return [{"id": i, "customer": i * 7919 % 5003, "cents": i * i % 9973} for i in range(count)]


def encode(orders: list[dict[str, int]]) -> bytes:
    return json.dumps(orders).encode()


def compress(text: bytes) -> bytes:
    return zlib.compress(text)


for _ in range(5):
    compress(encode(make_orders(50_000)))

"""Compiled loops. Importing this loads Numba, so a family's `functions.py` imports its methods only when called.

Numba's cache watches a kernel's own file alone: after editing a kernel that other files call, delete `__pycache__`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])
_BYTE_POINTER = ir.IntType(8).as_pointer()


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and run without the GIL. Spread it over cores with `Work.map`."""
    return _compiled(function)


def summing_kernel(function: F) -> F:
    """A kernel whose floating-point sums may be regrouped, which lets them use vector instructions."""
    return _compiled(function, fastmath={"reassoc", "contract"})


def _compiled(function: F, **options: Any) -> F:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # raised when no folder is writable
        compiled.enable_caching()
    return cast(F, compiled)


def _address(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), _BYTE_POINTER)


def _load_word(_typing: Any, data: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args[0], *values)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(data, numba.int64), generate


def _prefetch(_typing: Any, data: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        int32 = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [_BYTE_POINTER, int32, int32, int32])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [_BYTE_POINTER], shape)
        address = _address(context, builder, signature.args[0], *values)
        builder.call(hint, [address, int32(0), int32(3), int32(1)])  # read, keep in all caches, data
        return context.get_dummy_value()

    return numba.void(data, numba.int64), generate


def _same_bytes(_typing: Any, left: Any, _left_start: Any, right: Any, _right_start: Any, _length: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = [_address(context, builder, signature.args[at], values[at], values[at + 1]) for at in (0, 2)]
        shape = ir.FunctionType(ir.IntType(32), [_BYTE_POINTER, _BYTE_POINTER, ir.IntType(64)])
        order = builder.call(get_or_insert_function(builder.module, shape, "memcmp"), [*addresses, values[4]])
        return builder.icmp_signed("==", order, order.type(0))

    return numba.boolean(left, numba.int64, right, numba.int64, numba.int64), generate


def _folded_product(_typing: Any, _left: Any, _right: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        word, wide = ir.IntType(64), ir.IntType(128)
        product = builder.mul(builder.zext(values[0], wide), builder.zext(values[1], wide))
        return builder.xor(builder.trunc(product, word), builder.trunc(builder.lshr(product, wide(64)), word))

    return numba.uint64(numba.uint64, numba.uint64), generate


def _popcount(_typing: Any, _word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _context, builder, _signature, values: builder.ctpop(values[0])


def _trailing_zeros(_typing: Any, _word: Any) -> Any:
    defined_for_zero = ir.IntType(1)(0)
    return numba.int64(numba.uint64), lambda _c, builder, _s, values: builder.cttz(values[0], defined_for_zero)


popcount: Callable[[Any], int] = intrinsic(_popcount)
"""In a kernel: how many bits of a uint64 are set."""

trailing_zeros: Callable[[Any], int] = intrinsic(_trailing_zeros)
"""In a kernel: the place of a uint64's lowest set bit, or 64 if it has none."""

load_word: Callable[[Any, Any], Any] = intrinsic(_load_word)
"""In a kernel: the eight bytes of a uint8 array from a position on, as a uint64. All eight must exist."""

prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
"""In a kernel: start loading an element of a flat array into the cache."""

same_bytes: Callable[[Any, Any, Any, Any, Any], bool] = intrinsic(_same_bytes)
"""In a kernel: `same_bytes(left, left_start, right, right_start, length)` compares stretches of two uint8 arrays."""

folded_product: Callable[[Any, Any], Any] = intrinsic(_folded_product)
"""In a kernel: the two halves of a 128-bit product, XORed. One step of it mixes two words well."""

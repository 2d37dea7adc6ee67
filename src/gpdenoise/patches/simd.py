"""Portable LLVM vectors for Numba kernels.

A vector holds float32 or uint32 lanes, as many as the kernel asks for: LLVM splits it over
whatever registers the processor has. `load` and `store` take a flat index into a C-contiguous
array and check no bounds, so callers pad. `+`, `-`, `*` and `|` work lane by lane, and repeat a
scalar on the right across the lanes.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# A tuple's length is part of its Numba type, so it carries a lane count to the compiler.
Width = tuple[int, ...]


def lanes(count: int) -> Width:
    return (0,) * count


X8, X16, X32, X64 = lanes(8), lanes(16), lanes(32), lanes(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")

    @property
    def suffix(self) -> str:
        """How LLVM spells this type in an intrinsic's name."""
        return f"v{self.count}{'f32' if self.dtype == types.float32 else 'i32'}"


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def _address(context: Any, builder: Any, array_type: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(array_type)(context, builder, args[0]).data
    pointer = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(data, [args[1]]), pointer)


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    if isinstance(value_type, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    lane = context.cast(builder, value, value_type, vector.dtype)
    first = builder.insert_element(empty, lane, cgutils.int32_t(0))
    everywhere = ir.Constant(ir.VectorType(cgutils.int32_t, vector.count), None)
    return builder.shuffle_vector(first, empty, everywhere)


def _call(builder: Any, name: str, result: Any, args: list[Any], **flags: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, args, **flags)


@intrinsic
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    vector = Vector(array.dtype, len(width))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args, vector)
        return builder.load(address, align=4, typ=context.get_value_type(vector))

    return (vector(array, types.intp, width), emit) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args, vector), align=4)

    fits = array.layout == "C" and array.dtype == vector.dtype
    return (types.void(array, types.intp, vector), emit) if fits else None


@intrinsic
def at(_: Any, array: Any, index: Any) -> Any:
    """The element at a flat index, without the test for negative indices."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]]))

    return (array.dtype(array, types.intp), emit) if array.layout == "C" else None


@intrinsic
def splat(_: Any, value: Any, width: Any) -> Any:
    """`value` in every lane: float32 for a float, uint32 for an integer."""
    vector = Vector(types.float32 if isinstance(value, types.Float) else types.uint32, len(width))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], value, vector)

    return vector(value, width), emit


@intrinsic
def high_bits(_: Any, vector: Any, dropped: Any) -> Any:
    """The floats' bit patterns, which sort as the floats do, with the lowest `dropped` cleared."""
    result = Vector(types.uint32, vector.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shift = _as_vector(context, builder, args[1], dropped, result)
        return builder.shl(builder.lshr(builder.bitcast(args[0], shift.type), shift), shift)

    return result(vector, dropped), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the float lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name, lane = f"vector.reduce.fadd.{vector.suffix}", ir.FloatType()
        return _call(builder, name, lane, [lane(-0.0), args[0]], fastmath=("reassoc", "contract"))

    return types.float32(vector), emit


@intrinsic
def smallest(_: Any, vector: Any) -> Any:
    """The least of the integer lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"vector.reduce.umin.{vector.suffix}", cgutils.int32_t, list(args))

    return types.uint32(vector), emit


def shuffle(*picks: int) -> Any:
    """An operation that picks lanes from two vectors, whose lanes are numbered end to end."""
    mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(picks)), picks)
    return _lanewise(lambda builder, a, b: builder.shuffle_vector(a, b, mask), None)


def _lanewise(on_floats: Callable[..., Any] | None, on_integers: Callable[..., Any] | None) -> Any:
    """An operation on two vectors, from the LLVM builder calls for each kind of lane."""

    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        build = on_floats if left.dtype == types.float32 else on_integers
        if build is None:
            return None

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return build(builder, args[0], _as_vector(context, builder, args[1], right, left))

        return left(left, right), emit

    return operation


def _fusable(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _exceeds(builder: Any, a: Any, b: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered(">", a, b), a.type)


def _chosen(order: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(order, a, b), a, b)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_unsigned("<", a, b), a, b)


def _overload_operators(operation: Any, *operators: Any) -> None:
    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: operation(left, right)) if isinstance(left, Vector) else None

    for symbol in operators:
        overload(symbol, strict=False, jit_options={"forceinline": True})(choose)


exceeds = _lanewise(_exceeds, None)  # 1.0 where the left is greater, 0.0 elsewhere
minimum = _lanewise(_chosen("<"), _minimum)
maximum = _lanewise(_chosen(">"), None)
_overload_operators(_lanewise(_fusable("fadd"), None), operator.add, operator.iadd)
_overload_operators(_lanewise(_fusable("fsub"), ir.IRBuilder.sub), operator.sub, operator.isub)
_overload_operators(_lanewise(_fusable("fmul"), None), operator.mul)
_overload_operators(_lanewise(_fusable("fdiv"), None), operator.truediv)
_overload_operators(_lanewise(None, ir.IRBuilder.or_), operator.or_)

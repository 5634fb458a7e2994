"""Compiling a Numba function once, and calling it from others by its address.

A call by name would have LLVM optimise the callee anew in each caller.
"""

from collections.abc import Callable, Sequence
from typing import Any

from numba import config, njit, types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from gpuconform.rnn.host.vectors import MatrixArgument

# Numba's decorators, with the types that it leaves out.
emitted: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
jitable: Callable[[Callable[..., Any]], Callable[..., Any]] = register_jitable


def compiled(
    function: Callable[..., None], key: Sequence[object], *parameters: Any, for_python: bool = False
) -> Any:
    """It releases the GIL, and counts no references, for which threads would contend.

    With ``NUMBA_CACHE_DIR`` it is kept there, under a key that stands for all of its closure.
    Unless it is ``for_python``, it has no wrapper, and must only be called by its address.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    options["no_cpython_wrapper"] = not for_python
    function.__qualname__ = "_".join([function.__name__, *map(str, key)])
    dispatcher = njit(cache=bool(config.CACHE_DIR), **options)(function)
    # Numba's own key holds the closure's intrinsics, which pickle differently in each process.
    dispatcher._cache._index_key = lambda signature, target: (signature, target.magic_tuple())
    dispatcher.compile(types.void(*parameters))
    dispatcher.disable_compile()
    return dispatcher


def address_of(function: Any) -> int:
    (result,) = function.overloads.values()
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def caller(*parameters: Any) -> Any:
    """An intrinsic of an address and a tuple of arguments, for a function that cannot raise."""

    def emit(context: Any, builder: Any, _: Any, values: Sequence[Any]) -> None:
        address, arguments = values
        convention = context.call_conv
        pointer = convention.get_function_type(types.void, parameters).as_pointer()
        unpacked = [builder.extract_value(arguments, index) for index in range(len(parameters))]
        function = builder.inttoptr(address, pointer)
        convention.call_function(builder, function, types.void, parameters, unpacked)

    def call(_: Any, address: Any, arguments: Any) -> Any:
        return types.void(types.intp, types.Tuple(parameters)), emit

    return intrinsic(call)


@emitted
def window(_: Any, matrix: Any, top: Any, rows: Any, left: Any, columns: Any) -> Any:
    """`matrix[top : top + rows, left : left + columns]`, unclipped and far quicker to compile."""

    def emit(context: Any, builder: Any, _: Any, values: Sequence[Any]) -> Any:
        whole, top, rows, left, columns = values
        view = context.make_array(matrix)(context, builder, whole)
        view.data = MatrixArgument(context, builder, matrix, whole).address(top, left)
        view.shape = cgutils.pack_array(builder, [rows, columns])
        view.nitems = builder.mul(rows, columns)
        return view._getvalue()

    return matrix(matrix, *[types.intp] * 4), emit

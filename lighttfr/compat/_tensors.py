"""NumPy arrays that answer as eager tensors do, and TensorFlow's rules for making them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .. import Ragged
from .._schema.dtypes import NON_NUMERIC_KINDS
from ._dtypes import DType, as_dtype
from ._scope import refuse
from .errors import InvalidArgumentError


class TensorShape(tuple[int, ...]):
    """Stands in for `tf.TensorShape`."""

    def __new__(cls, dims: Any = ()) -> "TensorShape":
        if has_unknown_rank(dims):
            return super().__new__(_UnknownShape)
        return super().__new__(cls, dims if np.iterable(dims) else [dims])

    @property
    def rank(self) -> int:
        return len(self)

    ndims = rank

    def as_list(self) -> list[int]:
        return list(self)

    def num_elements(self) -> int | None:
        return None if None in self else math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        sizes = super().__getitem__(index)
        return TensorShape(sizes) if isinstance(index, slice) else sizes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and not has_unknown_rank(other) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __getattr__(self, name: str) -> Any:
        refuse("tf.TensorShape", name)


class _UnknownShape(TensorShape):
    """`TensorShape(None)`, which fits a tensor of any rank."""

    rank = ndims = None  # type: ignore[assignment]

    def __len__(self) -> NoReturn:
        raise ValueError("a shape of unknown rank has no list of sizes")

    __iter__ = __len__

    def __bool__(self) -> bool:
        return False

    def num_elements(self) -> None:
        return None

    def __getitem__(self, index: Any) -> Any:
        return self if isinstance(index, slice) else None

    def __eq__(self, other: object) -> bool:
        return has_unknown_rank(other)

    def __hash__(self) -> int:
        return hash(None)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (None,)

    def __repr__(self) -> str:
        return "TensorShape(None)"

    def __str__(self) -> str:
        return "<unknown>"


def has_unknown_rank(shape: Any) -> bool:
    return shape is None or isinstance(shape, _UnknownShape)


class Tensor(np.lib.mixins.NDArrayOperatorsMixin):
    """Strings are held as an object array of bytes. Indexing and arithmetic follow NumPy."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @property
    def dtype(self) -> DType:
        return as_dtype(self._array.dtype)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._array.shape)

    @property
    def ndim(self) -> int:
        return self._array.ndim

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Only checks, since the shape is always known."""
        check_shape(self, shape, ValueError)

    def numpy(self) -> Any:
        """A copy as an array; a scalar as a NumPy scalar or bytes."""
        return self._array.copy()[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        # `x /= 2` arrives with x as `out`, but makes a new tensor.
        if any(isinstance(target, Tensor) for target in options.get("out", ())):
            del options["out"]
        arrays = [constant(x)._array if isinstance(x, Tensor | str | bytes) else x for x in inputs]
        result = getattr(ufunc, method)(*arrays, **options)
        return tuple(map(constant, result)) if isinstance(result, tuple) else constant(result)

    def __getitem__(self, index: Any) -> "Tensor":
        return Tensor(np.asarray(self._array[index], self._array.dtype))

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator["Tensor"]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._array)

    def __int__(self) -> int:
        return int(self._array.item())

    def __float__(self) -> float:
        return float(self._array.item())

    def __index__(self) -> int:
        return self._array.__index__()

    def __format__(self, spec: str) -> str:
        return format(self._array[()], spec)

    def __str__(self) -> str:
        return f"tf.Tensor({self.numpy()}, shape={self.shape}, dtype={self.dtype.name})"

    def __repr__(self) -> str:
        value = repr(self.numpy()) if self.ndim else self.numpy()
        return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={value}>"

    def __getattr__(self, name: str) -> Any:
        refuse("tf.Tensor", name)


@dataclass(eq=False)
class SparseTensor:
    """What a `VarLenFeature` gives."""

    indices: Tensor
    values: Tensor
    dense_shape: Tensor

    def __post_init__(self) -> None:
        self.indices, self.dense_shape = constant(self.indices, "int64"), constant(self.dense_shape, "int64")
        self.values = constant(self.values)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.dense_shape.numpy().tolist())

    def __getattr__(self, name: str) -> Any:
        refuse("tf.SparseTensor", name)


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Tensor:
    """A tensor. As in TensorFlow, Python's ints become int32 if they fit, and its floats float32."""
    array = _as_array(value, None if dtype is None else as_dtype(dtype))
    if shape is None:
        return Tensor(array)
    sizes = sizes_of(shape)
    if array.size not in (1, math.prod(sizes)):
        raise TypeError(f"{array.size} values do not fill the shape {sizes}")
    return Tensor(np.resize(array, sizes))


def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None) -> Tensor:
    """As `constant`, but a tensor is never cast."""
    if not isinstance(value, Tensor):
        try:
            return constant(value, dtype_hint if dtype is None else dtype)
        except TypeError:
            return constant(value, dtype)
    if dtype is not None and value.dtype != dtype:
        raise ValueError(f"asked for a tensor of {as_dtype(dtype).name}, but this one is of {value.dtype.name}")
    return value


def string_tensor(data: bytes) -> Tensor:
    return Tensor(np.array(data, object))


def one_string(value: Any, taker: str) -> bytes:
    """The bytes of a scalar string tensor, or of what converts to one."""
    # Converting would copy a whole image several times.
    if isinstance(value, bytes):
        return bytes(value)
    strings = array_of(value, "string")
    if strings.ndim:
        raise InvalidArgumentError(f"{taker} takes one string, not a batch of shape {strings.shape}")
    return bytes(strings.item())


def check_shape(tensor: Tensor, shape: Any, error: type[Exception]) -> None:
    """None stands for any size, or any shape."""
    if has_unknown_rank(shape):
        return
    sizes = list(shape) if np.iterable(shape) else [shape]
    if len(sizes) != tensor.ndim or any(a is not None and a != b for a, b in zip(sizes, tensor.shape, strict=True)):
        raise error(f"expected the shape {tuple(sizes)}; got {tensor.shape}")


def to_dense(
    sp_input: SparseTensor, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """A dense tensor with `default_value`, or else 0 or b"", where the sparse one has no value."""
    if not isinstance(sp_input, SparseTensor):
        raise TypeError(f"expected a SparseTensor, as a VarLenFeature gives; got {type(sp_input).__name__}")
    dense = filled(sp_input.shape, sp_input.dtype, default_value)
    dense[tuple(array_of(sp_input.indices).T)] = array_of(sp_input.values)
    return Tensor(dense)


def stack_sparse(rows: list[SparseTensor], rank: int, dtype: DType) -> SparseTensor:
    """Sparse tensors of this rank as one, with a new first axis."""
    indices = [np.insert(array_of(row.indices), 0, number, axis=1) for number, row in enumerate(rows)]
    shape = np.max([(0,) * rank, *(row.shape for row in rows)], axis=0)
    return SparseTensor(
        Tensor(np.concatenate([np.empty((0, rank + 1), np.int64), *indices])),
        Tensor(np.concatenate([filled((0,), dtype), *(array_of(row.values) for row in rows)])),
        Tensor(np.array([len(rows), *shape], np.int64)),
    )


def filled(shape: tuple[int, ...], dtype: DType, value: Any = None) -> NDArray[Any]:
    array = np.zeros(shape, dtype.as_numpy_dtype)
    if value is not None or dtype.name == "string":
        array[...] = array_of(b"" if value is None else value, dtype).reshape(())
    return array


def array_of(value: Any, dtype: Any = None) -> NDArray[Any]:
    """A tensor's own array, which must not be changed."""
    return convert_to_tensor(value, dtype)._array


def sizes_of(shape: Any) -> tuple[int, ...]:
    return tuple(size.__index__() for size in np.ravel(np.array(_unwrap(shape), object)))


def _unwrap(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_unwrap(item) for item in value]
    return value._array[()] if isinstance(value, Tensor) else value


def _has_dtype(value: Any) -> bool:
    """As in TensorFlow, the first item decides."""
    return any(map(_has_dtype, value[:1])) if isinstance(value, list) else hasattr(value, "__array__")


def _as_array(value: Any, dtype: DType | None) -> NDArray[Any]:
    value = _unwrap(value)
    array = np.array(value)
    if array.dtype == np.int32 and isinstance(value, list):
        # Some may be Python's integers, which Ragged takes as int64 on every platform.
        array = Ragged(value, [0, len(value)]).values
    if array.dtype.kind in NON_NUMERIC_KINDS:
        # Again from the start, since dtypes S and U drop trailing NULs.
        strings = np.array(value, object)
        array = np.array([_as_bytes(item) for item in strings.flat], object).reshape(strings.shape)
    is_python = not _has_dtype(value)
    if is_python and dtype == "uint64" and all(type(x) is int and x >= 0 for x in np.array(value, object).flat):
        # NumPy takes a mix of small integers and ones beyond int64 for floats.
        array = np.array(value, np.uint64)
    target = dtype or (_python_dtype(array) if is_python else as_dtype(array.dtype))
    kinds = array.dtype.kind, np.dtype(target.as_numpy_dtype).kind
    drops_part = is_python and kinds[0] in "fc" and kinds[1] in "biu"
    if array.size and (drops_part or kinds.count("O") == 1):
        raise TypeError(f"cannot convert {as_dtype(array.dtype).name} values to a tensor of {target.name}")
    with np.errstate(over="ignore"):
        result = array.astype(target.as_numpy_dtype)
    if is_python and kinds[1] in "biu" and not np.array_equal(result, array):
        raise TypeError(f"some of these integers do not fit {target.name}")
    return result


def _python_dtype(array: NDArray[Any]) -> DType:
    if array.dtype.kind == "i" and np.array_equal(array.astype(np.int32), array):
        return DType("int32")
    return DType("float32") if array.dtype.kind == "f" else as_dtype(array.dtype)


def _as_bytes(item: Any) -> bytes:
    if not isinstance(item, str | bytes):
        raise ValueError(f"cannot convert a value of type {type(item).__name__} to a tensor here")
    return item.encode() if isinstance(item, str) else bytes(item)

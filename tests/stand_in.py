"""A device that is not the CPU, on a machine that has none. It refuses what a GPU would refuse.

Its tensors say that they are on "meta", and compute on the CPU.
"""

import collections

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE = torch.device("meta")
aten = torch.ops.aten
TAKE_CPU_INDICES = aten.index.Tensor, aten.index_put.default, aten.index_put_.default


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, inner):
        how = {"strides": inner.stride(), "dtype": inner.dtype, "device": DEVICE}
        tensor = torch.Tensor._make_wrapper_subclass(cls, inner.shape, **how)
        tensor.inner = inner
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise RuntimeError("used outside the StandIn mode")

    def numpy(self, force=False):
        assert force, "a device's tensor is no array"
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.cpu().tolist()


class StandIn(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.launched = collections.Counter()  # the operations that are more than views

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [x for x in pytree.tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        given = {id(x.inner): x for x in tensors if isinstance(x, OnDevice)}
        ends_there = kwargs["device"] == DEVICE if kwargs.get("device") else bool(given)
        if not (given or ends_there) or any(x.is_meta and type(x) is not OnDevice for x in tensors):
            return operation(*args, **kwargs)

        strays = [x for x in tensors if x.is_cpu and x.ndim > 0]
        if operation in TAKE_CPU_INDICES:
            strays = [x for x in strays if not any(x is index for index in args[1])]
        if given and strays and operation is not aten.copy_.default:
            raise RuntimeError(f"{operation} got tensors on two devices")
        if not operation.is_view:
            self.launched[operation.overloadpacket.__name__] += 1

        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        args, kwargs = pytree.tree_map_only(OnDevice, lambda x: x.inner, (args, kwargs))
        result = operation(*args, **kwargs)
        if not ends_there:
            return result
        return pytree.tree_map_only(torch.Tensor, lambda x: given.get(id(x), OnDevice(x)), result)

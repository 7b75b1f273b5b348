"""The extension with no GPU. Each of two ranks runs this file, and a `Buffer` plays the tensor."""

import os
import sys
import time
import unittest
from types import SimpleNamespace

import rccl_torch
from rccl_torch import Buffer

sys.modules["torch"] = SimpleNamespace(
    _C=SimpleNamespace(
        _to_dlpack=lambda buffer: buffer.__dlpack__(),
        _cuda_getCurrentRawStream=lambda _device: 0,
    )
)


class Extension(unittest.TestCase):
    def test_capsules_free_their_memory(self):
        ours = Buffer([1.0, 2.0])
        shared = Buffer.from_dlpack(ours)
        self.assertEqual((shared.address, shared.shape), (ours.address, [2]))
        unused = [ours.__dlpack__(), ours.__dlpack__(max_version=(1, 0), stream=-1)]
        del ours
        self.assertEqual(shared.to_list(), [1.0, 2.0])
        del shared
        self.assertGreater(rccl_torch.bytes_in_use(), 0)
        del unused
        # The first call lets Python call the deleter, and the second waits for what that frees.
        rccl_torch.bytes_in_use()
        self.assertEqual(rccl_torch.bytes_in_use(), 0)

    def test_refusals(self):
        with self.assertRaisesRegex(ValueError, "CPU memory"):
            Buffer.from_dlpack(SimpleNamespace(__dlpack_device__=lambda: (1, 0)))
        with self.assertRaises(BufferError):
            Buffer([1.0]).__dlpack__(copy=True)
        with self.assertRaisesRegex(ValueError, "seconds"):
            rccl_torch.Communicator(timeout=-1)

    def test_sums_and_then_a_death(self):
        comm, other = (rccl_torch.Communicator(timeout=60) for _ in range(2))
        x = Buffer([comm.rank + 1.0, 10.0], comm.device)
        comm.all_reduce(x)
        # This waits until the sum has let go of its tensor, and so stands in for a synchronize.
        rccl_torch.bytes_in_use()
        self.assertEqual(x.to_list(), [3.0, 20.0])
        if comm.rank == 1:
            os._exit(0 if self._outcome.result.wasSuccessful() else 1)
        with self.assertRaisesRegex(rccl_torch.CollectiveError, "rank 1 .* died"):
            for _ in range(3000):
                time.sleep(0.01)
        time.sleep(0.5)
        for failed in [comm, other]:
            self.assertRaises(rccl_torch.CollectiveError, failed.check)


if __name__ == "__main__":
    unittest.main(verbosity=2)

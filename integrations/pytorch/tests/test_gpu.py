"""The extension with real frameworks. Each of two ranks runs this file, on a GPU."""

import gc
import os
import time
import unittest

import rccl_torch
import torch

DEADLINE = 2


def communicator():
    comm = rccl_torch.Communicator(timeout=60)
    torch.cuda.set_device(comm.device)
    comm.all_reduce(torch.ones(1000, device="cuda"))
    torch.cuda.synchronize()
    return comm


def delay():
    """Keeps the current stream busy, so that work which does not wait for it goes wrong."""
    torch.cuda._sleep(50_000_000)


class Sums(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.comm = communicator()

    def step(self, x):
        delay()
        y = x * (self.comm.rank + 1)
        self.comm.all_reduce(y)
        return y + 1

    def check_types(self):
        for dtype in [torch.float32, torch.bfloat16, torch.float16, torch.int64]:
            for _ in range(2):
                x = torch.full((10, 100), 2, dtype=dtype, device="cuda")
                self.assertEqual(self.step(x).unique().tolist(), [7])

    def test_default_stream(self):
        self.check_types()

    def test_side_stream(self):
        with torch.cuda.stream(torch.cuda.Stream()):
            self.check_types()

    def test_graph(self):
        x, graph = torch.ones(1000, device="cuda"), torch.cuda.CUDAGraph()
        self.step(self.step(x))
        with torch.cuda.graph(graph):
            y = self.step(self.step(x))
        for value in range(5):
            x.fill_(value)
            graph.replay()
            eager = self.step(y)
            self.assertEqual(y.unique().tolist(), [9 * value + 4])
            self.assertEqual(eager.unique().tolist(), [27 * value + 13])

    def test_refusals(self):
        x = torch.ones(4, 4, device="cuda")
        for tensor, words in [(x.T, "contiguous"), (x.cpu(), "CPU"), (x.bool(), "bool")]:
            with self.assertRaisesRegex(ValueError, words):
                self.comm.all_reduce(tensor)
        with self.assertRaisesRegex(ValueError, "median"):
            self.comm.all_reduce(x, "median")
        self.comm.all_reduce(x * self.comm.rank, "max")
        self.comm.check()


class Sharing(unittest.TestCase):
    def round_trip(self, take, address_of, bytes_in_use):
        """`take` is the framework's `from_dlpack`."""

        def once():
            ours = rccl_torch.Buffer([1.0, 2.0, 3.0] * 1024)
            theirs = take(ours)
            self.assertEqual(address_of(theirs), ours.address)
            del ours
            doubled = theirs * 2
            back = rccl_torch.Buffer.from_dlpack(doubled)
            self.assertEqual(back.address, address_of(doubled))
            self.assertGreater(rccl_torch.bytes_in_use(), 0)
            del theirs, doubled
            self.assertEqual(back.to_list(), [2.0, 4.0, 6.0] * 1024)

        def usage():
            gc.collect()
            rccl_torch.bytes_in_use()
            return rccl_torch.bytes_in_use(), bytes_in_use()

        once()
        before = usage()
        for _ in range(20):
            once()
        self.assertEqual(usage(), before)
        self.assertEqual(before[0], 0)

    def test_pytorch(self):
        self.round_trip(torch.from_dlpack, torch.Tensor.data_ptr, torch.cuda.memory_allocated)
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.zeros(4, device="cuda")
            delay()
            self.assertEqual(rccl_torch.Buffer.from_dlpack(x.add_(5)).to_list(), [5] * 4)

    def test_cupy(self):
        import cupy

        used = cupy.get_default_memory_pool().used_bytes
        self.round_trip(cupy.from_dlpack, lambda array: array.data.ptr, used)

    def test_jax(self):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        self.round_trip(
            jax.dlpack.from_dlpack,
            lambda array: array.unsafe_buffer_pointer(),
            lambda: jax.devices()[0].memory_stats()["bytes_in_use"],
        )


class Trouble(unittest.TestCase):
    def assert_raises_in_time(self, words, read):
        began, seen = time.monotonic(), []
        with self.assertRaisesRegex(rccl_torch.CollectiveError, words):
            seen.append(read())
        self.assertEqual(seen, [])
        self.assertLess(time.monotonic() - began, DEADLINE + 3)

    def test_a_silent_peer_in_a_replay(self):
        comm, x, graph = communicator(), torch.ones(1000, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            comm.all_reduce(x)
        graph.replay()
        self.assertEqual(x[0].item(), 2)
        comm.set_timeout(DEADLINE)
        if comm.rank == 0:
            graph.replay()
            self.assert_raises_in_time("rank 1 .* has not made this call", lambda: x[0].item())
        else:
            with self.assertRaises(rccl_torch.CollectiveError):
                for _ in range(3000):
                    time.sleep(0.01)
        with self.assertRaises(rccl_torch.CollectiveError):
            comm.all_reduce(x)

    def test_the_peer_dies(self):
        """This is the last test."""
        comm, x = communicator(), torch.ones(1000, device="cuda")
        if comm.rank == 1:
            time.sleep(0.5)
            os._exit(0 if self._outcome.result.wasSuccessful() else 1)
        comm.all_reduce(x)
        self.assert_raises_in_time("rank 1 .* died", lambda: x[0].item())


if __name__ == "__main__":
    unittest.main(verbosity=2)

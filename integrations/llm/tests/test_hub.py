"""Downloading, from a server on loopback."""

import os
import tempfile
import threading
import unittest
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

from support import random_model, run


class Hub(unittest.TestCase):
    def test_a_model_is_downloaded_once_and_a_web_page_never(self):
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        model = random_model(root / "owner/name/resolve/main", max_shard_size="50KB")
        (model / "generation_config.json").unlink()
        # The server answers for a folder with a page that lists it.
        (root / "owner/page/resolve/main/config.json").mkdir(parents=True)
        handler = partial(SimpleHTTPRequestHandler, directory=root)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            self.addCleanup(server.shutdown)
            settings = {
                "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "XDG_CACHE_HOME": str(root / "cache"),
            }
            self.enterContext(mock.patch.dict(os.environ, settings))
            self.assertIn("does not exist", run("owner/absent", "--prompt", "hi").stderr)
            self.assertIn("web page", run("owner/page", "--prompt", "hi").stderr)
            online = run("owner/name", "--prompt", "hi")
            server.shutdown()
        offline = run("owner/name", "--prompt", "hi")
        self.assertEqual((online.returncode, offline.returncode), (0, 0), offline.stderr)
        self.assertEqual(online.stdout, offline.stdout)

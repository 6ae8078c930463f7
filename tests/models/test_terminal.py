"""The command on a terminal. `make test` does without this, as a bare chroot has none."""

import os
import pty
import subprocess

from support import OPGRAPH, ROOT


def test_progress_shows_only_on_a_terminal():
    model = ROOT / "examples" / "digits" / "model.onnx"
    arguments = [OPGRAPH, "bench", model, "--seconds", "0.8", "--shape", "images=1x1x8x8"]
    screen, terminal = pty.openpty()
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as piped:
        subprocess.run(arguments, stderr=terminal, stdout=subprocess.DEVNULL, check=True)
        assert piped.stderr.read() == b""
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert shown.startswith(b"\rtiming [#")
    assert shown.endswith(b"\r\x1b[K")

import os
import subprocess
import sys

import numpy as np
from conftest import ROOT

from machinecodec.distortions import pixel


def levels_apart(a, b):
    assert (a.size, a.mode) == (b.size, b.mode)
    return np.abs(np.asarray(a).astype(int) - np.asarray(b)).max()


def psnr(a, b):
    return pixel.psnr(np.mean((np.asarray(a).astype(float) - np.asarray(b)) ** 2))


def run_python(*arguments, env=None, cwd=ROOT):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | (env or {}),
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_on_two_ranks(*arguments):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return run_python(*launcher, *loopback, "cli.py", *arguments, env={"GLOO_SOCKET_IFNAME": "lo"})

"""Run the examples and the manual's code."""

import functools
import hashlib
import re
import subprocess
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import planted, with_gaps

import boltzmann as bz

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in page.read_text("utf-8")
]


def run(folder, *command):
    done = subprocess.run([sys.executable, *command], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


@pytest.fixture
def folder(tmp_path):
    """A folder with small stand-ins for the files that the manual names."""
    _, train, test = planted(("full", 6, 2), 300)
    votes = pd.DataFrame(with_gaps(train, 0.05), columns=list("abcdef")).map({0: "n", 1: "y"}.get)
    votes.assign(Class="party").to_csv(tmp_path / "votes.csv", index=False, na_rep="?")
    _, wide, held_out = planted(("sparse", 16, 0), 300)
    np.savez(tmp_path / "nltcs.npz", train=wide, valid=held_out[:200], test=held_out[200:])
    np.savez(tmp_path / "spikes50.npz", spikes=test)
    letters = np.random.default_rng(0).integers(1, 21, (150, 7))
    for name in ("family.a2m", "family.fasta"):
        bz.sequences.write_fasta(tmp_path / name, letters[:, [*range(7), 0]], bz.sequences.PROTEIN)
    return tmp_path


def blocks_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, folder):
    code = "\n".join([*blocks_of(page), "print('finished')"])
    if "import torch" in code:
        pytest.importorskip("torch")
    assert run(folder, "-c", code).endswith("finished\n")


def test_each_extension_is_short_and_uses_public_names_alone():
    for block in blocks_of(ROOT / "docs" / "extending.md"):
        assert len(block.splitlines()) <= 30
        assert set(re.findall(r"\bbz\.(\w+)", block)) <= set(bz.__all__)
        assert not re.search(r"\._|boltzmann\.", block)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("votes_with_gaps.py votes.csv", "votes_couplings.png"),
        ("spike_raster.py", "spikes.png"),
        ("ising_transition.py --side 8", "ising.png"),
        ("gallery.py", "figures/gallery_data.png"),
        ("reproduce_published.py . nltcs --save .", "nltcs.bm"),
        ("benchmarks/defaults.py . nltcs --save .", "nltcs RBM 100.bm"),
    ],
)
def test_an_example_writes_its_result(command, output, folder):
    script, *arguments = command.split()
    run(folder, ROOT / "examples" / script, *arguments)
    assert (folder / output).stat().st_size > 500


def test_mnist_is_downloaded_once_and_checked(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(200, 28, 28), dtype=np.uint8)
    np.savez(tmp_path / "mnist.npz", x_train=images, x_test=images)
    digest = hashlib.sha256((tmp_path / "mnist.npz").read_bytes()).hexdigest()
    server = HTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    options = (
        f"--hidden 4 --epochs 2 --cache cache --url http://127.0.0.1:{server.server_port}/mnist.npz"
    )
    command = [ROOT / "examples" / "mnist_filters.py", *options.split(), "--sha256"]
    with server:
        threading.Thread(target=server.serve_forever).start()
        try:
            with pytest.raises(RuntimeError, match="does not match the known hash"):
                run(tmp_path, *command, "0" * 64)
            run(tmp_path, *command, digest)
        finally:
            server.shutdown()
    assert "mnist_inpainting.png" in run(tmp_path, *command, digest)

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from cases import pair, planted, with_gaps

import boltzmann as bz
from boltzmann.plot.report import sections
from boltzmann.plot.report.study import Tables, study
from boltzmann.sampling.engine import Setting

NAMES = ["<b>x", "$x_", "$a^$", "=1+1", "_under", r"\$"]
MODEL, REF = pair(("full", 6, 2))
_, TRAIN, TEST = planted(("full", 6, 2), 200)
FRAME = pd.DataFrame(TRAIN, columns=NAMES)
slow = pytest.mark.slow


def page_of(result, folder, **tables):
    bz.report(result, folder / "page.html", seed=0, **tables)
    page = (folder / "page.html").read_text(encoding="utf-8")
    assert set(re.findall(r'(?:src|href)="(.{21})', page)) <= {"data:image/png;base64"}
    assert not plt.get_fignums()
    return re.sub(r'src="[^"]*"', "", page)


def test_a_report_opens_with_findings_that_its_table_repeats(tmp_path):
    fit = bz.train(bz.FullBM(6), FRAME, seed=0)
    weights = np.linspace(0.5, 1.5, len(TRAIN))
    page = page_of(fit, tmp_path, train=FRAME, sample_weight=weights)
    score = np.average(bz.log_likelihood(fit.model, FRAME).per_row, weights=weights)
    opening, rest = page.split("<h2>The machine")
    assert f"200 train rows {score:.2f} nats per row" in opening
    assert f"<td>{score:.2f}</td>" in rest
    assert f"{float(bz.multi_information(fit.model)):.2f} nats" in opening
    assert "exact maximum likelihood" in rest
    assert not re.search(r"\d\.\d{6}|\w=\w+[,)]", rest)  # no long number, and no repr
    assert "<b>x" not in page
    assert "&lt;b&gt;x, $x_" in page


@slow
def test_a_comparison_names_its_winner_and_keeps_names_as_text(tmp_path):
    truth = planted(("full", 6, 2), 200)[0]
    models = {"<i>true": truth, "_$a^$": truth.with_parameters(0.3 * truth.parameters).to_spin()}
    page = page_of(bz.compare(models, TRAIN, TEST), tmp_path, train=with_gaps(TRAIN, 0.3))
    assert "“&lt;i&gt;true” has the best score on 4,000 test rows" in page
    assert re.search(r"“_\$a\^\$” is [\d.]+ worse", page)
    assert "<i>" not in page


@slow
@pytest.mark.parametrize(
    "model",
    [
        MODEL,
        bz.RBM(1, 1).with_parameters([0.1, 0.2, 0.3]),
        bz.RBM(3, 2, levels=3).with_parameters(np.linspace(-1, 1, 29)),
    ],
    ids=repr,
)
def test_a_model_alone_is_described_but_not_judged(model, tmp_path):
    page = page_of(model, tmp_path)
    assert "No rows were given" in page
    assert "multi-information" in page


@slow
def test_noise_is_reported_as_no_network(tmp_path):
    noise = np.random.default_rng(0).random((300, 8)) < 0.4
    page = page_of(bz.train(bz.FullBM(8), noise, seed=0), tmp_path, train=noise)
    assert "No single coupling can be told from zero in any of 28 pairs" in page
    assert "has 0 of 28 possible edges" in page_of(bz.sparse_network(noise), tmp_path)


@slow
def test_machines_share_their_scales(monkeypatch):
    drawn = []
    monkeypatch.setattr(sections.markup, "figure", lambda _, panels: drawn.append(panels) or "")
    weak = MODEL.with_parameters(0.2 * MODEL.parameters)
    studies = {
        name: study(model, None, {}, Tables(TRAIN), Setting(0))
        for name, model in (("strong", MODEL), ("weak", weak))
    }
    list(sections.couplings(studies))
    strong, faint = (figure.axes[0].images[0] for figure in drawn[0].values())
    largest = np.abs(bz.effective_couplings(MODEL, TRAIN)).max()
    assert strong.get_clim() == faint.get_clim() == pytest.approx((-largest, largest))
    list(sections.against_data(studies))
    assert len({figure.axes[0].get_ylim() for figure in drawn[-2].values()}) == 1


def test_tables_that_need_train_rows_are_refused_without_them(tmp_path):
    for tables in ({"test": TEST}, {"groups": [0, 1]}):
        with pytest.raises(ValueError, match="pass it as train"):
            bz.report(MODEL, tmp_path / "page.html", **tables)

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import rsindep
from rsindep import InputError, OutputError, plots
from rsindep.report.page import make_report as report
from rsindep.report.records import summarise
from tests.rasters import two_covers, write

pytestmark = pytest.mark.filterwarnings("error:Glyph", "error:.*layout")


class Page(HTMLParser):
    """A report's tags, its text, and the text in each picture. It must refer to nothing else."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.pictures = [], "", []
        self.feed(html)
        assert not {"script", "iframe", "a"} & set(self.tags)
        assert not re.search(r"url\(|@import", html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        attrs = dict(attrs)
        assert all(attrs.get(key, "data:").startswith("data:") for key in ("src", "href"))
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(attrs["src"].partition(",")[2]))
            links = [x for part in svg.iter() for key, x in part.items() if key.endswith("href")]
            assert all(link.startswith(("#", "data:")) for link in links)
            self.pictures.append(" ".join(svg.itertext()))

    def handle_data(self, data):
        self.text += data


def test_findings_lead_and_names_stay_text(tested, hostile_names):
    page = Page(tested.rsindep.report().html)
    assert all(text in page.text for text in [*summarise(tested).findings, *hostile_names])
    assert page.tags.index("li") < page.tags.index("img") < page.tags.index("table")
    assert len(page.pictures) == 5
    assert "$x^$ {{7*7}}" in page.pictures[0] and "Лес 森林" in page.pictures[0]


def test_a_test_with_no_verdict_at_all_has_a_page():
    result = rsindep.independence_test(np.column_stack([np.arange(99), np.ones(99)]))
    assert "a band is constant" in Page(report(result).html).text


def test_each_class_has_a_matrix(covers):
    scene, labels = covers
    result = rsindep.independence_test(scene, by=labels)
    intervals, *matrices = Page(report(result).html).pictures
    assert "Mutual information" in intervals and len(matrices) == 2
    with pytest.raises(InputError, match="one of the classes: 1, 2"):
        plots.dependence_matrix(result)


def test_a_written_map_is_followed_by_its_model(covers, model, tmp_path):
    paths = tmp_path / "map.tif", tmp_path / "sure.tif"
    written = rsindep.classify_to_file(covers[0], model, paths[0], confidence=paths[1])
    classes, confidence, confusion = Page(report(written, model).html).pictures
    assert "Easting" in classes and "confidence" in confidence and "True class" in confusion
    with pytest.raises(OutputError, match="would replace"):
        report(written).save(paths[0], overwrite=True)


def test_a_lazy_class_map_and_its_assessment_have_pages(covers, model):
    classes = rsindep.classify(covers[0], model)
    page = Page(report(classes, rsindep.assess(classes, covers[1])).html)
    assert "60 x 80 pixels" in page.text and "Overall accuracy" in page.text
    assert len(page.pictures) == 2


def test_a_selection_has_its_curve(covers):
    [curve] = Page(report(rsindep.select_bands(covers[0], 2)).html).pictures
    assert "Summed gain" in curve


def test_a_written_dependence_map_is_read_and_not_computed_again(covers, tmp_path):
    ratio, path = rsindep.dependence_map(covers[0], 1, 2), str(tmp_path / "ratio.tif")
    rsindep.write_map(ratio, path)
    broken = ratio.copy(data=ratio.data.map_blocks(lambda x: 1 / 0, meta=ratio.data._meta))
    assert Page(report(broken.assign_attrs(outputs={"map": path})).html).pictures == (
        Page(report(ratio).html).pictures
    )


def test_a_regression_shows_its_map_its_errors_and_what_is_outside(covers, tmp_path):
    values = two_covers()[0][0].astype("float32")
    values[np.random.default_rng(0).random(values.shape) > 0.03] = np.nan
    arguments = covers[0], write(tmp_path / "samples.tif", values, ["zinc"])
    written = rsindep.regress_to_file(*arguments, tmp_path / "map.tif", method="nadaraya-watson")
    predicted, errors, outside = Page(report(written).html).pictures
    assert f"RMSE {written.rmse.item():.4g}" in errors and "outside" in outside
    lazy = rsindep.regress(*arguments, method="nadaraya-watson")
    assert Page(report(lazy).html).pictures == [predicted, outside]


def test_saving_keeps_a_file_unless_told(model, tmp_path):
    page, path = report(model), tmp_path / "page.html"
    path.write_text("mine")
    with pytest.raises(OutputError, match="exists"):
        page.save(path)
    assert path.read_text() == "mine"
    page.save(path, overwrite=True)
    assert path.read_text(encoding="utf-8") == page.html


def test_in_a_notebook_every_style_is_scoped(model):
    html = report(model)._repr_html_()
    styles = re.sub(r"@media print \{", "", html[: html.index("</style>")].partition("<style>")[2])
    selectors = [x.strip() for rule in re.findall(r"([^{}]+)\{", styles) for x in rule.split(",")]
    assert selectors and all(x.startswith(".rsindep-report") for x in selectors)
    assert "body" not in Page(html).tags


def test_the_users_matplotlib_settings_neither_count_nor_change(model):
    usual = report(model).html
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert report(model).html == usual
        assert matplotlib.rcParams["text.usetex"]


def test_what_is_no_result_gets_one_line(covers):
    for other in (covers[0], "map.tif"):
        with pytest.raises(InputError, match="of rsindep"):
            report(other)
